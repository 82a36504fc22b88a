{{/* Queries for the rules. `marked` lists the agents, or the principals in place of agent ids, or the services. */}}

{{/* The rows of a span, as hours and then minutes. It takes a condition, with the columns to read as .Columns. */}}
{{define "span_rows" -}}
(
    SELECT service, agent_id, start, true AS hourly, {{.Columns}}
    FROM counts_1h FINAL
    WHERE start >= {hours_from:DateTime('UTC')} AND start < {minutes_from:DateTime('UTC')} AND {{.Where}}
    UNION ALL
    SELECT service, agent_id, start, false AS hourly, {{.Columns}}
    FROM counts_1m FINAL
    WHERE start >= {minutes_from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND {{.Where}}
)
{{- end}}

{{define "packed"}}reinterpretAsString([{{range $i, $c := .}}{{if $i}}, {{end}}{{$c}}{{end}}]) AS packed{{end}}

{{define "agent_samples.sql" -}}
SELECT service, agent_id, start, hourly, {{template "packed" .Counts}}
FROM {{template "span_rows" .}}
ORDER BY start
{{- end}}

{{/* A row for each operation that destroyed something, or took part in a confirmation. */}}
{{define "agent_portions.sql" -}}
SELECT service, agent_id, start, hourly, operation AS name, {{template "packed" .Counts}}
FROM {{template "span_rows" .}}
ARRAY JOIN names AS operation{{range .Counts}}, each_{{.}} AS {{.}}{{end}}
WHERE destructive_applied + tokens_issued + confirmations > 0
ORDER BY start
{{- end}}

{{/* A row for each operation that took part in a confirmation, or went through without one. */}}
{{define "service_portions.sql" -}}
SELECT service, start, hourly, operation AS name, {{.Packed}} AS counts
FROM {{template "span_rows" .}}
ARRAY JOIN names AS operation{{range .Counts}}, each_{{.}} AS {{.}}{{end}}
WHERE tokens_issued + confirmations + unconfirmed_writes > 0
GROUP BY service, start, hourly, name
ORDER BY start, sum(tokens_issued + confirmations) DESC, sum(unconfirmed_writes) DESC, name
LIMIT {limit:UInt32} BY service, start
{{- end}}

{{/* The condition that an agent used a principal in the span, or so many that a row may not list it. */}}
{{define "of_marked_principals.sql" -}}
requests > 0 AND (service, agent_id) GLOBAL IN
(
    SELECT service, agent_id
    FROM counts_1h
    ARRAY JOIN principals.name AS principal, arrayEnumerate(principals.name) AS place
    WHERE start >= toStartOfHour(least({hours_from:DateTime('UTC')}, {minutes_from:DateTime('UTC')}))
      AND start < {to:DateTime('UTC')} AND ((service, principal) GLOBAL IN marked OR place = {{.}})
)
{{- end}}

{{/* A row for each agent that destroyed something under the principal, and one for the rest. */}}
{{define "principal_samples.sql" -}}
SELECT service, principal, start, hourly, if(hourly OR destructive_applied = 0, '', agent_id) AS name,
    reinterpretAsString([{{range $i, $c := .Counts}}{{if $i}}, {{end}}toUInt32(sum({{$c}})){{end}}]) AS packed
FROM {{template "span_rows" .}}
ARRAY JOIN names AS principal{{range .Counts}}, each_{{.}} AS {{.}}{{end}}
WHERE (service, principal) GLOBAL IN marked
GROUP BY service, principal, start, hourly, name
ORDER BY start
{{- end}}

{{define "service_samples.sql" -}}
WITH NOT hourly AND (server_errors + rate_limited) * {one_in:UInt8} >= requests AS is_failing
SELECT
    service,
    start,
    hourly,
    {{.Packed}} AS counts,
    toUInt32(countIf(NOT hourly)) AS agents,
    toUInt32(countIf(is_failing)) AS failing,
    groupArraySortedIf({named:UInt8})(toString(agent_id), is_failing) AS failing_names
FROM {{template "span_rows" .}}
GROUP BY service, start, hourly
ORDER BY start
{{- end}}

{{define "unattributed_samples.sql" -}}
SELECT
    service,
    hour < {minutes_from:DateTime('UTC')} AS hourly,
    if(hourly, toStartOfHour(hour), hour) AS start,
    sum(skipped_destructive) AS unattributed
FROM unstored_lines FINAL
WHERE hour >= {hours_from:DateTime('UTC')} AND hour < {to:DateTime('UTC')}
  AND skipped_destructive > 0 AND service GLOBAL IN (SELECT service FROM marked)
GROUP BY service, hourly, start
ORDER BY start
{{- end}}

{{/* Each agent's counts between the edges, from the rows that start at the given times in each table. */}}
{{define "summaries.sql" -}}
SELECT service, agent_id, min(row_start) AS start, {{sums}} AS counts
FROM
(
    {{- range $i, $table := .}}{{if $i}}
    UNION ALL{{end}}
    SELECT service, agent_id, start AS row_start{{template "columns"}}
    FROM {{$table}} FINAL
    WHERE start IN { {{- $table}}:Array(UInt32)} AND (service, agent_id) GLOBAL IN marked AND requests > 0
    {{- end}}
)
GROUP BY service, agent_id, roundDown(toUInt32(row_start), {edges:Array(UInt32)})
ORDER BY start
{{- end}}

{{/* At most how many samples each agent has. */}}
{{define "steps.sql" -}}
SELECT service, agent_id, sum(if(start < {minutes_from:DateTime('UTC')}, 1, least(requests, 60))) AS steps
FROM counts_1h FINAL
WHERE start >= {hours_from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND (service, agent_id) GLOBAL IN marked
GROUP BY service, agent_id
{{- end}}

{{/* The principals under which several agents have together applied many destructive writes. */}}
{{define "busy_principals.sql" -}}
SELECT service, name, sum(destructive_applied) AS applied
FROM {{template "range_parts" .}}
WHERE service IN {services:Array(String)} AND destructive_applied > 0
GROUP BY service, name
HAVING applied >= {least:UInt64} AND uniqExact(agent_id) > 1
{{- end}}

{{define "changed_since.sql" -}}
SELECT service, agent_id, min(start) AS since
FROM counts_10m
WHERE start >= toStartOfTenMinutes({from:DateTime('UTC')}) AND version >= {version:DateTime64(6, 'UTC')}
GROUP BY service, agent_id
{{- end}}
