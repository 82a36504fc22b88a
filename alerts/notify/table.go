package notify

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

// table is where a queue keeps its messages.
type table interface {
	// load returns the pending messages, oldest first, and the greatest position taken.
	load(context.Context) (pending []*message, position uint64, err error)
	// write stores new messages and next versions, all or none.
	write(context.Context, []*message) error
	history(context.Context, historyQuery) ([]lastQueued, error)
	dropBefore(context.Context, time.Time) error
}

var (
	//go:embed sql/pending.sql
	pendingSQL string
	//go:embed sql/history.sql
	historySQL string
)

// queryTimeout keeps a frozen ClickHouse from holding the queue's lock for long.
const queryTimeout = 20 * time.Second

// databaseTable is the outbox in ClickHouse.
type databaseTable struct{ db *store.DB }

func (t databaseTable) write(ctx context.Context, messages []*message) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return t.db.Insert(ctx, "outbox", func(batch store.Batch) error {
		for _, m := range messages {
			if err := batch.AppendStruct(m); err != nil {
				return err
			}
		}
		return nil
	})
}

// read sees every row that write has acknowledged, on replicated tables too.
func read[T any](ctx context.Context, db *store.DB, query string, args ...any) (rows []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	shards, err := db.Shards(ctx, "outbox")
	if err == nil {
		err = shards[0].Select(ctx, &rows, query, args...)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the outbox: %w", err)
	}
	return rows, nil
}

func (t databaseTable) load(ctx context.Context) (pending []*message, position uint64, err error) {
	type lastRow struct {
		Position uint64 `ch:"position"`
	}
	last, err := read[lastRow](ctx, t.db, "SELECT max(position) AS position FROM outbox")
	if err != nil {
		return nil, 0, err
	}
	rows, err := read[message](ctx, t.db, pendingSQL)
	for _, m := range rows {
		pending = append(pending, &m)
	}
	return pending, last[0].Position, err
}

func (t databaseTable) history(ctx context.Context, q historyQuery) ([]lastQueued, error) {
	return read[lastQueued](ctx, t.db, historySQL, clickhouse.Named("since", max(q.since.UnixMicro(), 0)),
		clickhouse.Named("alerts", q.alerts), clickhouse.Named("incidents", q.incidents),
		clickhouse.Named("withdrawn", q.withdrawn))
}

func (t databaseTable) dropBefore(ctx context.Context, before time.Time) error {
	return t.db.DropBefore(ctx, before, "outbox")
}
