package store

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// AlterEachShard gives a table a command that rewrites its parts, such as DELETE WHERE.
func (db *DB) AlterEachShard(ctx context.Context, table, command string, args ...any) error {
	shards, err := db.Shards(ctx, table)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if err := checkRoom(ctx, shard, roomToChangeSchema); err != nil {
			return err
		}
		if err := shard.Exec(ctx, "ALTER TABLE "+table+" "+command, args...); err != nil {
			return err
		}
	}
	return nil
}

// DropBefore drops the days or months of tables that ended before cutoff.
//
// Retention is done this way, and not with a TTL, so that it follows the
// configuration without a change of schema, and `check` can do without it.
func (db *DB) DropBefore(ctx context.Context, cutoff time.Time, tables ...string) error {
	shards, err := db.Shards(ctx)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		var expired []struct {
			Table string `ch:"table"`
			ID    string `ch:"partition_id"` // 20261231 or 202612
		}
		if err := shard.Select(ctx, &expired, `
			SELECT DISTINCT table, partition_id FROM system.parts
			WHERE database = currentDatabase() AND table IN {tables:Array(String)} AND active
			  AND partition_id < left({day:String}, length(partition_id))`,
			clickhouse.Named("tables", tables), clickhouse.Named("day", cutoff.UTC().Format("20060102"))); err != nil {
			return fmt.Errorf("listing expired partitions: %w", err)
		}
		for _, p := range expired {
			if err := checkRoom(ctx, shard, roomToDrop); err != nil {
				return fmt.Errorf("dropping expired partitions: %w", err)
			}
			if err := shard.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DROP PARTITION ID '%s'", p.Table, p.ID)); err != nil {
				return fmt.Errorf("dropping %s of %s: %w", p.ID, p.Table, err)
			}
		}
	}
	return nil
}
