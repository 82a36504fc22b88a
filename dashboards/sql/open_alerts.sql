WITH toStartOfMinute(worst_at) + 60 AS window_end
SELECT
    severity, rule, agent_id, service, summary, if(only = '', 'requests', only) AS only, fired_at, if(silenced, 'silenced', '') AS silence, suggested_fix,
    formatDateTime(window_end - greatest(window_seconds, 60), '%FT%TZ') AS evidence_from,
    formatDateTime(window_end, '%FT%TZ') AS evidence_to
FROM alert_history
WHERE state = 'firing' AND {{template "services"}} AND ($__conditionalAll({{template "is_agent"}}, $agent) OR agent_id = '')
ORDER BY silenced, severity = 'warning', fired_at DESC, id
LIMIT 1000
