-- The requests from `from` up to, but not including, `to`, with only what each says on its own.
-- It is quicker than classified_requests.
SELECT
    service, agent_id, time, request_id, trace_id, method, path, route, status, duration_us / 1000 AS duration_ms,
    user_agent, principal, is_write, is_dry_run, is_destructive, succeeded, error_code, error_category,
    operation, effect, outcome, target, body_bytes, ratelimit_remaining
FROM requests FINAL
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
