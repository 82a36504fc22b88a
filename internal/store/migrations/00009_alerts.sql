-- +goose NO TRANSACTION
-- +goose Up

ALTER TABLE alerts
    ADD COLUMN IF NOT EXISTS principal String, -- set in place of agent_id for an alert about all of a principal's ids
    -- The summary without its subject.
    ADD COLUMN IF NOT EXISTS text String
        DEFAULT substring(summary, length(service) + if(agent_id = '', 3, length(agent_id) + 7)) CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS confidence LowCardinality(String),
    ADD COLUMN IF NOT EXISTS window_end DateTime64(6, 'UTC') DEFAULT worst_at,
    ADD COLUMN IF NOT EXISTS warning_at Nullable(DateTime64(6, 'UTC')) DEFAULT fired_at,
    ADD COLUMN IF NOT EXISTS worsened_at DateTime64(6, 'UTC') DEFAULT ifNull(critical_at, fired_at),
    ADD COLUMN IF NOT EXISTS damage UInt64 DEFAULT if(rule = 'runaway_loop', toUInt64(excess), 0), -- at worsened_at
    ADD COLUMN IF NOT EXISTS was_silenced Bool; -- since its last notification

ALTER TABLE changes ADD COLUMN IF NOT EXISTS alert_id String;

-- Every row of counts with an earlier version has been judged.
ALTER TABLE evaluations ADD COLUMN IF NOT EXISTS judged_version DateTime64(6, 'UTC');

ALTER TABLE counts_1m ADD COLUMN IF NOT EXISTS principals.destructive_writes Array(UInt32) CODEC(ZSTD(1));

ALTER TABLE counts_10m ADD COLUMN IF NOT EXISTS principals.destructive_writes Array(UInt32) CODEC(ZSTD(1));

ALTER TABLE counts_1h ADD COLUMN IF NOT EXISTS principals.destructive_writes Array(UInt32) CODEC(ZSTD(1));

-- The minute in which each agent first applied each destructive operation. This outlives the counts.
CREATE TABLE IF NOT EXISTS first_applied
(
    service   LowCardinality(String),
    agent_id  String,
    operation String,
    at        SimpleAggregateFunction(min, DateTime('UTC'))
)
ENGINE = AggregatingMergeTree
ORDER BY (service, agent_id, operation)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- Unlike a sum, a minimum is the same however often a minute is counted again.
CREATE MATERIALIZED VIEW IF NOT EXISTS first_applied_feed TO first_applied AS
SELECT service, agent_id, operation, min(start) AS at
FROM counts_1m
ARRAY JOIN operations.name AS operation, operations.destructive_applied AS applied
WHERE applied > 0
GROUP BY service, agent_id, operation;
