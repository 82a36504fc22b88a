-- Which steps of classify.sql could find anything to say of the agents in `marked` from `from` up to `to`.
-- Each clue that a step starts from must be listed here.
WITH
    {from:DateTime64(6, 'UTC')} AS range_start,
    time < {to:DateTime64(6, 'UTC')}
        AND indexHint((service, agent_id) IN marked) AND agent_id IN (SELECT agent_id FROM marked) AS is_marked,
    is_marked AND time >= range_start - toIntervalMillisecond({attempt_window:UInt64}) AS in_attempt_window
SELECT
    toBool(EXISTS (SELECT 1 FROM requests WHERE in_attempt_window AND (NOT succeeded OR retry_count > 0 OR replayed)))
        AS failures,
    toBool(EXISTS (SELECT 1 FROM requests WHERE in_attempt_window AND (refusal = 'throttled' OR ratelimit_remaining = '0')))
        AS waits,
    toBool(max(body_hash != 0)) AS bodies,
    toBool(max(idempotency_key != 0)) AS keys,
    toBool(max(refusal_hash != 0)) AS refusals,
    toBool(max(confirmation_token != 0)) AS tokens
FROM requests
WHERE is_marked AND time >= range_start
