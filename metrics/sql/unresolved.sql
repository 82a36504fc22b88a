-- The related requests, each once, agent by agent and in the order in which they are counted.
SELECT
    service, agent_id, time, identity, request_id, trace_id, method, path, route, operation, target, outcome, status, error_code, retry_count,
    resource, step, call, idempotency_key, succeeded, uncertain, is_real_write, issues_token
FROM requests
PREWHERE is_near
WHERE is_related
ORDER BY service, agent_id, moment, contents, identity
LIMIT 1 BY identity
-- Few rows pass, so large blocks cost little memory and save time.
SETTINGS preferred_block_size_bytes = 0, max_block_size = 262144
