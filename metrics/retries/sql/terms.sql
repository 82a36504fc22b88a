{{/* The terms in which docs/retries.md defines an unresolved write. They follow WITH. */ -}}
    toUnixTimestamp64Micro(time) AS micros,
    if(trace_id = '', 0, cityHash64(service, agent_id, trace_id)) AS trace,
    -- Within a trace, the attempts of a step may differ in body, key or token.
    cityHash64(trace, resource, method, named_operation) AS trace_step,

    toBool(is_real_write AND uncertain) AS in_doubt,
    -- A rate limit says nothing of an earlier attempt.
    toBool(NOT uncertain AND status != 429 AND NOT requests_only) AS answers,
    toBool(checks_target AND succeeded AND NOT requests_only) AS reads_back,
    -- The first step of a confirmation changes nothing.
    toBool(is_real_write AND succeeded AND NOT issues_token) AS applies,
    -- It leaves a job unfinished. A read that was refused does not: a 404 after a DELETE is how a job checks its work.
    toBool(trace_id != '' AND NOT succeeded AND NOT in_doubt
        AND if(is_real_write, NOT issues_token, checks_target AND NOT answers AND NOT requests_only)) AS stalls
