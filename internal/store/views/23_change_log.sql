-- Who silenced, pinned or held what, when and why.
SELECT id, at, author, action, service, agent_id, rule, until, silence_id, phase, pins, comment, alert_id,
    hold_id, principal, budget
FROM changes
