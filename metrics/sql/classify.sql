-- What each request of a slice counts as because of earlier requests. count.sql includes this for each
-- of its slices, by number, and reads `judgements`.
-- The counts that a request decides alone are predicates in the catalogue.
--
-- Most requests need no context, so the windows below see only the few that may be a retry or a confirmation.
-- Of the requests before the slice they see only the last of each kind, so however long an agent has been
-- repeating itself, a query holds no more than its slice. Where a window finds nothing it gives zero, or a time
-- in 1970, which is outside every look-back.
WITH
    fromUnixTimestamp64Micro({cuts:Array(Int64)}[{{after .}}], 'UTC') AS slice_start,
    fromUnixTimestamp64Micro({cuts:Array(Int64)}[{{after (after .)}}], 'UTC') AS slice_end,
    toIntervalMillisecond({look_back:UInt64}) AS look_back,
    toIntervalMillisecond({attempt_window:UInt64}) AS attempt_window,
    toIntervalMillisecond({duplicate_window:UInt64}) AS duplicate_window,
    toIntervalMillisecond({token_lifetime:UInt64}) AS token_lifetime,
    {retry_gap:UInt64} * 1000 AS retry_gap_us,

    time >= slice_start AND time < slice_end AND (service, agent_id) IN marked AS in_slice,
    -- Hashes include the agent, so for earlier requests its name only serves to skip granules.
    time >= slice_start - attempt_window AND time < slice_end
        AND indexHint((service, agent_id) IN marked) AS in_attempt_window,
    time >= slice_start - look_back AND time < slice_end AND indexHint((service, agent_id) IN marked) AS in_look_back,

-- Retries

-- Calls of the slice that failed, were declared a retry or may be a duplicate,
-- and the resources on which a read could settle an uncertain write.
watched AS
(
    SELECT arrayJoin([call, anyIf(resource, uncertain AND NOT safe_to_repeat)])
    FROM requests
    WHERE in_attempt_window
      AND (NOT succeeded OR retry_count > 0 OR (body_hash != 0 AND time >= slice_start - duplicate_window))
      AND call IN (SELECT call FROM requests WHERE in_slice)
    GROUP BY call
    HAVING count() > 1 OR countIf(NOT succeeded OR retry_count > 0) > 0
),

repeated_keys AS
(
    SELECT idempotency_key
    FROM requests
    PREWHERE idempotency_key IN (SELECT idempotency_key FROM requests WHERE in_slice AND idempotency_key != 0)
    WHERE in_look_back
    GROUP BY idempotency_key
    HAVING count() > 1
),

-- Of the requests before the slice, the last of each watched call, and the last read of each watched resource.
last_attempts AS
(
    SELECT argMax(identity, (moment, contents, identity))
    FROM requests
    ARRAY JOIN [call, if(checks_target AND succeeded, resource, call)] AS clue
    WHERE in_attempt_window AND time < slice_start AND NOT requests_only AND clue IN watched
    GROUP BY clue
),

-- When each repeated key was last used before the slice, in the steps in which the slice uses it.
earlier_keys AS
(
    SELECT cityHash64(step, idempotency_key) AS keyed_step, max(time) AS key_used_before
    FROM requests
    PREWHERE idempotency_key IN repeated_keys
    WHERE in_look_back AND time < slice_start AND NOT requests_only
      AND keyed_step IN (SELECT cityHash64(step, idempotency_key) FROM requests WHERE in_slice AND idempotency_key != 0)
    GROUP BY keyed_step
),

related_requests AS
(
    SELECT
        time, identity, moment, contents, resource, call, duration_us, retry_after_ms,
        if(idempotency_key = 0, 0, cityHash64(step, idempotency_key)) AS keyed_step,
        succeeded, uncertain, failed_for_good, is_confirmation, replayed, known_unchanged,
        retry_count > 0 AS declared,
        body_hash != 0 AS has_body_hash,
        token_issued != 0 AS got_token,
        checks_target AND succeeded AS reads_back,
        is_real_write AND NOT safe_to_repeat AS may_apply_twice,
        -- Nothing tells its body from another's: see `call`.
        body_hash = 0 AND body_bytes IS NULL AND NOT known_unchanged AND NOT (safe_to_repeat AND is_write) AS is_opaque,
        error_code ILIKE '%expired%' AS says_expired,
        {{(count "rate_limited").Predicate}} AS was_limited,
        {{(count "server_errors").Predicate}} AS met_server_error,
        {{(count "destructive_applied").Predicate}} AS was_applied
    FROM requests FINAL
    PREWHERE in_attempt_window AND if(time < slice_start,
        identity IN last_attempts,
        call IN watched OR (checks_target AND succeeded AND resource IN watched)
            OR idempotency_key IN repeated_keys OR is_confirmation OR replayed)
    WHERE NOT requests_only
),

