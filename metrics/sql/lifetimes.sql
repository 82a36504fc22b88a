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
        '{{.Name}}', minIf(toDate(time), logs_{{.Name}}){{end}}{{end}},
        -- No count needs these, but advice about them does.
        'error_code', minIf(toDate(time), logs_error_code),
        'error_category', minIf(toDate(time), logs_error_category),
        'retry_after', minIf(toDate(time), logs_retry_after),
        'ratelimit_remaining', minIf(toDate(time), logs_ratelimit_remaining)
    ))
FROM requests
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
GROUP BY service, agent_id
