-- The stored requests that are among those in `sent`, and those of another reading that may be.
WITH
    toUnixTimestamp64Micro(time) AS microsecond,
    if(sent_agent_id = '', toString(agent_id), sent_agent_id) AS sender,
    identity GLOBAL IN (SELECT sent_identity FROM sent) AS is_sent
SELECT DISTINCT
    service, agent_id, sender, microsecond, identity, reading, request_id, path, status, duration_us,
    toBool(line_hash != 0) AS is_placed
FROM requests
PREWHERE is_sent OR microsecond GLOBAL IN (SELECT sent_at FROM sent)
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND service IN {services:Array(String)}
  AND (is_sent OR reading != {reading:UInt32} AND (
        (microsecond, sender) GLOBAL IN (SELECT sent_at, sent_by FROM sent)
        OR request_id != '' AND (microsecond, request_id) GLOBAL IN (SELECT sent_at, sent_id FROM sent)))
