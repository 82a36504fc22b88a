-- The agents that have requests on each of some days.
SELECT DISTINCT service, agent_id, toStartOfDay(time) AS day
FROM requests
WHERE {{template "on_days" "time"}}
