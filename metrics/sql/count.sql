-- Replaces the counts of the agents in `marked` for each minute from `from` up to `to`.
-- It runs on one shard, and only token issues are read across shards.
INSERT INTO counts_1m ({{template "stored_columns"}}, judged.counts, judged.identities)
WITH

-- The range is one slice, unless `cuts` parts a very full minute or nothing needs judging.
-- The judgements of each slice pass through one value. So slices are judged one after another, and ClickHouse
-- plans the whole in half the time: it would hash a table's query again for each expression below.
masks AS
(
{{- range $slice := .}}{{if $slice.Number}}
    UNION ALL{{end}}
    SELECT pair.1 AS identity, pair.2 AS judged
    FROM
    (
        SELECT arrayJoin((
{{template "classify.sql" $slice}}
            SELECT groupArray((identity, toUInt64(0{{range judged}} + {{.}} * {{.Bit}}{{end}}))) FROM judgements
        )) AS pair
    )
{{- else}}
    SELECT toUInt64(0) AS identity, toUInt64(0) AS judged WHERE false
{{- end}}
),

-- The requests of a minute that are alike in all that is counted.
alike AS
(
    SELECT
        service,
        agent_id,
        toStartOfMinute(time) AS start,
        operation,
        if({{(count "writes").Predicate}}, principal, '') AS writer,
        0{{range own}} + {{.Predicate}} * {{.Bit}}{{end}} AS own,
        judged,
        -- ClickHouse cannot spill a list of two million identities to disk.
        if(judged = 0, 0, intDiv(rowNumberInAllBlocks(), 1000000)) AS batch,
        count() AS n,
        groupArrayIf(identity, judged != 0) AS identities
    FROM requests FINAL
    LEFT ANY JOIN masks USING (identity)
    WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
    GROUP BY service, agent_id, start, operation, writer, own, judged, batch
),

-- Each minute cut up three times: by the counts that its requests are in, by operation and by principal.
-- Names are cut to those that a row keeps here, since groupArraySorted would take three times as long as the query.
parts AS
(
    SELECT
        service,
        agent_id,
        start,
        dimension,
        name,
        if(dimension = '', own, 0) AS own_of_part,
        if(dimension = '', judged, 0) AS judged_of_part,
        if(dimension = '', batch, 0) AS batch_of_part,
        sum(n) AS size,
        groupArrayArray(listed) AS judged_requests
        {{- range counts}}{{if .InParts}},
        -toInt64(sumIf(n, {{.InMask}})) AS minus_{{.}}{{end}}{{end}}
    FROM alike
    ARRAY JOIN ['', 'operations', 'principals'] AS dimension, ['', operation, writer] AS name, [identities, [], []] AS listed
    WHERE dimension = '' OR name != ''
    GROUP BY service, agent_id, start, dimension, name, own_of_part, judged_of_part, batch_of_part
    ORDER BY {{range ranking}}minus_{{.}}, {{end}}name
    LIMIT {{most}} BY service, agent_id, start, dimension, own_of_part, judged_of_part, batch_of_part
),

minutes AS
(
    WITH own_of_part AS own, judged_of_part AS judged
    SELECT
        service,
        agent_id,
        start{{range counts}},
        sumIf(size, {{.InMask}}) AS {{.}}{{end}}
        {{- range $d := dimensions}},
        arraySort(arrayZip(
            {{- range .Counts}}
            groupArrayIf(minus_{{.}}, dimension = '{{$d}}'),{{end}}
            groupArrayIf(name, dimension = '{{$d}}')
        )) AS kept_{{$d}}{{end}},
        groupArrayIf(judged, judged != 0) AS judged_masks,
        groupArrayIf(judged_requests, judged != 0) AS identities
    FROM parts
    GROUP BY service, agent_id, start
)

SELECT
    service, agent_id, start, {version:DateTime64(6, 'UTC')}, {{edition}}{{range counts}}, {{.}}{{end}}
    {{- range dimensions}},{{template "kept_columns" .}}{{end}},
    arrayMap(judged -> arrayStringConcat(arrayFilter(
        (name, applies) -> applies,
        [{{range $i, $c := judged}}{{if $i}}, {{end}}'{{$c}}'{{end}}],
        [{{range $i, $c := judged}}{{if $i}}, {{end}}{{.InMask}}{{end}}]
    ), ','), judged_masks),
    identities
FROM minutes
LEFT ANY JOIN
(
    SELECT service, agent_id, start, requests AS stored
    FROM counts_1m FINAL
    WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND (service, agent_id) IN marked
) AS before USING (service, agent_id, start)
-- A minute never falls because requests were lost. Where its past is incomplete, what was stored knew more.
WHERE if({{template "lacks_its_past"}}, requests > stored, requests >= stored OR {may_fall:Bool})
