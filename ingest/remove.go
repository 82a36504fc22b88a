package ingest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

const removeSQL = `
	DELETE FROM requests IN PARTITION ID '%s'
	WHERE time >= {first:DateTime64(6, 'UTC')} AND time <= {last:DateTime64(6, 'UTC')}
	  AND reading != {reading:UInt32} AND identity IN {identities:Array(UInt64)}`

// identitiesPerDelete keeps a statement under ClickHouse's limit of 256 KiB.
const identitiesPerDelete = 10_000

// remove deletes superseded rows, and returns once no query sees them.
func remove(ctx context.Context, db *store.DB, superseded []storedRow, reading uint32) error {
	shards, err := db.Shards(ctx, "requests")
	if err != nil {
		return err
	}
	slices.SortFunc(superseded, func(a, b storedRow) int { return cmp.Compare(a.Time, b.Time) })
	for len(superseded) > 0 {
		first := time.UnixMicro(superseded[0].Time).UTC()
		midnight := first.Truncate(24*time.Hour).AddDate(0, 0, 1).UnixMicro()
		var identities []uint64
		for _, r := range superseded[:min(len(superseded), identitiesPerDelete)] {
			if r.Time < midnight {
				identities = append(identities, r.Identity)
			}
		}
		last := superseded[len(identities)-1].Time
		superseded = superseded[len(identities):]
		for _, shard := range shards {
			if err := shard.Exec(ctx, fmt.Sprintf(removeSQL, first.Format("20060102")),
				clickhouse.Named("first", first), clickhouse.Named("last", time.UnixMicro(last)),
				clickhouse.Named("reading", reading), clickhouse.Named("identities", identities)); err != nil {
				return fmt.Errorf("removing earlier readings of a log: %w", err)
			}
		}
	}
	return nil
}
