-- The two counts of each agent's dry-run share, by its own basis, in the steps of counts_series.
SELECT
    service,
    agent_id,
    period,
    sum(multiIf({{range slice bases 1}}
        dry_run_basis = '{{.}}', counts.{{.DryRunShare.Part}},{{end}}
        counts.{{(index bases 0).DryRunShare.Part}}
    )) AS part,
    sum(multiIf({{range slice bases 1}}
        dry_run_basis = '{{.}}', {{template "whole" .DryRunShare}},{{end}}
        {{template "whole" (index bases 0).DryRunShare}}
    )) AS whole
FROM counts_series(from = {from:DateTime('UTC')}, to = {to:DateTime('UTC')}, step = {step:UInt32}) AS counts
GLOBAL LEFT JOIN agent_states USING (service, agent_id)
GROUP BY service, agent_id, period
