-- The requests from `from` up to `to` that bear on the failures in `wanted`, in order.
WITH
{{template "terms.sql"}},

    time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
        AND (service, agent_id) IN (SELECT wanted_service, wanted_agent FROM wanted) AS is_near,
    resource IN (SELECT wanted_resource FROM wanted) AS on_target,
    trace_id != '' AND trace IN (SELECT wanted_trace FROM wanted) AS in_trace,

    -- A declared retry that is the first use of its key, or has none.
    toBool(retry_count > 0 AND step IN (SELECT wanted_step FROM wanted) AND (idempotency_key = 0 OR identity IN (
        SELECT argMin(identity, (moment, contents))
        FROM requests
        WHERE is_near AND idempotency_key IN (
            SELECT idempotency_key FROM requests WHERE is_near AND retry_count > 0 AND idempotency_key != 0 AND on_target
        )
        GROUP BY resource, idempotency_key
    ))) AS fresh_retry
SELECT
    micros, identity, call, step, resource, trace, trace_step, idempotency_key,
    in_doubt, stalls, answers, reads_back, applies, fresh_retry
FROM requests
PREWHERE is_near AND (on_target OR in_trace)
WHERE call IN (SELECT wanted_call FROM wanted) OR applies OR (on_target AND (reads_back OR in_trace OR fresh_retry))
ORDER BY moment, NOT in_doubt, contents, identity
