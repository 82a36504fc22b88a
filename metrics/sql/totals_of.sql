-- The counts of each agent in `marked` over a range.
SELECT service, agent_id, {{sums}} AS counts
FROM {{template "range_rows"}}
WHERE (service, agent_id) GLOBAL IN marked
GROUP BY service, agent_id
