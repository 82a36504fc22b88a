-- +goose NO TRANSACTION
-- +goose Up

-- What a request did, as ingest settles it; docs/record.md defines each. The defaults are for rows stored
-- before these columns, when a method and a status were all there was. They are worked out as such rows are
-- read, so nothing here changes more than a table's definition.
ALTER TABLE requests
    ADD COLUMN IF NOT EXISTS named_operation LowCardinality(String) CODEC(ZSTD(1)), -- empty for a method and a route
    ADD COLUMN IF NOT EXISTS stated_target String CODEC(ZSTD(1)), -- empty for the path; after a "?", added to it
    ADD COLUMN IF NOT EXISTS sent_agent_id String CODEC(ZSTD(1)), -- empty unless an alias gave agent_id
    ADD COLUMN IF NOT EXISTS body_bytes Nullable(UInt64) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS effect Enum8('read' = 1, 'write' = 2, 'destructive' = 3, 'unknown' = 4)
        DEFAULT multiIf(is_destructive, 'destructive', is_write, 'write', 'read') CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS outcome Enum8('succeeded' = 0, 'failed' = 1, 'uncertain' = 2)
        DEFAULT multiIf(
            status BETWEEN 100 AND 399, 'succeeded',
            status IN (0, 408, 499) OR status BETWEEN 500 AND 599, 'uncertain',
            'failed'
        ) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS guarded Bool,
    ADD COLUMN IF NOT EXISTS ahead_s UInt32, -- how many whole seconds after its arrival it was stamped
    ADD COLUMN IF NOT EXISTS requests_only Bool DEFAULT status IN (307, 308), -- in no count but `requests`
    ADD COLUMN IF NOT EXISTS safe_to_repeat Bool DEFAULT NOT is_write OR method NOT IN ('POST', 'PATCH') CODEC(ZSTD(1)),
    -- A read that shows whether a write to its target was applied.
    ADD COLUMN IF NOT EXISTS checks_target Bool DEFAULT method = 'GET' CODEC(ZSTD(1)),
    -- It has no body, so the attempts of its call are known to be alike without a body hash.
    ADD COLUMN IF NOT EXISTS known_unchanged Bool DEFAULT method NOT IN ('POST', 'PUT', 'PATCH') CODEC(ZSTD(1)),
    MODIFY COLUMN is_confirmation Bool DEFAULT confirmation_token != 0 AND NOT is_dry_run
        AND method NOT IN ('HEAD', 'OPTIONS') AND status NOT IN (301, 302, 307, 308),

    -- Which release and configuration read the line. A request that is sent again replaces any other reading.
    ADD COLUMN IF NOT EXISTS reading UInt32 CODEC(ZSTD(1)),
    -- For a line with no id: keyed hashes of it and of its log, by which a file that overlaps that log is known.
    ADD COLUMN IF NOT EXISTS line_hash UInt64,
    ADD COLUMN IF NOT EXISTS log_hash UInt64 CODEC(ZSTD(1)),

    -- The optional fields that the line could hold, even if it left them empty. The aliases below name the bits.
    ADD COLUMN IF NOT EXISTS logged UInt32 DEFAULT 7 + 8 * (token_issued != 0) + 16 * (confirmation_token != 0)
        + 32 * (idempotency_key != 0) + 64 * (body_hash != 0) + 256 * (retry_count != 0) + 512 * replayed
        + 1024 * (retry_after_ms != 0) + 2048 * (ratelimit_remaining != '') + 4096 * (error_code != '')
        + 8192 * (error_category != '') + 16384 * (principal != '') CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS logs_operation Bool ALIAS bitTest(logged, 0),
    ADD COLUMN IF NOT EXISTS logs_dry_run Bool ALIAS bitTest(logged, 1),
    ADD COLUMN IF NOT EXISTS logs_status Bool ALIAS bitTest(logged, 2),
    ADD COLUMN IF NOT EXISTS logs_token_issued Bool ALIAS bitTest(logged, 3),
    ADD COLUMN IF NOT EXISTS logs_confirmation_token Bool ALIAS bitTest(logged, 4),
    ADD COLUMN IF NOT EXISTS logs_idempotency_key Bool ALIAS bitTest(logged, 5),
    ADD COLUMN IF NOT EXISTS logs_body_hash Bool ALIAS bitTest(logged, 6),
    ADD COLUMN IF NOT EXISTS logs_body_bytes Bool ALIAS bitTest(logged, 7),
    ADD COLUMN IF NOT EXISTS logs_retry_count Bool ALIAS bitTest(logged, 8),
    ADD COLUMN IF NOT EXISTS logs_replayed Bool ALIAS bitTest(logged, 9),
    ADD COLUMN IF NOT EXISTS logs_retry_after Bool ALIAS bitTest(logged, 10),
    ADD COLUMN IF NOT EXISTS logs_ratelimit_remaining Bool ALIAS bitTest(logged, 11),
    ADD COLUMN IF NOT EXISTS logs_error_code Bool ALIAS bitTest(logged, 12),
    ADD COLUMN IF NOT EXISTS logs_error_category Bool ALIAS bitTest(logged, 13),
    ADD COLUMN IF NOT EXISTS logs_principal Bool ALIAS bitTest(logged, 14),

    MODIFY COLUMN operation String ALIAS if(named_operation != '', named_operation, concat(method, ' ', route)),
    ADD COLUMN IF NOT EXISTS target String ALIAS multiIf(
        stated_target = '', path, startsWith(stated_target, '?'), concat(path, stated_target), stated_target),
    MODIFY COLUMN succeeded Bool ALIAS outcome = 'succeeded',
    MODIFY COLUMN uncertain Bool ALIAS outcome = 'uncertain',
    MODIFY COLUMN is_real_write Bool ALIAS is_write AND NOT is_dry_run AND NOT requests_only,
    MODIFY COLUMN issues_token Bool ALIAS token_issued != 0 AND NOT replayed AND token_issued != confirmation_token
        AND NOT requests_only,

    -- What two requests are compared by. Equal in `call`, they are attempts of one call. Without a body hash,
    -- a body is told by its size and, unless it is a write that is safe to repeat, by its idempotency key.
    MODIFY COLUMN resource UInt64 ALIAS cityHash64(service, agent_id, target),
    MODIFY COLUMN step UInt64
        ALIAS cityHash64(resource, method, named_operation, query, is_dry_run, confirmation_token),
    ADD COLUMN IF NOT EXISTS call UInt64 ALIAS cityHash64(step, body_hash,
        if(body_hash = 0, ifNull(body_bytes + 1, 0), 0),
        if(body_hash = 0 AND NOT (safe_to_repeat AND (is_write OR known_unchanged)), idempotency_key, 0)),
    MODIFY COLUMN contents UInt64 ALIAS bitOr(
        bitShiftLeft(cityHash64(request_id, resource, method, status, duration_us, replayed,
            retry_count, retry_after_ms, error_code, error_category), 24),
        bitShiftRight(cityHash64(call, idempotency_key, token_issued), 40));

-- A mark for rows that were removed, after which a count may fall.
ALTER TABLE marks ADD COLUMN IF NOT EXISTS removed Bool;

-- The skipped lines that were real destructive writes and did not fail. They are counted by the minute,
-- so `hour` is the start of a minute in a row that has any.
ALTER TABLE unstored_lines ADD COLUMN IF NOT EXISTS skipped_destructive UInt64;
