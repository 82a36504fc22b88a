-- The requests from `from` up to `to` that were counted as retries, and those that they
-- may repeat, step by step and in the order in which they are counted.
WITH
    counted AS
    (
{{retries}}    ),

    -- What leads from them to earlier attempts. As one value it is worked out once, and as a state it is small.
    (
        SELECT groupUniqArrayArrayState(
            arrayConcat([resource, step, call],
                if(idempotency_key = 0, [], [idempotency_key, cityHash64(step, idempotency_key)])))
        FROM requests
        PREWHERE identity IN counted
        WHERE {{filter}} AND time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
    ) AS found,
    clues AS (SELECT arrayJoin(finalizeAggregation(materialize(found))))
SELECT
    toUnixTimestamp64Micro(time) AS micros, identity, step, call, idempotency_key, retry_count, succeeded,
    identity IN counted AS is_retry
FROM requests
-- Only a key reaches further back than a previous attempt.
PREWHERE {{filter}}
    AND (time >= {from:DateTime64(6, 'UTC')} - toIntervalMillisecond({attempt_window:UInt64}) OR idempotency_key IN clues)
    AND resource IN clues
WHERE NOT requests_only
  AND time >= {from:DateTime64(6, 'UTC')} - toIntervalMillisecond({look_back:UInt64}) AND time < {to:DateTime64(6, 'UTC')}
  AND (call IN clues OR cityHash64(step, idempotency_key) IN clues OR (NOT succeeded AND step IN clues))
ORDER BY step, moment, contents, identity
