WITH (SELECT any(not_visible) FROM agent_numbers({{template "range"}}) WHERE {{template "agent"}}) AS hidden
SELECT
    period AS time{{range $name := .}},
    {{with (count .).Needs}}if(hasAny(hidden, ['{{join .Names "', '"}}']), NULL, sum({{$name}}))
    {{- else}}sum({{.}}){{end}} AS {{.}}{{end}}
FROM counts_series({{template "steps"}})
WHERE {{template "agent"}}
GROUP BY time
HAVING coalesce({{join . ", "}}) IS NOT NULL
ORDER BY time
