-- The requests that can decide whether a failure from `from` up to `to` left a write unresolved.
-- First unresolved_clues.sql follows this, and then, given its result as `clues`, unresolved.sql.
WITH
    ({service:String} = '' OR service = {service:String}) AND ({agent_id:String} = '' OR agent_id = {agent_id:String})
        AND time >= {from:DateTime64(6, 'UTC')} - toIntervalMillisecond({attempt_window:UInt64})
        AND time < {to:DateTime64(6, 'UTC')} + toIntervalMillisecond({unresolved_after:UInt64}) AS in_reach,

    -- Outside its trace, what bears on a failure lies on its path, in its period or the next.
    -- These hashes only sieve, so they may collide. They cost less than `resource`.
    toUInt64(intDiv(toUnixTimestamp64Milli(time), greatest({attempt_window:UInt64}, {unresolved_after:UInt64}))) AS period,
    cityHash64(path) + cityHash64(agent_id) + period AS place,
    place + cityHash64(method) AS action,

    trace_id != '' AND cityHash64(trace_id) GLOBAL IN clues AS in_trace,
    in_reach AND (action GLOBAL IN clues OR in_trace) AS is_near,
    in_trace OR call GLOBAL IN clues OR (succeeded AND method = 'GET') AS is_related
