-- Every alert, open or resolved. The open ones have the state 'firing'.
SELECT
    id, service, agent_id, rule, severity, last_severity, phase, summary, suggested_fix,
    only, intDiv(window_ns, 1000000000) AS window_seconds, worst_at,
    state, fired_at, critical_at, clear_since, resolved_at, resolution, silenced, notified_at,
    JSONExtractString(evidence, 'route') AS route,
    JSONExtractString(evidence, 'error_code') AS error_code,
    parseDateTime64BestEffortOrNull(JSONExtractString(evidence, 'last_seen'), 6, 'UTC') AS last_seen,
    JSONExtract(evidence, 'request_ids', 'Array(String)') AS request_ids,
    principal, text, confidence, warning_at, window_end
FROM alerts FINAL
