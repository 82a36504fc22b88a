-- The counts of every step that touches the range, from the coarsest table that fits
-- `step`, which is in seconds and a multiple of 60. Sum them by `period`.
WITH
    {step:UInt32} AS step_seconds,
    toDateTime(intDiv(toUInt32({from:DateTime('UTC')}), step_seconds) * step_seconds, 'UTC') AS range_start,
    toDateTime(intDiv(toUInt32({to:DateTime('UTC')}) + step_seconds - 1, step_seconds) * step_seconds, 'UTC') AS range_end
SELECT start - toUInt32(start) % step_seconds AS period, * EXCEPT (start)
FROM
(
    SELECT service, agent_id, start{{template "columns"}}
    FROM counts_1h FINAL
    WHERE step_seconds % 3600 = 0 AND start >= range_start AND start < range_end

    UNION ALL

    SELECT service, agent_id, start{{template "columns"}}
    FROM counts_10m FINAL
    WHERE step_seconds % 3600 != 0 AND step_seconds % 600 = 0 AND start >= range_start AND start < range_end

    UNION ALL

    SELECT service, agent_id, start{{template "columns"}}
    FROM counts_1m FINAL
    WHERE step_seconds % 600 != 0 AND start >= range_start AND start < range_end
)
WHERE requests > 0
