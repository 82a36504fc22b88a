-- Hashes by which to find what may have settled each failure, or come before it.
SELECT DISTINCT arrayJoin(arrayConcat(
    [call, action, action + 1],
    if(uncertain, [place + cityHash64('GET'), place + cityHash64('GET') + 1], []),
    if(trace_id != '', [cityHash64(trace_id)], [])
)) AS clue
FROM requests
PREWHERE NOT succeeded AND (trace_id != '' OR (is_real_write AND uncertain))
WHERE in_reach
-- Few rows pass, so large blocks cost little memory and save time.
SETTINGS preferred_block_size_bytes = 0, max_block_size = 262144
