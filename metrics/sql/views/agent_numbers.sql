-- Each agent's counts and ratios over the minutes of agent_counts, and how it was last judged.
-- A number that needs a field which is not visible is NULL, as is a share of nothing.
SELECT
    counts.service AS service,
    counts.agent_id AS agent_id,
    if(states.status = '', 'not_evaluated', toString(states.status)) AS status,
    flag_rules,
    flag_severities,
    phase,
    pinned,
    band_low,
    band_high,

    multiIf({{range slice bases 1}}
        dry_run_basis = '{{.}}', {{template "ratio" .DryRunShare}},{{end}}
        {{template "ratio" (index bases 0).DryRunShare}}
    ) AS dry_run_share,
{{- range $name, $ratio := ratios}}
    {{template "ratio" $ratio}} AS {{$name}},
{{- end}}
{{range counts}}
    {{if .Needs}}if({{template "hidden" .Needs}}, NULL, counts.{{.}}){{else}}counts.{{.}}{{end}} AS {{.}},
{{- end}}

    arrayFilter(
        (field, hidden) -> hidden,
        [{{range $i, $f := fields}}{{if $i}}, {{end}}'{{.Name}}'{{end}}],
        [{{range $i, $f := fields}}{{if $i}},{{end}}
            {{with .HiddenBy}}counts.{{.}} > 0{{else}}has(services.not_visible, '{{.Name}}'){{end}}{{end}}]
    ) AS not_visible,
    services.server_error_share AS service_server_error_share,
    services.rate_limited_share AS service_rate_limited_share
FROM agent_counts(from = {from:DateTime('UTC')}, to = {to:DateTime('UTC')}) AS counts
GLOBAL LEFT JOIN service_numbers(from = {from:DateTime('UTC')}, to = {to:DateTime('UTC')}) AS services
    ON services.service = counts.service
GLOBAL LEFT JOIN agent_states AS states
    ON states.service = counts.service AND states.agent_id = counts.agent_id
