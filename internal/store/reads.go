package store

import (
	"context"
	"errors"
	"maps"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Work that only answers a reader yields to ingest, counting and evaluation.
var (
	urgentSettings = clickhouse.Settings{
		"priority": 1,
		// When a server runs out of memory it stops the query that is furthest over these, and never one with 0.
		"memory_overcommit_ratio_denominator": 0, "memory_overcommit_ratio_denominator_for_user": 0,
	}
	readSettings = clickhouse.Settings{
		"priority": 2,
		// A read pauses this long at a time. With the usual second, it would never end during a backfill.
		"low_priority_query_wait_time_ms":     2,
		"memory_overcommit_ratio_denominator": 1, "memory_overcommit_ratio_denominator_for_user": 1,
	}
)

// OpenForReads returns the same database for those who read it: over connections of
// their own, at a lower priority, and as the target's ReadUser if it has one.
func (db *DB) OpenForReads(ctx context.Context) (*DB, error) {
	target := db.target
	if target.ReadUser != "" {
		target.Options.Auth.Username = target.ReadUser
	}
	target.Options.Settings = maps.Clone(target.Options.Settings)
	maps.Copy(target.Options.Settings, readSettings)
	return connect(ctx, target)
}

// IsOutOfMemory reports whether ClickHouse stopped a query for the memory that it took.
func IsOutOfMemory(err error) bool {
	const memoryLimitExceeded = 241
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && exception.Code == memoryLimitExceeded
}
