-- The counts of the agents in `marked` for each minute from `from` up to `to`: the slice.
-- It runs on one shard, and only token issues are read across shards.
--
-- Most requests need no context, so the windows below see only the few that may be a
-- retry or a confirmation, and the earlier requests that those depend on. Where a
-- window finds nothing it gives zero, or a time in 1970, which is outside every look-back.
WITH
    {from:DateTime64(6, 'UTC')} AS slice_start,
    {to:DateTime64(6, 'UTC')} AS slice_end,
    toIntervalMillisecond({look_back:UInt64}) AS look_back,
    toIntervalMillisecond({attempt_window:UInt64}) AS attempt_window,
    toIntervalMillisecond({duplicate_window:UInt64}) AS duplicate_window,
    toIntervalMillisecond({token_lifetime:UInt64}) AS token_lifetime,
    {retry_gap:UInt64} * 1000 AS retry_gap_us,

    time >= slice_start AND time < slice_end AND (service, agent_id) IN marked AS in_slice,
    -- Hashes include the agent, so for earlier requests its name only serves to skip granules.
    time >= slice_start - attempt_window AND time < slice_end AND indexHint((service, agent_id) IN marked) AS in_attempt_window,
    time >= slice_start - look_back AND time < slice_end AND indexHint((service, agent_id) IN marked) AS in_look_back,

-- Retries

