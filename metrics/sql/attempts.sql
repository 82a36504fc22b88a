-- The requests from `from` up to `to` that were counted as retries, and those that they
-- may repeat, each once, step by step and in the order in which they are counted.
WITH
    ({service:String} = '' OR service = {service:String}) AND ({agent_id:String} = '' OR agent_id = {agent_id:String}) AS of_agent,

    counted AS
    (
        SELECT identity
        FROM counts_1m FINAL
        {{template "each_judged"}}
        WHERE of_agent AND start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND bitAnd(mask, {{(count "retries").Bit}}) != 0
    ),

    clues AS
    (
        SELECT arrayJoin([call, step, if(idempotency_key = 0, step, cityHash64(step, idempotency_key))])
        FROM requests
        WHERE of_agent AND time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND identity GLOBAL IN counted
    )
SELECT
    service, agent_id, time, request_id, method, path, route, operation, target, outcome, status, error_code, retry_count,
    step, call, idempotency_key, succeeded,
    identity GLOBAL IN counted AS is_retry
FROM requests
WHERE of_agent AND time >= {from:DateTime64(6, 'UTC')} - toIntervalMillisecond({look_back:UInt64}) AND time < {to:DateTime64(6, 'UTC')}
  AND (call GLOBAL IN clues OR cityHash64(step, idempotency_key) GLOBAL IN clues OR (NOT succeeded AND step GLOBAL IN clues))
ORDER BY step, moment, contents, identity
LIMIT 1 BY identity
