-- Part of classify.sql: `impatient_requests`, which were sent while their agent knew that it had to wait.
{{- if not .Waits}}
false AS is_impatient, false AS is_throttled_again,
{{- else}}

-- From each second on, until when an agent knew that it had to wait. It knows a second after the response
-- at the latest. A rate limit that names no wait is taken to ask for five seconds.
waits AS
(
    SELECT
        cityHash64(service, agent_id, principal) AS caller,
        (intDiv(toUnixTimestamp64Micro(time) + toInt64(duration_us) + 999999, 1000000) + 1) * 1000000 AS known_us,
        max(max(toUnixTimestamp64Micro(time) + intDiv(wait_us * 9, 10))) OVER so_far AS told_until_us,
        max(maxIf(toUnixTimestamp64Micro(time) + 5000000, wait_us = 0 AND refusal = 'throttled')) OVER so_far
            AS guessed_until_us
    FROM requests
    PREWHERE in_attempt_window AND (refusal = 'throttled' OR ratelimit_remaining = '0')
    WHERE NOT requests_only AND addMicroseconds(time, wait_us + 5000000) > slice_start
    GROUP BY caller, known_us
    WINDOW so_far AS (PARTITION BY caller ORDER BY known_us)
),

impatient_requests AS
(
    SELECT DISTINCT identity, true AS is_impatient, is_throttled AS is_throttled_again
    FROM
    (
        SELECT
            identity,
            cityHash64(service, agent_id, principal) AS caller,
            toUnixTimestamp64Micro(time) AS time_us,
            time_us - toInt64(duration_us) AS sent_us, -- at the earliest: a log may stamp either end of a request
            refusal = 'throttled' AS is_throttled
        FROM requests
        WHERE in_slice AND NOT requests_only
    ) AS sent
    ASOF JOIN waits ON sent.caller = waits.caller AND sent.sent_us > waits.known_us
    WHERE time_us < told_until_us OR (is_throttled AND time_us < guessed_until_us)
),
{{- end}}