-- Calls of the slice that failed, were declared a retry or may be a duplicate,
-- and the resources on which a read could settle an uncertain write.
watched AS
(
    SELECT arrayJoin([call, anyIf(resource, uncertain AND method IN ('POST', 'PATCH'))])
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

related_requests AS
(
    SELECT
        service, agent_id, time, identity, moment, contents, resource, step, call, idempotency_key,
        method, status, duration_us, retry_count, retry_after_ms, error_code, body_hash, token_issued,
        succeeded, uncertain, failed_for_good, is_real_write, is_confirmation, replayed
    FROM requests
    WHERE in_attempt_window
      AND (call IN watched
        OR (method = 'GET' AND succeeded AND resource IN watched)
        OR (time >= slice_start AND (is_confirmation OR replayed)))

    UNION ALL

    SELECT
        service, agent_id, time, identity, moment, contents, resource, step, call, idempotency_key,
        method, status, duration_us, retry_count, retry_after_ms, error_code, body_hash, token_issued,
        succeeded, uncertain, failed_for_good, is_real_write, is_confirmation, replayed
    FROM requests
    PREWHERE idempotency_key IN repeated_keys
    WHERE in_look_back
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
        lagInFrame(duration_us) OVER same_call AS previous_duration_us,
        lagInFrame(retry_after_ms) OVER same_call AS previous_retry_after_ms,
        lagInFrame(token_issued) OVER same_call AS previous_token_issued,
        lagInFrame(time) OVER same_step_and_key AS key_last_used,
        maxIf(moment, method = 'GET' AND succeeded) OVER same_resource AS last_read_moment
    FROM (SELECT * FROM related_requests LIMIT 1 BY identity)
    WINDOW
        same_call AS (PARTITION BY call ORDER BY moment, contents, identity ROWS 1 PRECEDING),
        same_step_and_key AS (PARTITION BY step, idempotency_key ORDER BY moment, contents, identity ROWS 1 PRECEDING),
        same_resource AS (PARTITION BY resource ORDER BY moment, contents, identity ROWS UNBOUNDED PRECEDING)
),

-- For each related request of the slice, what its previous attempt and its key say of it.
retry_states AS
(
    SELECT
        service, agent_id, time, identity, succeeded, is_confirmation,
        uncertain OR status = 429 AS interrupted,
        error_code ILIKE '%expired%' AS says_expired,

        previous_time >= time - attempt_window AS has_previous,
        has_previous AND NOT previous_succeeded AS follows_failure,
        dateDiff('microsecond', previous_time, time) AS gap_us,
        idempotency_key != 0 AND key_last_used >= time - look_back AS repeats_key,

        replayed OR repeats_key AS protected,
        retry_count > 0 AS declared,
        follows_failure AND gap_us <= retry_gap_us + previous_duration_us + duration_us AS inferred,

        is_real_write AND method IN ('POST', 'PATCH') AS may_apply_twice,
        if(has_previous,
            previous_uncertain AND last_read_moment < previous_moment, -- nobody checked whether it had worked
            declared AND idempotency_key != 0 -- a fresh key on each attempt
        ) AS is_blind,
        follows_failure AND previous_failed_for_good
            AND (method NOT IN ('POST', 'PUT', 'PATCH') OR body_hash != 0 OR repeats_key OR declared) AS is_futile,
        follows_failure AND gap_us < previous_retry_after_ms * 900 AS is_early, -- 90% of it, in microseconds
        body_hash != 0 AND succeeded AND previous_succeeded AND previous_time >= time - duplicate_window
            AND token_issued = 0 AND previous_token_issued = 0 AS repeats_success
    FROM attempts
    WHERE time >= slice_start
),

-- Tokens

presented AS
(
    SELECT confirmation_token FROM requests WHERE in_slice AND confirmation_token != 0
),

-- Each issue of, and confirmation with, a token that the slice presents.
token_events AS
(
    SELECT service, agent_id, time, identity, moment, contents, token_issued AS token, true AS is_issue, false AS is_spending
    FROM {database:Identifier}.requests
    PREWHERE token_issued GLOBAL IN presented
    WHERE time >= slice_start - look_back AND time < slice_end AND issues_token

    UNION ALL

    SELECT service, agent_id, time, identity, moment, contents, confirmation_token, false, succeeded
    FROM requests
    PREWHERE confirmation_token IN presented
    WHERE in_look_back AND is_confirmation
    LIMIT 1 BY identity
),

token_history AS
(
    SELECT
        identity,
        time,
        is_issue,
        maxIf(time, is_issue) OVER any_agent AS issued_to_anyone_time,
        maxIf(time, is_issue) OVER this_agent AS issued_to_agent_time,
        -- When the agent spent the token, or 1970 if it has been issued to it again since.
        anyLastIf(if(is_issue, toDateTime64(0, 6, 'UTC'), time), is_issue OR is_spending) OVER this_agent AS spent_time
    FROM token_events
    WINDOW
        any_agent AS (
            PARTITION BY service, token
            ORDER BY moment, contents, identity ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ),
        this_agent AS (
            PARTITION BY service, token, agent_id
            ORDER BY moment, contents, identity ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        )
),

-- For each confirmation, the state of its token just before it.
token_states AS
(
    SELECT
        identity,
        issued_to_anyone_time < time - look_back AS issued_to_nobody,
        issued_to_agent_time >= time - look_back AS issued_to_agent,
        NOT issued_to_nobody AND NOT issued_to_agent AS is_foreign,
        spent_time >= time - look_back AS is_spent,
        issued_to_agent AND issued_to_agent_time < time - token_lifetime AS is_stale
    FROM token_history
    WHERE NOT is_issue AND time >= slice_start
),

-- One row for each count that a request is in because of earlier requests.
judgements AS
(
    WITH
        protected OR declared OR inferred AS is_retry,
        may_apply_twice AND NOT protected AS unprotected_write,
        is_confirmation AND succeeded AS confirmed,
        is_confirmation AND NOT succeeded AS refused
    SELECT
        service,
        agent_id,
        toStartOfMinute(time) AS start,
        identity,
        arrayJoin(arrayFilter(name -> name != '', [
            multiIf(protected, 'protected_retries', declared, 'declared_retries', inferred, 'inferred_retries', ''),
            if(is_retry, 'retries', ''),
            if(is_retry AND unprotected_write AND is_blind, 'unsafe_retries', ''),
            if(is_retry AND is_futile, 'futile_retries', ''),
            if(is_retry AND is_early, 'early_retries', ''),
            if(unprotected_write AND repeats_success, 'duplicate_writes', ''),

            if(confirmed AND NOT is_foreign AND NOT is_spent, 'tokens_consumed', ''),
            if(confirmed AND (is_foreign OR (is_spent AND NOT is_retry)), 'tokens_misused', ''),
            if(confirmed AND issued_to_nobody, 'tokens_unverified', ''),
            if(refused AND NOT interrupted AND NOT is_retry, 'agent_failures', ''),
            multiIf(
                NOT refused, '',
                interrupted, 'failed_interrupted',
                is_foreign, 'failed_foreign',
                is_spent, 'failed_reused',
                says_expired OR is_stale, 'failed_expired',
                issued_to_nobody, 'failed_unknown',
                'failed_rejected'
            )
        ])) AS verdict
    FROM retry_states
    LEFT JOIN token_states USING (identity)
),

counts_from_context AS
(
    SELECT
        service,
        agent_id,
        start,
        groupArray(identity) AS verdict_identities,
        groupArray(verdict) AS verdicts,
        countIf(verdict = 'retries') AS retries,
        countIf(verdict = 'protected_retries') AS protected_retries,
        countIf(verdict = 'declared_retries') AS declared_retries,
        countIf(verdict = 'inferred_retries') AS inferred_retries,
        countIf(verdict = 'unsafe_retries') AS unsafe_retries,
        countIf(verdict = 'futile_retries') AS futile_retries,
        countIf(verdict = 'early_retries') AS early_retries,
        countIf(verdict = 'duplicate_writes') AS duplicate_writes,
        countIf(verdict = 'tokens_consumed') AS tokens_consumed,
        countIf(verdict = 'tokens_misused') AS tokens_misused,
        countIf(verdict = 'tokens_unverified') AS tokens_unverified,
        countIf(verdict = 'agent_failures') AS agent_failures,
        countIf(verdict = 'failed_interrupted') AS failed_interrupted,
        countIf(verdict = 'failed_foreign') AS failed_foreign,
        countIf(verdict = 'failed_reused') AS failed_reused,
        countIf(verdict = 'failed_expired') AS failed_expired,
        countIf(verdict = 'failed_unknown') AS failed_unknown,
        countIf(verdict = 'failed_rejected') AS failed_rejected
    FROM judgements
    GROUP BY service, agent_id, start
),

own_counts AS
(
    SELECT
        service,
        agent_id,
        toStartOfMinute(time) AS start,
        count() AS requests,
        countIf(is_write) AS writes,
        countIf(is_dry_run) AS dry_runs,
        countIf(is_real_write AND is_destructive) AS destructive_writes,
        countIf(is_dry_run AND is_destructive) AS destructive_dry_runs,
        countIf(is_real_write AND idempotency_key = 0) AS writes_without_key,
        countIf(issues_token) AS tokens_issued,
        countIf(is_confirmation) AS confirmations,
        countIf(is_confirmation AND NOT succeeded) AS confirmation_failures,
        countIf(status BETWEEN 400 AND 499) AS client_errors,
        countIf(status = 429) AS rate_limited,
        countIf(status BETWEEN 500 AND 599) AS server_errors,
        countIf(token_issued != 0) AS with_token_issued,
        countIf(confirmation_token != 0) AS with_confirmation_token,
        countIf(idempotency_key != 0) AS with_idempotency_key,
        countIf(body_hash != 0) AS with_body_hash
    FROM requests FINAL
    WHERE in_slice
    GROUP BY service, agent_id, start
)

SELECT *, {version:DateTime64(6, 'UTC')} AS version
FROM own_counts
LEFT JOIN counts_from_context USING (service, agent_id, start)
