{{/* The dashboard's range, widened to whole minutes as the API widens it. */}}
{{define "from"}}toDateTime64(toStartOfMinute($__fromTime), 0, 'UTC'){{end}}
{{define "to"}}toDateTime64(toStartOfMinute(addMilliseconds($__toTime_ms, 59999)), 0, 'UTC'){{end}}
{{define "range"}}from = {{template "from"}}, to = {{template "to"}}{{end}}

{{/* A chart's step follows from its range and not from its width, so that
     up to a week it reads at most 170 rows for each agent. */}}
{{define "finest"}}($__toTime - $__fromTime) / 170{{end}}
{{define "step"}}multiIf({{template "finest"}} <= 60, 60, {{template "finest"}} <= 600, 600, {{template "finest"}} <= 3600, 3600, 21600){{end}}
{{define "steps"}}{{template "range"}}, step = {{template "step"}}{{end}}

{{/* Names come from strangers, and none of Grafana's SQL formats escapes a backslash. */}}
{{define "is_service"}}service = decodeURLComponent('${service:percentencode}'){{end}}
{{define "is_agent"}}agent_id = decodeURLComponent('${agent:percentencode}'){{end}}
{{define "services"}}$__conditionalAll({{template "is_service"}}, $service){{end}}
{{define "agents"}}{{template "services"}} AND $__conditionalAll({{template "is_agent"}}, $agent){{end}}
{{define "agent"}}{{template "is_service"}} AND {{template "is_agent"}}{{end}}

{{define "worst_first"}}countEqual(flag_severities, 'critical') DESC, countEqual(flag_severities, 'warning') DESC,
    length(flag_severities) DESC, status = 'healthy', service, agent_id{{end}}

{{define "standing"}}status,
    nullIf(arrayStringConcat(flag_rules, ', '), '') AS flags,
    concat(phase, if(pinned, ' (pinned)', '')) AS current_phase,
    if(phase = '', '', concat(toString(round(100 * band_low, 2)), '% to ', toString(round(100 * band_high, 2)), '%')) AS band{{end}}

{{/* A ratio that is NULL in agent_numbers may be a share of nothing, so its fields say whether it is visible. */}}
{{define "three_numbers"}}{{range $i, $share := shares}}{{if $i}},
    {{end}}{{with .Needs}}if(hasAny(not_visible, ['{{join .Names "', '"}}']), {{notVisible}}, {{$share.Name}}) AS {{end}}{{.Name}}{{end}}{{end}}

{{/* A count that is NULL in agent_numbers is not visible. */}}
{{define "count"}}ifNull(toInt64({{.}}), {{notVisible}}) AS {{.}}{{end}}
