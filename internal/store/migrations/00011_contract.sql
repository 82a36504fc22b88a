-- +goose NO TRANSACTION
-- +goose Up

ALTER TABLE requests
    -- The service's OpenAPI document lacks the operation, or an id in the path does not fit its schema.
    ADD COLUMN IF NOT EXISTS off_contract Bool,
    -- How the API turned the request down; docs/numbers.md defines each kind. Ingest leaves this and the next
    -- to their defaults, so that rows which were stored before them mean the same.
    ADD COLUMN IF NOT EXISTS refusal
        Enum8('none' = 0, 'throttled' = 1, 'not_found' = 2, 'conflict' = 3, 'for_good' = 4, 'other' = 5)
        DEFAULT multiIf(
            requests_only OR outcome = 'succeeded', 'none',
            status = 429 OR (status = 403 AND (retry_after_ms > 0 OR ratelimit_remaining = '0')), 'throttled',
            is_confirmation OR token_issued != 0, 'none',
            status IN (404, 405, 501) OR (off_contract AND status IN (400, 422)), 'not_found',
            outcome = 'uncertain', 'none',
            match(error_code, '(?i)not.?found|no.?such|unknown.?(tool|method|operation)'), 'not_found',
            is_dry_run OR retry_after_ms > 0
                OR match(error_code, '(?i)(^|[^a-z])pending|progress|not.?ready|busy|already.?exist'), 'none',
            is_write AND (status = 412 OR (status = 409 AND NOT is_destructive))
                AND (method IN ('PUT', 'PATCH', 'DELETE') OR stated_target != '' OR endsWith(route, '}')), 'conflict',
            error_category = 'permanent' OR (error_category = '' AND status IN (400, 403, 410, 412, 422)), 'for_good',
            'other'
        ) CODEC(ZSTD(1)),
    -- Equal for an agent's requests that miss the same thing, and for its unchanged writes that fail for good.
    -- It is zero for most, and so a day of it is quick to search.
    ADD COLUMN IF NOT EXISTS refusal_hash UInt64 DEFAULT multiIf(
        refusal = 'not_found',
            cityHash64(service, agent_id, path, stated_target, named_operation, is_write AND NOT is_dry_run),
        refusal = 'for_good' AND is_write AND (known_unchanged OR body_hash != 0 OR idempotency_key != 0),
            cityHash64(service, agent_id, path, stated_target, named_operation, method, query, body_hash,
                if(known_unchanged OR body_hash != 0, 0, idempotency_key)),
        0
    );

ALTER TABLE counts_1m
    ADD COLUMN IF NOT EXISTS brake_refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS tokens_misdirected UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unconfirmed_writes UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS informed_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS duplicate_creations UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unknown_ids UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS ids_found UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS creations UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS conflicts UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS stale_writes UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS repeated_refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS calls_while_limited UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS limited_again UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS waits_heeded UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS accepted_without_key UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS errors_without_code UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS limits_without_wait UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS responses_without_quota UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.tokens_issued Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.confirmations Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.unconfirmed_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.duplicate_creations Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.unknown_ids Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.stale_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.refusals Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.accepted_without_key Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.errors_without_code Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.limits_without_wait Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.responses_without_quota Array(UInt32) CODEC(ZSTD(1));

ALTER TABLE counts_10m
    ADD COLUMN IF NOT EXISTS brake_refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS tokens_misdirected UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unconfirmed_writes UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS informed_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS duplicate_creations UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unknown_ids UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS ids_found UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS creations UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS conflicts UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS stale_writes UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS repeated_refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS calls_while_limited UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS limited_again UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS waits_heeded UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS accepted_without_key UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS errors_without_code UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS limits_without_wait UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS responses_without_quota UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.tokens_issued Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.confirmations Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.unconfirmed_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.duplicate_creations Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.unknown_ids Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.stale_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.refusals Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.accepted_without_key Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.errors_without_code Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.limits_without_wait Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.responses_without_quota Array(UInt32) CODEC(ZSTD(1));

ALTER TABLE counts_1h
    ADD COLUMN IF NOT EXISTS brake_refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS tokens_misdirected UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unconfirmed_writes UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS informed_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS duplicate_creations UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unknown_ids UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS ids_found UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS creations UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS conflicts UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS stale_writes UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS repeated_refusals UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS calls_while_limited UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS limited_again UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS waits_heeded UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS accepted_without_key UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS errors_without_code UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS limits_without_wait UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS responses_without_quota UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.tokens_issued Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.confirmations Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.unconfirmed_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.duplicate_creations Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.unknown_ids Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.stale_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.refusals Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.accepted_without_key Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.errors_without_code Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.limits_without_wait Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.responses_without_quota Array(UInt32) CODEC(ZSTD(1));
