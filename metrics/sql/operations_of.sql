-- The operations that hold most of one count, for each agent in `marked`.
SELECT service, agent_id, name, sum({{index .Counts 0}}) AS n
FROM {{template "range_parts" .}}
WHERE (service, agent_id) GLOBAL IN marked
GROUP BY service, agent_id, name
HAVING n > 0
ORDER BY n DESC, name
LIMIT {limit:UInt32} BY service, agent_id
