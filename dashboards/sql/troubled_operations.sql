SELECT
    operation,
    service,
    count() AS agents{{range .}},
    {{if .Fields}}if(hasAny(any(logged), ['{{join .Fields "', '"}}']), toInt64(sum(counts.{{.Count}})), {{notVisible}})
    {{- else}}toInt64(sum(counts.{{.Count}})){{end}} AS {{.Count}}{{end}}
FROM operation_counts({{template "range"}}) AS counts
GLOBAL LEFT JOIN (SELECT service, mapKeys(minMap(fields_held)) AS logged FROM lifetimes GROUP BY service) AS logs USING (service)
WHERE {{template "agents"}}
GROUP BY service, operation
ORDER BY unknown_ids + refusals + stale_writes DESC, agents DESC, service, operation
LIMIT 100
