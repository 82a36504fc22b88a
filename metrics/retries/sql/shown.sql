-- The requests that `wanted` lists.
SELECT
    service, agent_id, time, identity, request_id, trace_id,
    method, path, route, operation, target, outcome, status, error_code, retry_count
FROM requests
PREWHERE identity IN (SELECT identity FROM wanted)
WHERE {{filter}} AND toStartOfHour(time) IN (SELECT toStartOfHour(fromUnixTimestamp64Micro(micros, 'UTC')) FROM wanted)
