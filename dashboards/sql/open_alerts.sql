WITH toStartOfMinute(window_end) + 60 AS last_minute_ends
SELECT
    severity, rule, agent_id, service, principal, summary, if(only = '', 'requests', only) AS only, fired_at, if(silenced, 'silenced', '') AS silence, suggested_fix,
    formatDateTime(last_minute_ends - greatest(window_seconds, 60), '%FT%TZ') AS evidence_from,
    formatDateTime(last_minute_ends, '%FT%TZ') AS evidence_to
FROM alert_history
WHERE state = 'firing' AND {{template "services"}} AND ($__conditionalAll({{template "is_agent"}}, $agent) OR agent_id = '')
ORDER BY silenced, indexOf(['critical', 'warning', 'notice'], severity), fired_at DESC, id
LIMIT 1000
