package ingest

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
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

// A likeness is what two readings of one request have in common even if their identities differ: the
// first release's depended on the configuration, and a mapping or a header may newly give a request id.
type likeness struct {
	service, requestID, sender, path string
	time                             int64
	status                           uint16
	duration                         uint64
}

// likenesses are tried in turn. Each returns what it compares, and whether it can tell for a new row.
var likenesses = []func(r *storedRow) (likeness, bool){
	func(r *storedRow) (likeness, bool) {
		return likeness{requestID: r.RequestID, path: r.Path, sender: r.Sender, status: r.Status}, r.RequestID != ""
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{requestID: r.RequestID, path: r.Path}, r.RequestID != ""
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{requestID: r.RequestID}, r.RequestID != "" && isMasked(r.Path)
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{sender: r.Sender, path: r.Path, status: r.Status, duration: r.Duration}, true
	},
	func(r *storedRow) (likeness, bool) {
		return likeness{sender: r.Sender, status: r.Status, duration: r.Duration}, isMasked(r.Path)
	},
}

// isMasked reports whether an earlier reading may have kept in clear what this text hides.
func isMasked(text string) bool { return strings.Contains(text, "{") }

// matchByLikeness picks, for each row that is not accounted for, at most one of the similar stored rows.
func matchByLikeness(b *batch, accounted map[uint64]bool, similar []storedRow) (matched []storedRow) {
	taken := map[uint64]bool{}
	for _, likenessOf := range likenesses {
		keyOf := func(r *storedRow) (likeness, bool) {
			key, tells := likenessOf(r)
			key.service, key.time = r.Service, r.Time
			return key, tells
		}
		alike := map[likeness][]*storedRow{}
		for i := range similar {
			if stored := &similar[i]; !taken[stored.Identity] {
				key, _ := keyOf(stored)
				alike[key] = append(alike[key], stored)
			}
		}
		for i := 0; i < len(b.Rows) && len(alike) > 0; i++ {
			r := b.asStored(i)
			key, tells := keyOf(&r)
			if !tells || accounted[r.Identity] {
				continue
			}
			candidates := alike[key]
			if at := slices.IndexFunc(candidates, r.mayBe); at >= 0 {
				matched = append(matched, *candidates[at])
				accounted[r.Identity], taken[candidates[at].Identity] = true, true
				candidates[at] = candidates[0]
				alike[key] = candidates[1:]
			}
		}
	}
	return matched
}

// mayBe reports whether nothing shows that a stored row is another request.
func (r *storedRow) mayBe(stored *storedRow) bool {
	idsDiffer := r.RequestID != "" && stored.RequestID != "" && r.RequestID != stored.RequestID && !isMasked(r.RequestID)
	return !idsDiffer && (!r.Placed || !stored.Placed) // no configuration changes a place
}

// identitiesPerDelete keeps a statement under ClickHouse's limit of 256 KiB.
const identitiesPerDelete = 10_000

// remove deletes superseded rows, and returns once no query sees them.
func remove(ctx context.Context, db *store.DB, superseded []storedRow, reading uint32) error {
	byDay := map[string][]uint64{}
	for _, r := range superseded {
		day := time.UnixMicro(r.Time).UTC().Format("20060102")
		byDay[day] = append(byDay[day], r.Identity)
	}
	shards, err := db.Shards(ctx, "requests")
	if err != nil {
		return err
	}
	for day, identities := range byDay {
		for some := range slices.Chunk(identities, identitiesPerDelete) {
			statement := fmt.Sprintf("DELETE FROM requests IN PARTITION ID '%s' "+
				"WHERE reading != {reading:UInt32} AND identity IN {identities:Array(UInt64)}", day)
			for _, shard := range shards {
				if err := shard.Exec(ctx, statement,
					clickhouse.Named("reading", reading), clickhouse.Named("identities", some)); err != nil {
					return fmt.Errorf("removing earlier readings of a log: %w", err)
				}
			}
		}
	}
	return nil
}
