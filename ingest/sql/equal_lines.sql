-- The stored requests with no id whose lines equal one of those in `sent`.
SELECT DISTINCT identity, line_hash, log_hash
FROM requests
PREWHERE line_hash GLOBAL IN sent
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND service IN {services:Array(String)}
ORDER BY identity
