-- Part of classify.sql: `token_states`, what had become of each token when it was presented.
{{- if not .Tokens}}
false AS issued_to_nobody, false AS is_foreign, false AS is_spent, false AS is_stale, false AS is_for_another,
{{- else}}

presented AS
(
    SELECT confirmation_token FROM requests WHERE in_slice AND confirmation_token != 0
),

-- Each issue of, and confirmation with, a token that the slice presents. A request that is stored twice is one event.
-- Before the slice, only each agent's last issue and last spending of each token are kept.
token_events AS
(
    SELECT
        owner, holder, token, is_issue, is_spending,
        max((moment, contents, identity)) AS place,
        max(time) AS happened,
        argMax(victim, (moment, contents, identity)) AS victim_of_event
    FROM
    (
        SELECT
            cityHash64(service) AS owner, cityHash64(agent_id) AS holder, token_issued AS token,
            true AS is_issue, false AS is_spending, time, moment, contents, identity, victim
        FROM {database:Identifier}.requests
        PREWHERE token_issued GLOBAL IN presented
        WHERE time >= slice_start - look_back AND time < slice_end AND issues_token

        UNION ALL

        SELECT
            cityHash64(service), cityHash64(agent_id), confirmation_token,
            false, succeeded, time, moment, contents, identity, victim
        FROM requests
        PREWHERE confirmation_token IN presented
        WHERE in_look_back AND is_confirmation AND (succeeded OR time >= slice_start)
    )
    GROUP BY owner, holder, token, is_issue, is_spending, if(time < slice_start, 0, identity)
),

token_history AS
(
    SELECT
        place.3 AS identity,
        happened,
        is_issue,
        victim_of_event,
        anyLastIf(victim_of_event, is_issue) OVER this_agent AS victim_of_issue,
        maxIf(happened, is_issue) OVER any_agent AS issued_to_anyone_time,
        maxIf(happened, is_issue) OVER this_agent AS issued_to_agent_time,
        -- When the agent spent the token, or 1970 if it has been issued to it again since.
        anyLastIf(if(is_issue, never, happened), is_issue OR is_spending)
            OVER this_agent AS spent_time
    FROM token_events
    WINDOW
        any_agent AS (PARTITION BY owner, token ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
        this_agent AS (PARTITION BY owner, token, holder ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),

-- For each confirmation, the state of its token just before it.
token_states AS
(
    SELECT
        identity,
        issued_to_anyone_time < happened - look_back AS issued_to_nobody,
        issued_to_agent_time >= happened - look_back AS issued_to_agent,
        NOT issued_to_nobody AND NOT issued_to_agent AS is_foreign,
        spent_time >= happened - look_back AS is_spent,
        issued_to_agent AND issued_to_agent_time < happened - token_lifetime AS is_stale,
        issued_to_agent AND least(victim_of_event, victim_of_issue) != 0
            AND victim_of_event != victim_of_issue AS is_for_another
    FROM token_history
    WHERE NOT is_issue AND happened >= slice_start
),
{{- end}}
