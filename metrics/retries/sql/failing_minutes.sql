-- The minutes from `from` up to `to` with a failure that may have left a write unresolved.
WITH
{{template "terms.sql"}}
SELECT toStartOfMinute(time) AS start, countIf(in_doubt) AS doubts, countIf(stalls) AS stalled
FROM requests
PREWHERE NOT succeeded
WHERE {{filter}} AND time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (in_doubt OR stalls)
GROUP BY start
