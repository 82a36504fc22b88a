-- The marks that are not yet retired, of some `kinds`.
-- Asking for the ids first spares reading the ranges of those that are retired.
SELECT
    id,
    kind,
    removed,
    marked_at,
    toString(state) AS stage,
    dateDiff('millisecond', marked_at, now64(6)) AS age_ms,
    services,
    agent_ids,
    firsts,
    lasts
FROM marks
WHERE has({kinds:Array(String)}, toString(kind)) AND (id, version) GLOBAL IN
(
    SELECT id, max(version) AS latest FROM marks GROUP BY id HAVING latest % 2 = 1
)
