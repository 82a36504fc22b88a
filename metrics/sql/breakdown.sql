-- The first parts of each agent's counts over a range, in one dimension.
SELECT service, agent_id, name, {{.Sums}} AS counts
FROM {{template "range_parts" .}}
WHERE {{filter}}
GROUP BY service, agent_id, name
ORDER BY service, agent_id{{range .Counts}}, sum({{.}}) DESC{{end}}, name
LIMIT {limit:UInt32} BY service, agent_id
