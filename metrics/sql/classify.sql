-- What each request of a slice counts as because of earlier requests. count.sql includes this for each
-- of its slices, and reads `judgements`. Planning takes longer than most slices do, so a step is left out
-- unless clues.sql has found something for it.
-- The counts that a request decides alone are predicates in the catalogue.
--
-- Most requests need no context, so the windows below see only the few near a failure or a token.
-- Of the requests before the slice they see only the last of each kind, so however long an agent has been
-- repeating itself, a query holds no more than its slice. Where a window finds nothing it gives zero, or a time
-- in 1970, which is outside every look-back.
WITH
    fromUnixTimestamp64Micro({cuts:Array(Int64)}[{{after .Number}}], 'UTC') AS slice_start,
    fromUnixTimestamp64Micro({cuts:Array(Int64)}[{{after (after .Number)}}], 'UTC') AS slice_end,
    toIntervalMillisecond({look_back:UInt64}) AS look_back,
    toIntervalMillisecond({attempt_window:UInt64}) AS attempt_window,
    toIntervalMillisecond({duplicate_window:UInt64}) AS duplicate_window,
    toIntervalMillisecond({token_lifetime:UInt64}) AS token_lifetime,
    {retry_gap:UInt64} * 1000 AS retry_gap_us,
    toDateTime64(0, 6, 'UTC') AS never,

    -- It may take in a few requests of a namesake in another service, which costs less than comparing pairs.
    time >= slice_start AND time < slice_end
        AND indexHint((service, agent_id) IN marked) AND agent_id IN (SELECT agent_id FROM marked) AS in_slice,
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

{{template "classify_retries.sql" .}}
{{template "classify_waits.sql" .}}
{{template "classify_tokens.sql" .}}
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
        is_throttled_again AS limited_again,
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
    {{- if .Tokens}}
    LEFT ANY JOIN token_states USING (identity)
    {{- end}}{{if .Waits}}
    FULL JOIN impatient_requests USING (identity)
    {{- end}}
)
