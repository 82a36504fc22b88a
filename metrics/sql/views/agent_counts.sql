-- Each agent's counts over the whole minutes from `from` up to, but not including, `to`.
SELECT service, agent_id{{range counts}}, sum({{.}}) AS {{.}}{{end}}
FROM {{template "range_rows"}}
GROUP BY service, agent_id
