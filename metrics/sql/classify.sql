-- What each request of a slice counts as because of earlier requests. count.sql includes this for each
-- of its slices, by number, and reads `judgements`.
-- The counts that a request decides alone are predicates in the catalogue.
--
-- Most requests need no context, so the windows below see only the few near a failure or a token.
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
    toDateTime64(0, 6, 'UTC') AS never,

    time >= slice_start AND time < slice_end AND (service, agent_id) IN marked AS in_slice,
    -- Hashes include the agent, so for earlier requests its name only serves to skip granules.
    time >= slice_start - attempt_window AND time < slice_end
        AND indexHint((service, agent_id) IN marked) AS in_attempt_window,
    time >= slice_start - look_back AND time < slice_end AND indexHint((service, agent_id) IN marked) AS in_look_back,

    is_write AND status IN (409, 412) AS clashed,
    effect = 'read' AND (succeeded OR refusal = 'not_found') AS is_look,
    [call, resource + 1, resource + if(is_look, 0, 1)] AS clues, -- see `watched`
    -- What a target is part of: the path of a stated one, or else the path without its last segment.
    cityHash64(service, agent_id, if(stated_target != '', path, replaceRegexpOne(path, '[/:][^/:]*$', ''))) AS parent,
    -- What a destructive request would destroy: the last two segments of its target, without a verb at the end.
    -- It is zero if that cannot be told, as on a route for confirmations.
    multiIf(
        NOT is_destructive OR match(operation, '(?i)confirm|approv|commit|execut|appl[yi]|token'), 0,
        stated_target != '' OR method = 'DELETE' OR endsWith(route, '}'),
            cityHash64(extract(target, '([^/]*/?[^/]+)/?$')),
        position(route, '}') > 0, cityHash64(extract(path, '([^/]*/?[^/]+)[/:][^/:]+/?$')),
        0
    ) AS victim,
    -- How long the response told the agent to wait. A reset is a time since 1970, or seconds from now.
    toFloat64OrZero(if(ratelimit_remaining = '0', ratelimit_reset, '')) * 1e6 AS reset_us,
    toInt64(least({attempt_window:UInt64} * 1e3, greatest(0, multiIf(
        refusal = 'throttled' AND retry_after_ms > 0, retry_after_ms * 1e3,
        NOT isFinite(reset_us), 0,
        reset_us < 1e15, reset_us,
        if(reset_us < 1e18, reset_us, reset_us / 1e3) - toUnixTimestamp64Micro(time)
    )))) AS wait_us,

-- Retries

