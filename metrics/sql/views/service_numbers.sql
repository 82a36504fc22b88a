-- How each service answered its agents over the minutes of agent_counts, and which fields are not visible for any.
SELECT
    service,
    count() AS agents,
    sum(counts.requests) AS requests,
    sum(server_errors) / requests AS server_error_share,
    sum(rate_limited) / requests AS rate_limited_share,
    arrayFilter(
        (field, hidden) -> hidden,
        [{{range $i, $f := fields}}{{if $i}}, {{end}}'{{.Name}}'{{end}}],
        [{{range $i, $f := fields}}{{if $i}},{{end}}
            {{with .HiddenBy}}sum({{.}}) > 0
            {{- else}}NOT max(mapContains(held, '{{.Name}}')
                AND toDateTime(held['{{.Name}}'], 'UTC') < toStartOfMinute({to:DateTime('UTC')})){{end}}{{end}}]
    ) AS not_visible
FROM agent_counts(from = {from:DateTime('UTC')}, to = {to:DateTime('UTC')}) AS counts
GLOBAL LEFT JOIN
(
{{template "fields_held.sql"}}) AS logs USING (service)
GROUP BY service
