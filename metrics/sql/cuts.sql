-- The times, in microseconds, that part the requests of the agents in `marked` into runs of `rows`.
SELECT arrayFilter((time, n) -> n % {rows:UInt64} = 0, times, arrayEnumerate(times))
FROM
(
    SELECT arraySort(groupArray(toUnixTimestamp64Micro(time))) AS times
    FROM requests
    WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
)
