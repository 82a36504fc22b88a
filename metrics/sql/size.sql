-- How many rows the agents in `marked` have from `from` up to `to`: for each minute, and for each agent.
SELECT
    toBool(grouping(start) = 0) AS of_minute,
    toStartOfMinute(time) AS start,
    service,
    agent_id,
    count() AS rows,
    toBool(max(is_destructive OR NOT succeeded)) AS urgent
FROM requests
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
GROUP BY GROUPING SETS ((start), (service, agent_id))
