{{/* Queries about when agents and services were seen. */}}

{{define "lifetime_columns" -}}
service, agent_id, min(first_request) AS first_request, min(first_write) AS first_write,
    max(last_request) AS last_request, max(last_heard) AS last_heard
{{- end}}

{{define "agents_seen.sql" -}}
SELECT DISTINCT service, agent_id
FROM lifetimes
WHERE last_request >= {since:DateTime64(6, 'UTC')} AND {{filter}}
ORDER BY service, agent_id
{{- end}}

{{/* The agents in `marked` and, if it is given true, those whose ids without `ending` are in it. */}}
{{define "lifetimes_of.sql" -}}
SELECT {{template "lifetime_columns"}}
FROM lifetimes
WHERE (service, agent_id) GLOBAL IN marked
    {{- if .}} OR (service, replaceRegexpOne(agent_id, {ending:String}, '')) GLOBAL IN marked{{end}}
GROUP BY service, agent_id
ORDER BY first_request
{{- end}}

{{define "service_lifetimes.sql" -}}
SELECT service, min(first_request) AS first_request, max(last_heard) AS last_heard
FROM lifetimes
WHERE {{filter}}
GROUP BY service
{{- end}}

{{define "newcomers.sql" -}}
SELECT * FROM
(
    SELECT {{template "lifetime_columns"}}
    FROM lifetimes
    WHERE {{filter}} AND match(agent_id, {ending:String})
    GROUP BY service, agent_id
)
WHERE first_request >= {since:DateTime64(6, 'UTC')}
ORDER BY first_request DESC
LIMIT {most:UInt32} BY service
{{- end}}

{{define "first_applied.sql" -}}
SELECT service, agent_id, operation, min(at) AS first
FROM first_applied
WHERE (service, agent_id) GLOBAL IN marked
GROUP BY service, agent_id, operation
ORDER BY first
LIMIT {most:UInt32} BY service, agent_id
{{- end}}
