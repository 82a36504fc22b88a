-- Takes the requests of the agents in `marked` into when each was seen, and what its log could hold.
INSERT INTO lifetimes (service, agent_id, first_request, first_write, last_request, last_heard, fields_held)
SELECT
    service,
    agent_id,
    min(time),
    minOrNullIf(time, {{(count "writes").Predicate}}),
    max(time),
    max(time - toIntervalSecond(ahead_s)),
    mapFilter((field, day) -> day > toDate(0), map(
        {{- range $i, $field := fields}}{{if not .HiddenBy}}{{if $i}},{{end}}
        '{{.Name}}', minIf(toDate(time), logs_{{.Name}}){{end}}{{end}}
    ))
FROM requests
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
GROUP BY service, agent_id
