-- Who silenced or pinned what, when and why.
SELECT id, at, author, action, service, agent_id, rule, until, silence_id, phase, pins, comment, alert_id
FROM changes
