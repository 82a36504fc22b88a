-- +goose NO TRANSACTION
-- +goose Up

-- The last heartbeat of each instance, by which they choose the one that evaluates.
CREATE TABLE IF NOT EXISTS instances
(
    id       String,
    seen_at  DateTime64(6, 'UTC') DEFAULT now64(6),
    role     String,
    spooling Bool -- it holds acknowledged requests that are not in the database
)
ENGINE = ReplacingMergeTree(seen_at)
ORDER BY id
TTL toDateTime(seen_at) + INTERVAL 1 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

DROP TABLE IF EXISTS evaluators;

-- Of instances that start together on a new database, only the first stores its key.
ALTER TABLE hash_key MODIFY SETTING non_replicated_deduplication_window = 1;
