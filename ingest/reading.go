package ingest

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/agentvitals/agentvitals/internal/store"
)

// A reading is what one release, under one configuration, makes of a log. Each row records its own,
// and a request that comes again under another reading takes the place of the stored one. That has
// to be removed, since it may lie under another agent or time, and since counts read every version.

//go:embed sql/other_readings.sql
var otherReadingsSQL string

// A horizon knows the last request that is stored under any reading but the present one.
// Live traffic is later than that, and so is stored with no query.
type horizon struct {
	mu      sync.Mutex
	reading uint32
	from    time.Time // nothing before it was looked at
	last    time.Time
	asked   time.Time
}

// horizonLife is how long it takes to notice another instance that writes under another reading.
const horizonLife = 10 * time.Minute

// reaches reports whether some of a batch's requests could be stored under another reading.
func (h *horizon) reaches(ctx context.Context, db *store.DB, b *batch) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	earliest, _ := b.period()
	if h.reading != b.Reading || earliest.Before(h.from) || time.Since(h.asked) > horizonLife {
		from := earliest.Truncate(time.Hour)
		if err := db.QueryRow(ctx,
			"SELECT max(time) FROM requests WHERE time >= {from:DateTime64(6, 'UTC')} AND reading != {reading:UInt32}",
			clickhouse.Named("from", from), clickhouse.Named("reading", b.Reading)).Scan(&h.last); err != nil {
			return false, fmt.Errorf("looking for requests that were read otherwise: %w", err)
		}
		h.reading, h.from, h.asked = b.Reading, from, time.Now()
	}
	return !earliest.After(h.last), nil
}

// note takes in that batches were stored.
func (h *horizon) note(batches []*batch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.ContainsFunc(batches, func(b *batch) bool { return b.Reading != h.reading }) {
		h.asked = time.Time{}
	}
}

// A storedRow is a request as some reading has it.
type storedRow struct {
	Service   string `ch:"service"`
	AgentID   string `ch:"agent_id"`
	Sender    string `ch:"sender"` // the agent id before any alias
	Time      int64  `ch:"microsecond"`
	Identity  uint64 `ch:"identity"`
	Reading   uint32 `ch:"reading"`
	RequestID string `ch:"request_id"`
	Path      string `ch:"path"`
	Status    uint16 `ch:"status"`
	Duration  uint64 `ch:"duration_us"`
	Placed    bool   `ch:"is_placed"` // its identity is its place in a log
}

// asStored returns a row of a batch in that form. It points into the batch.
func (b *batch) asStored(i int) storedRow {
	r, agentID := &b.Rows[i], b.text(i, textAgentID)
	return storedRow{
		Service: b.text(i, textService), AgentID: agentID, Sender: cmp.Or(b.text(i, textSentAgentID), agentID),
		Time: r.Time, Identity: r.Identity, Reading: b.Reading, RequestID: b.text(i, textRequestID),
		Path: b.text(i, textPath), Status: r.Status, Duration: r.Duration, Placed: r.Line != 0,
	}
}

// findSuperseded returns the stored rows that are other readings of a batch's requests.
func findSuperseded(ctx context.Context, db *store.DB, b *batch) ([]storedRow, error) {
	sent, err := ext.NewTable("sent", ext.Column("sent_at", "Int64"), ext.Column("sent_identity", "UInt64"),
		ext.Column("sent_id", "String"), ext.Column("sent_by", "String"))
	for i := 0; err == nil && i < len(b.Rows); i++ {
		r := b.asStored(i)
		err = sent.Append(r.Time, r.Identity, r.RequestID, r.Sender)
	}
	if err != nil {
		return nil, err
	}
	accounted := map[uint64]bool{}
	for i := range b.Rows {
		accounted[b.Rows[i].Identity] = false
	}
	var superseded, similar []storedRow
	ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(sent))
	args := append(b.scope(), clickhouse.Named("reading", b.Reading))
	if err := store.Each(ctx, db, otherReadingsSQL, args, func(stored *storedRow) error {
		if _, isSent := accounted[stored.Identity]; !isSent {
			similar = append(similar, *stored)
		} else if accounted[stored.Identity] = true; stored.Reading != b.Reading {
			superseded = append(superseded, *stored)
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("looking for earlier readings of a log: %w", err)
	}
	return append(superseded, matchByLikeness(b, accounted, similar)...), nil
}
