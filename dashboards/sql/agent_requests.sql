{{/* The newest 100 requests are within the newest 100 minutes that count any, so only those are read. */}}
WITH
(
    SELECT groupArray(period)
    FROM
    (
        SELECT period
        FROM counts_series({{template "range"}}, step = 60)
        WHERE {{template "agent"}} AND "${only:percentencode}" > 0
        ORDER BY period DESC
        LIMIT 100
    )
) AS minutes
SELECT
    time,
    operation,
    target,
    if(status = 0, toString(outcome), toString(status)) AS http_status,
    error_code,
    arrayStringConcat(arrayFilter(name -> name != 'requests', counted_as), ', ') AS classes,
    nullIf(duration_ms, 0) AS took_ms,
    principal,
    request_id,
    trace_id
FROM classified_requests({{template "range"}})
WHERE {{template "agent"}}
    AND has(arrayMap(m -> toStartOfHour(m), minutes), toStartOfHour(time)) AND has(minutes, toStartOfMinute(time))
    AND has(counted_as, '${only:percentencode}')
ORDER BY time DESC, identity DESC
LIMIT 100
