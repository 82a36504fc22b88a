SELECT
    operation,
    count() AS requests,
    countIf(is_write) AS writes,
    countIf(NOT succeeded) AS failed,
    quantileExactOrNullIf(0.95)(duration_ms, duration_ms > 0) AS p95_ms
FROM request_log({{template "range"}})
WHERE {{template "agent"}}
GROUP BY operation
ORDER BY requests DESC, operation
LIMIT 20
