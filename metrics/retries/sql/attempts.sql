-- The requests from `from` up to `to` that were counted as retries, and those that they
-- may repeat, step by step and in the order in which they are counted.
WITH
    counted AS
    (
{{retries}}    ),

    clues AS
    (
        SELECT arrayJoin([call, step, if(idempotency_key = 0, step, cityHash64(step, idempotency_key))])
        FROM requests
        WHERE {{filter}} AND time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
          AND identity IN counted
    )
SELECT
    toUnixTimestamp64Micro(time) AS micros, identity, step, call, idempotency_key, retry_count, succeeded,
    identity IN counted AS is_retry
FROM requests
WHERE {{filter}} AND NOT requests_only
  AND time >= {from:DateTime64(6, 'UTC')} - toIntervalMillisecond({look_back:UInt64}) AND time < {to:DateTime64(6, 'UTC')}
  AND (call IN clues OR cityHash64(step, idempotency_key) IN clues OR (NOT succeeded AND step IN clues))
ORDER BY step, moment, contents, identity
