-- Sums the rows of `finer` into rows of `seconds` each, for the agents in `marked`.
-- Each step is a table of its own, since ClickHouse would plan an alias again wherever it is used.
INSERT INTO {coarser:Identifier} ({{template "stored_columns"}})
WITH

sums AS
(
    SELECT
        service,
        agent_id,
        toStartOfInterval(start, toIntervalSecond({seconds:UInt32})) AS period,
        min(edition) AS oldest_edition,
        sumForEach([{{range $i, $c := counts}}{{if $i}}, {{end}}{{$c}}{{end}}]) AS totals
        {{- range $d := dimensions}},
        sumMap({{$d}}.name::Array(String){{range .Counts}}, {{$d}}.{{.}}{{end}}) AS summed_{{$d}}
        {{- end}}
    FROM {finer:Identifier} FINAL
    WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND (service, agent_id) IN marked
    GROUP BY service, agent_id, period
),

ranked AS
(
    SELECT
        service, agent_id, period, oldest_edition, totals
        {{- range $d := dimensions}},
        arraySlice(arraySort(arrayZip(
            {{- range $i, $_ := .Counts}}
            arrayMap(n -> -toInt64(n), summed_{{$d}}.{{after (after $i)}}),{{end}}
            summed_{{$d}}.1
        )), 1, {{.Most}}) AS kept_{{$d}}
        {{- end}}
    FROM sums
)

SELECT
    service, agent_id, period, {version:DateTime64(6, 'UTC')}, oldest_edition
    {{- range $i, $_ := counts}}, totals[{{after $i}}]{{end}}
    {{- range dimensions}},{{template "kept_columns" .}}{{end}}
FROM ranked
