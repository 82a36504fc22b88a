{{template "unresolved.sql" .}}
SELECT service, agent_id, count() AS writes
FROM unresolved
GROUP BY service, agent_id
