-- Whether classify.sql could find anything to say of the agents in `marked` from `from` up to `to`. Planning it takes
-- longer than counting most small inserts. Each clue that it starts from must be listed here.
SELECT toBool(count())
FROM
(
    SELECT 1
    FROM requests
    WHERE time >= {from:DateTime64(6, 'UTC')} - toIntervalMillisecond({attempt_window:UInt64})
      AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
      AND (NOT succeeded OR retry_count > 0 OR replayed OR ratelimit_remaining = '0'
          OR body_hash != 0 OR idempotency_key != 0 OR confirmation_token != 0)
    LIMIT 1
)
