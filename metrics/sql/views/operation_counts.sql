-- Each agent's counts for each operation, over the minutes of agent_counts.
SELECT service, agent_id, name AS operation{{range operations.Counts}}, sum({{.}}) AS {{.}}{{end}}
FROM {{template "range_parts" operations}}
GROUP BY service, agent_id, operation
