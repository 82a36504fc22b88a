-- Sums the rows of `finer` into rows of `seconds` each, for the agents in `marked`.
INSERT INTO {coarser:Identifier} ({{template "stored_columns"}})
WITH
{{- range $i, $d := dimensions}}{{if $i}},{{end}}
    sumMap({{$d}}.name::Array(String){{range .Counts}}, {{$d}}.{{.}}{{end}}) AS summed_{{$d}},
    arraySlice(arraySort(arrayZip(
        {{- range $i, $_ := .Counts}}
        arrayMap(n -> -toInt64(n), summed_{{$d}}.{{after (after $i)}}),{{end}}
        summed_{{$d}}.1
    )), 1, {{.Most}}) AS kept_{{$d}}
{{- end}}
SELECT
    service,
    agent_id,
    toStartOfInterval(start, toIntervalSecond({seconds:UInt32})) AS period,
    {version:DateTime64(6, 'UTC')},
    min(edition){{range counts}},
    sum({{.}}){{end}}{{range dimensions}},{{template "kept_columns" .}}{{end}}
FROM {finer:Identifier} FINAL
WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND (service, agent_id) IN marked
GROUP BY service, agent_id, period
