{{/* Queries that look at each request in a range, for the conditions that the counts know nothing of. */}}

{{define "matching_requests" -}}
FROM requests FINAL
WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND {{filter}}
  AND ({operation:String} = '' OR operation = {operation:String})
  AND ({target:String} = '' OR target = {target:String})
  AND ({principal:String} = '' OR principal = {principal:String})
{{- if .AmongWriters}}
  AND (service, agent_id) GLOBAL IN
(
    -- The agents that wrote under the principal, or under more than a row lists.
    SELECT service, agent_id
    FROM counts_10m
    WHERE start >= toStartOfTenMinutes({from:DateTime64(6, 'UTC')}) AND start <= toDateTime({to:DateTime64(6, 'UTC')})
      AND {{filter}}
      AND (has(principals.name, {principal:String}) OR length(principals.name) = {{.Most}} OR edition != {{edition}})
)
{{- end}}
  AND ({outcome:String} = '' OR toString(outcome) = {outcome:String})
  AND status BETWEEN {least_status:UInt16} AND {most_status:UInt16}
  AND {{with .Only.Predicate}}{{.}}{{else}}identity GLOBAL IN
(
{{template "identities.sql" .Only}}){{end}}
{{- end}}

{{/* Where the requests nearest to a cursor are, on one side of it. */}}
{{define "nearest_requests.sql" -}}
SELECT service, agent_id, toStartOfMinute(time) AS start, identity
{{template "matching_requests" .}}
  AND (time, identity) {{if .Newer}}>={{else}}<{{end}} ({cursor_time:DateTime64(6, 'UTC')}, {cursor_identity:UInt64})
ORDER BY {{if .Newer}}time, identity{{else}}time DESC, identity DESC{{end}}
LIMIT {limit:UInt32}
{{- end}}

{{/* The largest groups of requests, each with the totals of all groups. */}}
{{define "request_groups.sql" -}}
SELECT name, n, count() OVER () AS all_groups, sum(n) OVER () AS all_requests,
    min(earliest) OVER () AS first, max(latest) OVER () AS last
FROM
(
SELECT toString({{.By}}) AS name, count() AS n, min(time) AS earliest, max(time) AS latest
{{template "matching_requests" .}}
GROUP BY name
)
ORDER BY n DESC, latest DESC, name
LIMIT {limit:UInt32}
{{- end}}
