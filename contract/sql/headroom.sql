-- The least quota that each agent was told it had left, and when that last was.
SELECT
    agent_id,
    min(quota) AS remaining,
    argMax(time, (-toInt64(quota), time)) AS seen,
    argMax(operation, (-toInt64(quota), time)) AS seen_on
FROM
(
    SELECT agent_id, time, operation, toUInt32OrZero(ratelimit_remaining) AS quota
    FROM requests
    PREWHERE ratelimit_remaining != ''
    WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND service = {service:String}
      AND ({agent_id:String} = '' OR agent_id = {agent_id:String}) AND toUInt32OrNull(ratelimit_remaining) IS NOT NULL
)
GROUP BY agent_id
