-- The agents whose counts on some days hold more requests than are stored, and the first and last such hour.
SELECT service, agent_id, min(start) AS first, max(start) AS last, sum(missing) AS lost
FROM
(
    SELECT service, agent_id, start, sum(n) AS missing
    FROM
    (
        SELECT service, agent_id, start, toInt64(requests) AS n
        FROM counts_1h FINAL
        WHERE {{template "on_days" "start"}}

        UNION ALL

        SELECT service, agent_id, toStartOfHour(time) AS start, -toInt64(count())
        FROM requests FINAL
        WHERE {{template "on_days" "time"}}
        GROUP BY service, agent_id, start
    )
    GROUP BY service, agent_id, start
    HAVING missing > 0
)
GROUP BY service, agent_id
ORDER BY lost DESC, service, agent_id
LIMIT {limit:UInt32}
