-- +goose NO TRANSACTION
-- +goose Up

-- New counts, and counts by operation and by principal, at every tier. `edition` says which catalogue a row was
-- counted by: the refresher counts older rows again for as long as their requests are kept. In a row that it
-- cannot, every destructive write stands as applied, and the other new counts are zero.
ALTER TABLE counts_1m
    ADD COLUMN IF NOT EXISTS edition UInt16 CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unknown_effects UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_dry_runs UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_applied UInt32 DEFAULT destructive_writes CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS guarded_applied UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_unverified UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS first_interruptions UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_unsafe_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS patient_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS waited_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.name Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.requests Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.guarded_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_retries Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.name Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.destructive_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.guarded_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.destructive_retries Array(UInt32) CODEC(ZSTD(1));

ALTER TABLE counts_10m
    ADD COLUMN IF NOT EXISTS edition UInt16 CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unknown_effects UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_dry_runs UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_applied UInt32 DEFAULT destructive_writes CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS guarded_applied UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_unverified UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS first_interruptions UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_unsafe_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS patient_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS waited_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.name Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.requests Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.guarded_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_retries Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.name Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.destructive_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.guarded_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.destructive_retries Array(UInt32) CODEC(ZSTD(1));

ALTER TABLE counts_1h
    ADD COLUMN IF NOT EXISTS edition UInt16 CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS unknown_effects UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_dry_runs UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_applied UInt32 DEFAULT destructive_writes CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS guarded_applied UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_unverified UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS destructive_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS first_interruptions UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS possible_unsafe_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS patient_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS waited_retries UInt32 CODEC(T64, ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.name Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.requests Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.guarded_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS operations.destructive_retries Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.name Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.writes Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.dry_runs Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.destructive_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.guarded_applied Array(UInt32) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS principals.destructive_retries Array(UInt32) CODEC(ZSTD(1));

-- Which requests were counted as what, for the counts that depend on earlier requests: each set of names,
-- joined with commas, with the identities of the requests that are in just those. Read them through the aliases,
-- since earlier rows hold one name and one identity at a time.
ALTER TABLE counts_1m
    ADD COLUMN IF NOT EXISTS judged.counts Array(LowCardinality(String)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS judged.identities Array(Array(UInt64)) CODEC(LZ4),
    ADD COLUMN IF NOT EXISTS judged_as Array(String) ALIAS arrayConcat(judged.counts, verdicts),
    ADD COLUMN IF NOT EXISTS judged_requests Array(Array(UInt64))
        ALIAS arrayConcat(judged.identities, arrayMap(identity -> [identity], verdict_identities));

ALTER TABLE lifetimes
    -- Like last_request, but a request that was stamped ahead of its arrival counts as of its arrival.
    ADD COLUMN IF NOT EXISTS last_heard SimpleAggregateFunction(max, DateTime64(6, 'UTC')) DEFAULT last_request,
    -- The first day on which the agent's log could hold each field.
    ADD COLUMN IF NOT EXISTS fields_held SimpleAggregateFunction(minMap, Map(String, Date));

-- Until now the counts named with_FIELD said that. Nothing writes them any more.
INSERT INTO lifetimes (service, agent_id, first_request, first_write, last_request, last_heard, fields_held)
SELECT service, agent_id, first_request, first_write, last_request, last_heard, held
FROM lifetimes
INNER JOIN
(
    SELECT
        service,
        agent_id,
        mapFilter((field, day) -> day > toDate(0), map(
            'token_issued', minIf(toDate(start), with_token_issued > 0),
            'confirmation_token', minIf(toDate(start), with_confirmation_token > 0),
            'idempotency_key', minIf(toDate(start), with_idempotency_key > 0),
            'body_hash', minIf(toDate(start), with_body_hash > 0)
        )) AS held
    FROM counts_1h
    GROUP BY service, agent_id
) AS seen USING (service, agent_id);

-- The refresher hands what it puts off to itself in marks of its own: an insert that it has yet to take in,
-- or just the minutes to count.
ALTER TABLE marks
    ADD COLUMN IF NOT EXISTS kind Enum8('insert' = 0, 'postponed_insert' = 1, 'postponed_count' = 2);

-- A mark's rows must meet in one part before the last of them expires, or an earlier one would count as waiting again.
ALTER TABLE marks MODIFY SETTING min_age_to_force_merge_seconds = 60;
