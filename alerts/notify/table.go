package notify

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

var (
	//go:embed sql/pending.sql
	pendingSQL string
	//go:embed sql/history.sql
	historySQL string
)

// table is the outbox in ClickHouse.
type table struct{ db *store.DB }

func (t table) write(ctx context.Context, messages []*message) error {
	if len(messages) == 0 {
		return nil
	}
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
func read[T any](ctx context.Context, t table, query string, args ...any) (rows []T, err error) {
	shards, err := t.db.Shards(ctx, "outbox")
	if err == nil {
		err = shards[0].Select(ctx, &rows, query, args...)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the outbox: %w", err)
	}
	return rows, nil
}

func (t table) pending(ctx context.Context) (messages []*message, err error) {
	rows, err := read[message](ctx, t, pendingSQL)
	for _, m := range rows {
		messages = append(messages, &m)
	}
	return messages, err
}

type lastRow struct {
	Position uint64 `ch:"position"`
}

// lastPosition returns the greatest position taken, or 0.
func (t table) lastPosition(ctx context.Context) (uint64, error) {
	rows, err := read[lastRow](ctx, t, "SELECT max(position) AS position FROM outbox")
	if err != nil {
		return 0, err
	}
	return rows[0].Position, nil
}

// history returns, oldest first, what was told of the notifications' alerts and of those that share an incident with one that resolves.
func (t table) history(ctx context.Context, notifications []Notification) ([]lastQueued, error) {
	var alerts, incidents []string
	resolves := map[string]bool{}
	for _, n := range notifications {
		alerts = append(alerts, n.AlertID)
		resolves[n.AlertID] = resolves[n.AlertID] || n.Kind == Resolved
	}
	// Nothing is told of an alert before it fires. The extra day allows for a clock that was set back.
	since := slices.MinFunc(notifications, func(a, b Notification) int { return a.FiredAt.Compare(b.FiredAt) }).FiredAt.Add(-24 * time.Hour)
	query := func() ([]lastQueued, error) {
		return read[lastQueued](ctx, t, historySQL, clickhouse.Named("since", max(since.Unix(), 0)),
			clickhouse.Named("alerts", alerts), clickhouse.Named("incidents", incidents))
	}
	rows, err := query()
	for _, h := range rows {
		if h.Incident != "" && resolves[h.AlertID] {
			incidents = append(incidents, h.Incident)
		}
	}
	if incidents == nil {
		return rows, err
	}
	return query()
}
