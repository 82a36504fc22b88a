{{/* The rows that cover the whole minutes from `from` up to `to`, each from the coarsest table that fits.
     A query reads only the columns that it uses. A row of no requests stands where all were removed. */}}
{{define "range_rows" -}}
(
    WITH
        toStartOfMinute({from:DateTime('UTC')}) AS range_start,
        toStartOfMinute({to:DateTime('UTC')}) AS range_end,
        toStartOfTenMinutes(range_start + 540) AS tens_start,
        toStartOfTenMinutes(range_end) AS tens_end,
        toStartOfHour(range_start + 3540) AS hours_start,
        toStartOfHour(range_end) AS hours_end
    SELECT service, agent_id, start{{template "columns" .}}
    FROM counts_1h FINAL
    WHERE requests > 0 AND start >= hours_start AND start < hours_end

    UNION ALL

    SELECT service, agent_id, start{{template "columns" .}}
    FROM counts_10m FINAL
    WHERE requests > 0 AND start >= tens_start AND start < tens_end AND (start < hours_start OR start >= hours_end)

    UNION ALL

    SELECT service, agent_id, start{{template "columns" .}}
    FROM counts_1m FINAL
    WHERE requests > 0 AND start >= range_start AND start < range_end AND (start < tens_start OR start >= tens_end)
)
{{- end}}

{{/* Each count or, given a dimension, its arrays under their short names. Each follows a comma. */}}
{{define "columns"}}
    {{- with $d := .}}, {{$d}}.name AS names{{range .Counts}}, {{$d}}.{{.}} AS each_{{.}}{{end}}
    {{- else}}{{range counts}}, {{.}}{{end}}{{end}}
{{- end}}

{{/* A row for each agent, name and row of counts. It takes a dimension. */}}
{{define "range_parts" -}}
{{template "range_rows" .}}
ARRAY JOIN names AS name{{range .Counts}}, each_{{.}} AS {{.}}{{end}}
{{- end}}

{{/* The columns that an insert into a table of counts fills. */}}
{{define "stored_columns" -}}
service, agent_id, start, version, edition{{range counts}}, {{.}}{{end}}
    {{- range $d := dimensions}}, {{$d}}.name{{range .Counts}}, {{$d}}.{{.}}{{end}}{{end}}
{{- end}}

{{/* A dimension's arrays, from kept_DIMENSION: an array of tuples of its counts negated, and then the name.
     Such tuples sort with the names to keep first. */}}
{{define "kept_columns"}}{{$d := .}}
    arrayMap(part -> part.{{after (len .Counts)}}, kept_{{$d}})
    {{- range $i, $_ := .Counts}},
    arrayMap(part -> -part.{{after $i}}, kept_{{$d}}){{end}}
{{- end}}

{{/* The whole of a ratio, as a sum of columns of the table `counts`. */}}
{{define "whole"}}({{range $i, $c := .Whole}}{{if $i}} + {{end}}counts.{{$c}}{{end}}){{end}}

{{/* A ratio's value. It is NULL if it is not visible, or a share of nothing. */}}
{{define "ratio" -}}
if({{template "hidden" .Needs}}, NULL,
        least(counts.{{.Part}}, {{template "whole" .}}) / nullIf({{template "whole" .}}, 0))
{{- end}}

{{/* The condition that not_visible holds any of some fields. */}}
{{define "hidden"}}{{if .}}hasAny(not_visible, ['{{join .Names "', '"}}']){{else}}false{{end}}{{end}}

{{/* A request's fields, and the names of the counts that it is in. It needs the mask `judged`. */}}
{{define "select_classified" -}}
SELECT
    service,
    agent_id,
    time,
    identity,
    request_id,
    trace_id,
    method,
    path,
    route,
    status,
    duration_us / 1000 AS duration_ms,
    user_agent,
    principal,
    replayed,
    retry_count,
    retry_after_ms / 1000 AS retry_after,
    error_code,
    error_category,
    ratelimit_remaining,
    ratelimit_reset,
    arrayFilter(
        (name, applies) -> applies,
        [{{range $i, $c := counts}}{{if $i}}, {{end}}'{{$c}}'{{end}}],
        [{{range $i, $c := counts}}{{if $i}}, {{end}}{{or .Predicate .InMask}}{{end}}]
    ) AS counted_as,
    operation,
    effect,
    outcome,
    target,
    body_bytes
{{- end}}

{{/* A row for each request that was judged to be in some count. It follows FROM counts_1m FINAL. */}}
{{define "each_judged" -}}
ARRAY JOIN
        judged_requests AS identities,
        arrayMap(names -> 0{{range judged}} + has(names, '{{.}}') * {{.Bit}}{{end}},
            arrayMap(joined -> splitByChar(',', joined), judged_as)) AS mask
    ARRAY JOIN identities AS identity
{{- end}}

{{/* The condition that a request, or a row of counts_1m, is in a minute that `wanted` lists. */}}
{{define "wanted_requests" -}}
time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
  AND (service, agent_id) GLOBAL IN (SELECT service, agent_id FROM wanted)
  AND (toStartOfHour(time), service, agent_id) GLOBAL IN (SELECT toStartOfHour(start), service, agent_id FROM wanted)
  AND (toStartOfMinute(time), service, agent_id) GLOBAL IN (SELECT start, service, agent_id FROM wanted)
{{- end}}
{{define "wanted_minutes" -}}
start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')}
      AND (service, agent_id) GLOBAL IN (SELECT service, agent_id FROM wanted)
      AND (start, service, agent_id) GLOBAL IN (SELECT start, service, agent_id FROM wanted)
{{- end}}

{{/* A table of what a subquery has gathered into the state of an array. ClickHouse runs a subquery that gives
     one value only once, however many steps read it. As a plain array, that value would take ten times the memory. */}}
{{define "gathered"}}(SELECT arrayJoin(finalizeAggregation(materialize({{.}})))){{end}}

{{/* The condition that `start` is on, or within a look-back after, a day that has lost requests. */}}
{{define "lacks_its_past" -}}
arrayExists(gap -> toInt64(start) - gap BETWEEN 0 AND 86399 + {look_back:UInt64} / 1000, {gaps:Array(Int64)})
{{- end}}

{{/* The condition that a column's time is on one of `days`, in a form that selects partitions. */}}
{{define "on_days"}}toDate({{.}}) GLOBAL IN (SELECT toDate(arrayJoin({days:Array(Int64)}), 'UTC')){{end}}
