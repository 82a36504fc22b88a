-- Part of classify.sql: `retry_states`, what earlier attempts say of a request.
{{- if .Bodies}}

repeated_bodies AS
(
    SELECT body_hash
    FROM requests
    PREWHERE body_hash IN (SELECT body_hash FROM requests WHERE in_slice AND body_hash != 0)
    WHERE in_attempt_window AND time >= slice_start - duplicate_window
    GROUP BY body_hash
    HAVING count() > 1
),
{{- end}}

-- Three kinds of clue to the requests that matter: the calls of the slice that failed, were declared a retry or may be
-- a duplicate; the resources whose reads could settle an uncertain write or a conflict; and, as `resource + 1`,
-- the targets of the slice that were missing or in conflict.
(
    SELECT (
        groupUniqArrayArrayState([clue, unsettled_resource, clashing_parent]),
        groupUniqArrayArrayState([clue_resource, clashing_parent]))
    FROM
    (
        SELECT
            clue,
            any(resource) AS clue_resource,
            anyIf(resource, clashed OR (uncertain AND NOT safe_to_repeat)) AS unsettled_resource,
            max(if(clashed, parent, 0)) AS clashing_parent
        FROM requests
        ARRAY JOIN [call, if(clashed OR refusal = 'not_found', resource + 1, 0)] AS clue
        PREWHERE in_attempt_window AND (NOT succeeded OR retry_count > 0
            {{- if .Bodies}} OR (time >= slice_start - duplicate_window AND body_hash IN repeated_bodies){{end}})
        WHERE clue IN (SELECT arrayJoin([call, resource + 1]) FROM requests WHERE in_slice)
        GROUP BY clue
        HAVING count() > 1 OR countIf(NOT succeeded OR retry_count > 0) > 0
    )
) AS found_clues,
watched AS {{template "gathered" "found_clues.1"}},
-- Every request that fits a clue is on one of these, which is much cheaper to test for.
watched_resources AS {{template "gathered" "found_clues.2"}},
{{- if .Keys}}

-- The keys of the slice that have been used more than once, and when the first of them was first used.
(
    SELECT (groupArrayState(idempotency_key), min(first_used))
    FROM
    (
        SELECT idempotency_key, min(time) AS first_used
        FROM requests
        PREWHERE idempotency_key IN (SELECT idempotency_key FROM requests WHERE in_slice AND idempotency_key != 0)
        WHERE in_look_back
        GROUP BY idempotency_key
        HAVING count() > 1
    )
) AS repeats,
repeated_keys AS {{template "gathered" "repeats.1"}},

-- When each repeated key was last used before the slice, in the steps in which the slice uses it.
earlier_keys AS
(
    SELECT cityHash64(step, idempotency_key) AS keyed_step, max(time) AS key_used_before
    FROM requests
    PREWHERE idempotency_key IN repeated_keys
    WHERE in_look_back AND time >= repeats.2 AND time < slice_start AND NOT requests_only AND keyed_step IN
    (
        SELECT cityHash64(step, idempotency_key) FROM requests PREWHERE idempotency_key IN repeated_keys WHERE in_slice
    )
    GROUP BY keyed_step
),
{{- else}}
never AS key_used_before,
{{- end}}

-- Of the requests before the slice, the last of each sort that fits each clue.
last_attempts AS
(
    SELECT argMax(identity, (moment, contents, identity))
    FROM requests
    ARRAY JOIN clues AS clue
    PREWHERE in_attempt_window AND time < slice_start AND resource IN watched_resources
    WHERE NOT requests_only AND clue IN watched
    GROUP BY clue, if(clue = call, 0, is_real_write + 2 * checks_target + 4 * succeeded + 8 * (refusal = 'not_found'))
),
{{- if .Refusals}}

-- When each of the slice's unknown ids and hopeless writes was last refused before it.
earlier_refusals AS
(
    SELECT refusal_hash, max(time) AS refused_before
    FROM requests
    PREWHERE refusal_hash IN (SELECT refusal_hash FROM requests WHERE in_slice AND refusal_hash != 0)
    WHERE in_look_back AND time < slice_start
    GROUP BY refusal_hash
),
{{- else}}
never AS refused_before,
{{- end}}

related_requests AS
(
    WITH is_confirmation OR replayed{{if .Keys}} OR idempotency_key IN repeated_keys{{end}} AS is_related_anyway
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
    PREWHERE in_attempt_window AND (time >= slice_start OR identity IN last_attempts)
        AND (resource IN watched_resources OR is_related_anyway)
    WHERE NOT requests_only AND (time < slice_start OR is_related_anyway OR arrayExists(clue -> clue IN watched, clues))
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
    {{- if .Keys}}
    LEFT ANY JOIN earlier_keys USING (keyed_step)
    {{- end}}{{if .Refusals}}
    LEFT ANY JOIN earlier_refusals USING (refusal_hash)
    {{- end}}
    WHERE time >= slice_start
),
