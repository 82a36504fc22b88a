{{/* It takes a kind, and defines `unresolved`. */ -}}
-- The first attempts of the unresolved writes of one kind from `from` up to `to`.
-- A moment is four times a time in microseconds, plus its place among requests of that time.
WITH
    toUnixTimestamp64Micro({from:DateTime64(6, 'UTC')}) AS from_micros,
    toUnixTimestamp64Micro({to:DateTime64(6, 'UTC')}) AS to_micros,
    {attempt_window:Int64} * 1000 AS attempt_window,
    {unresolved_after:Int64} * 1000 AS time_allowed,
    9223372036854775807 AS never,

-- The failures that can decide it: of the same calls, or in the same traces.
failures AS
(
    WITH
{{template "terms.sql"}}
    SELECT
        service, agent_id, micros, identity, moment, contents, call, step, resource, trace, trace_step, in_doubt,
        -- What would settle it: see `settlers`.
        if(in_doubt, call, call + 1) AS by_call,
        if(in_doubt, resource, trace) AS by_other
    FROM requests
    PREWHERE NOT succeeded
    WHERE {{template "in_reach"}}
{{- if eq . "uncertain_outcome"}}
      AND in_doubt AND call IN (SELECT call FROM requests PREWHERE uncertain WHERE {{template "in_range"}} AND is_real_write)
{{- else}}
      AND (in_doubt OR stalls) AND trace IN ({{template "stalled_traces"}})
{{- end}}
),

-- A row for each way in which a request settles a failure.
settlers AS
(
    WITH
{{template "terms.sql"}}
    SELECT clue, moment AS settled_at
    FROM requests
{{- if eq . "uncertain_outcome"}}
    ARRAY JOIN [if(answers, call, 0), if(reads_back, resource, 0)] AS clue
    PREWHERE resource IN (SELECT resource FROM requests PREWHERE uncertain WHERE {{template "in_range"}} AND is_real_write)
{{- else}}
    ARRAY JOIN [
        if(answers, call, 0), if(reads_back, resource, 0), if(reads_back OR applies, call + 1, 0), if(applies, trace, 0)
    ] AS clue
    PREWHERE resource IN (SELECT resource FROM requests PREWHERE NOT succeeded WHERE {{template "in_range"}} AND stalls)
        OR trace IN ({{template "stalled_traces"}})
{{- end}}
    WHERE {{template "in_reach"}} AND clue != 0
),

fates AS
(
    SELECT
        failures.*,
        least(if(a.settled_at = 0, never, a.settled_at), if(b.settled_at = 0, never, b.settled_at)) AS settled,
        intDiv(settled, 4) - micros > time_allowed AND micros >= from_micros AND micros < to_micros AS stays_open
    FROM failures
    ASOF LEFT JOIN settlers AS a ON a.clue = by_call AND a.settled_at >= moment
    ASOF LEFT JOIN settlers AS b ON b.clue = by_other AND b.settled_at >= moment
),
{{if eq . "uncertain_outcome"}}
-- A failure repeats the one before it, unless that is long past or was settled between them.
unresolved AS
(
    SELECT *
    FROM fates
    WINDOW same_call AS (PARTITION BY call ORDER BY moment, contents, identity ROWS 1 PRECEDING)
    QUALIFY stays_open AND (micros - lagInFrame(micros) OVER same_call > attempt_window
        OR lagInFrame(settled) OVER same_call < moment)
)
{{- else}}
writes AS
(
    WITH
{{template "terms.sql"}}
    SELECT trace AS written_trace, moment AS written_at, call AS written_call
    FROM requests
    WHERE {{template "in_reach"}} AND applies AND trace IN ({{template "stalled_traces"}})
),

-- The failures that follow a write in their trace. The same write sent again and refused is not its own follow-up.
follow_ups AS
(
    SELECT
        *,
        anyLastIf(settled, in_doubt) OVER (
            PARTITION BY trace_step, written_at ORDER BY moment, NOT in_doubt, contents, identity ROWS UNBOUNDED PRECEDING
        ) > moment AND NOT in_doubt AS repeats_doubt,
        anyLastIf(micros, in_doubt) OVER (
            PARTITION BY trace_step, written_at ORDER BY moment DESC, NOT in_doubt DESC ROWS UNBOUNDED PRECEDING
        ) AS next_doubt
    FROM fates
    ASOF JOIN writes ON written_trace = trace AND written_at < moment
    WHERE micros - intDiv(written_at, 4) <= attempt_window AND call != written_call
),

-- A step that is tried again in time with an uncertain outcome is listed as that kind alone.
unresolved AS
(
    SELECT *
    FROM follow_ups
    WHERE NOT repeats_doubt
    WINDOW same_step AS (
        PARTITION BY trace_step, written_at ORDER BY moment, NOT in_doubt, contents, identity ROWS 1 PRECEDING
    )
    QUALIFY stays_open AND NOT in_doubt AND lagInFrame(settled) OVER same_step <= moment
        AND (next_doubt = 0 OR next_doubt - micros > time_allowed)
)
{{- end}}

{{- define "in_range"}}{{filter}}
            AND time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')}
{{- end}}
{{- define "in_reach"}}{{filter}}
      AND time >= {from:DateTime64(6, 'UTC')} - toIntervalMillisecond({attempt_window:UInt64})
      AND time < {to:DateTime64(6, 'UTC')} + toIntervalMillisecond({unresolved_after:UInt64})
{{- end}}
{{- define "stalled_traces" -}}
SELECT trace FROM requests PREWHERE NOT succeeded WHERE {{template "in_range"}} AND stalls
{{- end}}
