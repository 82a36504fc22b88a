-- Each agent's destructive writes of each operation, the most worrying first. Whether an operation asks
-- for a token is told by all of its callers, dry runs included, so the agent is chosen last.
WITH by_operation AS
(
    SELECT
        service, agent_id, operation, min(http_method) AS method, min(http_route) AS route,
        countIf(NOT is_dry_run) AS writes,
        countIf(NOT is_dry_run AND succeeded) AS successes,
        countIf(NOT is_dry_run AND succeeded AND token_issued != 0 AND confirmation_token = 0) AS first_steps,
        countIf(NOT is_dry_run AND succeeded AND confirmation_token != 0) AS confirmed,
        successes - first_steps - confirmed AS bare,
        maxOrNullIf(time, NOT is_dry_run AND succeeded AND token_issued = 0 AND confirmation_token = 0) AS last_bare,
        max(issues_token OR is_confirmation) AS saw_token
    FROM
    (
        SELECT service, agent_id, operation, method AS http_method, route AS http_route, time, is_dry_run, succeeded,
            token_issued, confirmation_token, issues_token, is_confirmation
        FROM requests
        WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND is_destructive
          AND ({service:String} = '' OR service = {service:String})
        LIMIT 1 BY identity
    )
    GROUP BY service, agent_id, operation
)
SELECT service, agent_id, operation, method, route, writes, successes, first_steps, confirmed, asks_for_token,
    toUInt64(if(asks_for_token, bare, 0)) AS tokenless, if(asks_for_token, last_bare, NULL) AS last_tokenless
FROM (SELECT *, toBool(max(saw_token) OVER (PARTITION BY service, operation)) AS asks_for_token FROM by_operation)
WHERE writes > 0 AND ({agent_id:String} = '' OR agent_id = {agent_id:String})
ORDER BY tokenless DESC, writes DESC, service, agent_id, operation
-- Nearly every granule holds one, so reading in two steps would only add work.
SETTINGS optimize_move_to_prewhere = 0