-- Three kinds of clue to the requests that matter: the calls of the slice that failed, were declared a retry or may be
-- a duplicate; the resources whose reads could settle an uncertain write or a conflict; and, as `resource + 1`,
-- the targets of the slice that were missing or in conflict.
watched AS
(
    SELECT arrayJoin([
        clue, anyIf(resource, clashed OR (uncertain AND NOT safe_to_repeat)), max(if(clashed, parent, 0))
    ])
    FROM requests
    ARRAY JOIN [call, if(clashed OR refusal = 'not_found', resource + 1, 0)] AS clue
    WHERE in_attempt_window
      AND (NOT succeeded OR retry_count > 0 OR (body_hash != 0 AND time >= slice_start - duplicate_window))
      AND clue IN (SELECT arrayJoin([call, resource + 1]) FROM requests WHERE in_slice)
    GROUP BY clue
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

-- Of the requests before the slice, the last of each sort that fits each clue.
last_attempts AS
(
    SELECT argMax(identity, (moment, contents, identity))
    FROM requests
    ARRAY JOIN clues AS clue
    WHERE in_attempt_window AND time < slice_start AND NOT requests_only AND clue IN watched
    GROUP BY clue, if(clue = call, 0, is_real_write + 2 * checks_target + 4 * succeeded + 8 * (refusal = 'not_found'))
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

-- When each of the slice's unknown ids and hopeless writes was last refused before it.
earlier_refusals AS
(
    SELECT refusal_hash, max(time) AS refused_before
    FROM requests
    PREWHERE refusal_hash IN (SELECT refusal_hash FROM requests WHERE in_slice AND refusal_hash != 0)
    WHERE in_look_back AND time < slice_start
    GROUP BY refusal_hash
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
        refusal, refusal_hash, wait_us, clashed, is_look,
        effect = 'read' AS is_read,
        if(is_real_write, parent, resource) AS surroundings,
        if(is_real_write, cityHash64(method, named_operation), 0) AS kind_of_write,
        {{(count "creations").Predicate}} AS creates,
        -- A client may put a key on every POST, even on one that only asks or signals.
        creates AND NOT known_unchanged AND ifNull(body_bytes, 3) > 2 AND (status = 201 OR idempotency_key != 0)
            AND NOT match(operation, '(?i)(search|query|lookup|validate|heartbeat|keep.?alive|renew|refresh|session'
                || '|thread|conversation|upload|token|login|health|(^|[^a-z])ping|poll)s?$') AS makes_a_copy,
        {{(count "rate_limited").Predicate}} AS was_limited,
        {{(count "server_errors").Predicate}} AS met_server_error,
        {{(count "destructive_applied").Predicate}} AS was_applied
    FROM requests FINAL
    PREWHERE in_attempt_window AND if(time < slice_start,
        identity IN last_attempts,
        arrayExists(clue -> clue IN watched, clues)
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
        lagInFrame(refusal) OVER same_call AS previous_refusal,
        lagInFrame(clashed) OVER same_call AS previous_clashed,
        lagInFrame(wait_us) OVER same_call AS previous_wait_us,
        lagInFrame(time) OVER same_step_and_key AS key_used_in_slice,
        lagInFrame(time) OVER same_refusal AS refused_in_slice,
        maxIf(moment, reads_back) OVER same_resource AS last_read_moment,
        anyLastIf(if(succeeded, never, time), succeeded OR refusal = 'not_found') OVER same_resource AS missed_time,
        anyLastIf(if(refusal = 'conflict', time, never), kind_of_write != 0) OVER same_resource AS conflict_time,
        anyLastIf(kind_of_write, kind_of_write != 0) OVER same_resource AS last_kind_of_write,
        -- These take in requests with the same time, since a log in whole seconds does not show which came first.
        maxIf(time, succeeded) OVER of_resource AS found_time,
        greatest(maxIf(time, is_look) OVER of_resource, maxIf(time, is_look) OVER of_parent) AS looked_time
    FROM related_requests
    WINDOW
        same_call AS (PARTITION BY call ORDER BY moment, contents, identity ROWS 1 PRECEDING),
        same_step_and_key AS (PARTITION BY keyed_step ORDER BY moment, contents, identity ROWS 1 PRECEDING),
        same_refusal AS (PARTITION BY refusal_hash ORDER BY moment, contents, identity ROWS 1 PRECEDING),
        same_resource AS (PARTITION BY resource ORDER BY time, moment, contents, identity
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
        of_resource AS (PARTITION BY resource ORDER BY time),
        of_parent AS (PARTITION BY surroundings ORDER BY time)
),

-- For each related request of the slice, what its previous attempt and its key say of it.
retry_states AS
(
    SELECT
        identity, succeeded, is_confirmation, declared, may_apply_twice, is_opaque, says_expired, makes_a_copy,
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
            AND NOT got_token AND NOT previous_got_token AS repeats_success,

        refusal_hash != 0 AND greatest(refused_in_slice, refused_before) >= time - look_back AS was_refused_before,
        refusal = 'not_found' AND NOT was_refused_before AND found_time < time - attempt_window AS is_first_miss,
        succeeded AND NOT creates AND missed_time >= time - attempt_window AS ends_a_miss,
        follows_failure AND is_read AND previous_refusal = 'not_found'
            AND gap_us NOT BETWEEN 1 AND 99999 AS is_poll, -- sooner is no wait, and equal times say nothing
        follows_failure AND previous_clashed AND looked_time >= previous_time AS follows_a_look,
        was_refused_before AND kind_of_write != 0 AND NOT follows_a_look
            AND NOT (has_previous AND previous_succeeded) AS is_hopeless,
        kind_of_write = last_kind_of_write AND conflict_time >= time - attempt_window AND conflict_time < time
            AND looked_time < conflict_time AS is_stale_write,
        follows_failure AND previous_refusal = 'throttled'
            AND gap_us * 10 >= previous_wait_us * 9 AND gap_us <= 2 * previous_wait_us + retry_gap_us AS has_waited
    FROM attempts
    LEFT ANY JOIN earlier_keys USING (keyed_step)
    LEFT ANY JOIN earlier_refusals USING (refusal_hash)
    WHERE time >= slice_start
),

-- Rate limits

-- From each second on, until when an agent knew that it had to wait. It knows a second after the response
-- at the latest. A rate limit that names no wait is taken to ask for five seconds.
waits AS
(
    SELECT
        cityHash64(service, agent_id, principal) AS caller,
        (intDiv(toUnixTimestamp64Micro(time) + toInt64(duration_us) + 999999, 1000000) + 1) * 1000000 AS known_us,
        max(max(toUnixTimestamp64Micro(time) + intDiv(wait_us * 9, 10))) OVER so_far AS told_until_us,
        max(maxIf(toUnixTimestamp64Micro(time) + 5000000, wait_us = 0 AND refusal = 'throttled')) OVER so_far
            AS guessed_until_us
    FROM requests
    PREWHERE refusal = 'throttled' OR ratelimit_remaining = '0'
    WHERE in_attempt_window AND NOT requests_only AND addMicroseconds(time, wait_us + 5000000) > slice_start
    GROUP BY caller, known_us
    WINDOW so_far AS (PARTITION BY caller ORDER BY known_us)
),

impatient_requests AS
(
    SELECT DISTINCT identity, true AS is_impatient, is_throttled
    FROM
    (
        SELECT
            identity,
            cityHash64(service, agent_id, principal) AS caller,
            toUnixTimestamp64Micro(time) AS time_us,
            time_us - toInt64(duration_us) AS sent_us, -- at the earliest: a log may stamp either end of a request
            refusal = 'throttled' AS is_throttled
        FROM requests
        WHERE in_slice AND NOT requests_only
    ) AS sent
    ASOF JOIN waits ON sent.caller = waits.caller AND sent.sent_us > waits.known_us
    WHERE time_us < told_until_us OR (is_throttled AND time_us < guessed_until_us)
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
        duplicate_writes AND makes_a_copy AS duplicate_creations,
        retries AND (is_poll OR follows_a_look) AS informed_retries,

        is_first_miss AS unknown_ids,
        ends_a_miss AS ids_found,
        is_stale_write AS stale_writes,
        is_hopeless AS repeated_refusals,
        is_impatient AS calls_while_limited,
        is_impatient AND is_throttled AS limited_again,
        has_waited AS waits_heeded,

        confirmed AND NOT is_foreign AND NOT is_spent AS tokens_consumed,
        confirmed AND (is_foreign OR (is_spent AND NOT retries)) AS tokens_misused,
        confirmed AND is_for_another AS tokens_misdirected,
        confirmed AND issued_to_nobody AS tokens_unverified,
        refused AND NOT interrupted AND NOT retries AS agent_failures,
        refused AND interrupted AND NOT retries AS first_interruptions
        {{- range judged}}{{if .Reason}},
        reason = '{{.Reason}}' AS {{.}}{{end}}{{end}}
    FROM retry_states
    LEFT ANY JOIN token_states USING (identity)
    FULL JOIN impatient_requests USING (identity)
)
