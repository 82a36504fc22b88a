-- Where the newest requests of one count are, among the minutes that `wanted` lists.
SELECT service, agent_id, toStartOfMinute(time) AS start, identity
FROM requests FINAL
WHERE {{template "wanted_requests"}}
  AND (time, identity) < ({before_time:DateTime64(6, 'UTC')}, {before_identity:UInt64})
{{- with .Only.Predicate}}
  AND {{.}}
{{- else}}
  AND identity GLOBAL IN
(
    SELECT identity
    FROM counts_1m FINAL
    {{template "each_judged"}}
    WHERE {{template "wanted_minutes"}}
      AND bitAnd(mask, {{.Only.Bit}}) != 0
)
{{- end}}
ORDER BY time DESC, identity DESC
LIMIT {limit:UInt32}{{if .PerAgent}} BY service, agent_id{{end}}
