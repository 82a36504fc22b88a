-- The agents and the principals that made many destructive writes in some hour, with the days that the hour touches.
-- It reads without FINAL: a row that has since been replaced can only add one.
SELECT DISTINCT
    arrayJoin([toStartOfDay(start - 3600), toStartOfDay(start + 3600)]) AS day,
    service,
    agent AS agent_id,
    principal
FROM
(
    SELECT start, service, toString(agent_id) AS agent, '' AS principal
    FROM counts_1h
    WHERE start >= {from:DateTime64(6, 'UTC')} AND start < {to:DateTime64(6, 'UTC')}
      AND destructive_writes >= {least:UInt64}

    UNION ALL

    SELECT start, service, '' AS agent, toString(name) AS principal
    FROM counts_1h
    ARRAY JOIN principals.name AS name, arrayResize(principals.destructive_writes, length(principals.name)) AS writes
    WHERE start >= {from:DateTime64(6, 'UTC')} AND start < {to:DateTime64(6, 'UTC')} AND destructive_writes > 0
    GROUP BY start, service, name
    HAVING sum(writes) >= {least:UInt64}
)
ORDER BY day