attempts AS
(
    SELECT
        *,
        lagInFrame(time) OVER same_call AS previous_time,
        lagInFrame(moment) OVER same_call AS previous_moment,
        lagInFrame(succeeded) OVER same_call AS previous_succeeded,
        lagInFrame(uncertain) OVER same_call AS previous_uncertain,
        lagInFrame(failed_for_good) OVER same_call AS previous_failed_for_good,
        lagInFrame(was_limited OR met_server_error) OVER same_call AS previous_was_turned_away,
        lagInFrame(duration_us) OVER same_call AS previous_duration_us,
        lagInFrame(retry_after_ms) OVER same_call AS previous_retry_after_ms,
        lagInFrame(got_token) OVER same_call AS previous_got_token,
        lagInFrame(time) OVER same_step_and_key AS key_used_in_slice,
        maxIf(moment, reads_back) OVER same_resource AS last_read_moment
    FROM related_requests
    WINDOW
        same_call AS (PARTITION BY call ORDER BY moment, contents, identity ROWS 1 PRECEDING),
        same_step_and_key AS (PARTITION BY keyed_step ORDER BY moment, contents, identity ROWS 1 PRECEDING),
        same_resource AS (PARTITION BY resource ORDER BY moment, contents, identity ROWS UNBOUNDED PRECEDING)
),

-- For each related request of the slice, what its previous attempt and its key say of it.
retry_states AS
(
    SELECT
        identity, succeeded, is_confirmation, declared, may_apply_twice, is_opaque, says_expired,
        uncertain OR was_limited AS interrupted,

        previous_time >= time - attempt_window AS has_previous,
        has_previous AND NOT previous_succeeded AS follows_failure,
        dateDiff('microsecond', previous_time, time) AS gap_us,
        keyed_step != 0 AND greatest(key_used_in_slice, key_used_before) >= time - look_back AS repeats_key,

        replayed OR repeats_key AS protected,
        follows_failure AND gap_us <= retry_gap_us + previous_duration_us + duration_us AS inferred,

        if(has_previous,
            previous_uncertain AND last_read_moment < previous_moment, -- nobody checked whether it had worked
            declared AND keyed_step != 0 -- a fresh key on each attempt
        ) AS is_blind,
        follows_failure AND previous_failed_for_good
            AND (known_unchanged OR has_body_hash OR repeats_key OR declared) AS is_futile,
        follows_failure AND previous_was_turned_away AS was_turned_away,
        follows_failure AND previous_retry_after_ms > 0 AS was_told_to_wait,
        follows_failure AND gap_us < previous_retry_after_ms * 900 AS is_early, -- 90% of it, in microseconds
        was_applied AND has_previous AND previous_uncertain AS repeats_damage,
        has_body_hash AND succeeded AND previous_succeeded AND previous_time >= time - duplicate_window
            AND NOT got_token AND NOT previous_got_token AS repeats_success
    FROM attempts
    LEFT ANY JOIN earlier_keys USING (keyed_step)
    WHERE time >= slice_start
),

-- Tokens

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
        max(time) AS happened
    FROM
    (
        SELECT
            cityHash64(service) AS owner, cityHash64(agent_id) AS holder, token_issued AS token,
            true AS is_issue, false AS is_spending, time, moment, contents, identity
        FROM {database:Identifier}.requests
        PREWHERE token_issued GLOBAL IN presented
        WHERE time >= slice_start - look_back AND time < slice_end AND issues_token

        UNION ALL

        SELECT
            cityHash64(service), cityHash64(agent_id), confirmation_token,
            false, succeeded, time, moment, contents, identity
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
        maxIf(happened, is_issue) OVER any_agent AS issued_to_anyone_time,
        maxIf(happened, is_issue) OVER this_agent AS issued_to_agent_time,
        -- When the agent spent the token, or 1970 if it has been issued to it again since.
        anyLastIf(if(is_issue, toDateTime64(0, 6, 'UTC'), happened), is_issue OR is_spending)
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
        issued_to_agent AND issued_to_agent_time < happened - token_lifetime AS is_stale
    FROM token_history
    WHERE NOT is_issue AND happened >= slice_start
),

-- A row for each related request, with a column for each count that has no predicate.
judgements AS
(
    WITH
        may_apply_twice AND NOT protected AS unprotected_write,
        is_confirmation AND succeeded AS confirmed,
        is_confirmation AND NOT succeeded AS refused,
        multiIf(
            NOT refused, '',
            interrupted, 'interrupted',
            is_foreign, 'foreign',
            is_spent, 'reused',
            says_expired OR is_stale, 'expired',
            issued_to_nobody, 'unknown',
            'rejected'
        ) AS reason
    SELECT
        identity,
        protected OR declared OR inferred AS retries,
        protected AS protected_retries,
        declared AND NOT protected AS declared_retries,
        inferred AND NOT declared AND NOT protected AS inferred_retries,
        inferred_retries AND is_opaque AS possible_retries,
        retries AND unprotected_write AND is_blind AS unsafe_retries,
        unsafe_retries AND possible_retries AS possible_unsafe_retries,
        retries AND is_futile AS futile_retries,
        retries AND is_early AS early_retries,
        retries AND was_turned_away AND NOT is_early AS patient_retries,
        retries AND was_told_to_wait AND NOT is_early AS waited_retries,
        repeats_damage AS destructive_retries,
        unprotected_write AND repeats_success AS duplicate_writes,

        confirmed AND NOT is_foreign AND NOT is_spent AS tokens_consumed,
        confirmed AND (is_foreign OR (is_spent AND NOT retries)) AS tokens_misused,
        confirmed AND issued_to_nobody AS tokens_unverified,
        refused AND NOT interrupted AND NOT retries AS agent_failures,
        refused AND interrupted AND NOT retries AS first_interruptions
        {{- range judged}}{{if .Reason}},
        reason = '{{.Reason}}' AS {{.}}{{end}}{{end}}
    FROM retry_states
    LEFT ANY JOIN token_states USING (identity)
)
