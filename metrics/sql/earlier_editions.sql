-- The days on which each agent has counts of an earlier edition that can be counted again.
SELECT DISTINCT service, agent_id, toStartOfDay(start) AS day
FROM counts_1h FINAL
WHERE {{template "on_days" "start"}} AND edition < {{edition}} AND NOT {{template "lacks_its_past"}}
