package metrics

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/internal/store"
)

// An insert announces a mark, writes its rows, and then declares the mark
// written. The refresher retires only marks that it saw as written, so their
// rows were there for it to read. A mark that stays announced had a writer that
// failed or died, with or without storing the rows: it is refreshed on every
// pass until no insert can still be running, and then abandoned.
const abandonAfter = 2 * time.Minute

// A mark says whose requests an insert holds, and from when to when.
type mark struct {
	ID       uuid.UUID `ch:"id"`
	Stage    string    `ch:"stage"`
	AgeMS    int64     `ch:"age_ms"`
	Services []string  `ch:"services"`
	AgentIDs []string  `ch:"agent_ids"`
	Firsts   []uint32  `ch:"firsts"`
	Lasts    []uint32  `ch:"lasts"`
}

func (m *mark) age() time.Duration { return time.Duration(m.AgeMS) * time.Millisecond }

func (m *mark) written() bool { return m.Stage == "written" }

// startsBefore reports whether the mark holds a request from before t.
func (m *mark) startsBefore(t time.Time) bool {
	return slices.ContainsFunc(m.Firsts, func(first uint32) bool { return int64(first) < t.Unix() })
}

// ranges yields the minutes that hold each agent's requests.
func (m *mark) ranges() iter.Seq2[AgentKey, Range] {
	return func(yield func(AgentKey, Range) bool) {
		for i := range m.AgentIDs {
			seconds := Range{From: time.Unix(int64(m.Firsts[i]), 0), To: time.Unix(int64(m.Lasts[i])+1, 0)}
			if !yield(AgentKey{m.Services[i], m.AgentIDs[i]}, seconds.Widen(time.Minute)) {
				return
			}
		}
	}
}

// eachMark streams the marks that are not yet retired and reach from, since a long backlog is large.
func eachMark(ctx context.Context, db *store.DB, from time.Time, visit func(*mark)) error {
	if _, err := db.Shards(ctx, "marks"); err != nil {
		return err
	}
	if err := store.Each(ctx, db, query("marks", nil), []any{clickhouse.Named("since", from.Unix())}, func(m *mark) error { visit(m); return nil }); err != nil {
		return fmt.Errorf("listing marks: %w", err)
	}
	return nil
}

// A retirement ends a mark whose ranges have been refreshed.
type retirement struct {
	id    uuid.UUID
	state string
}

func (m *mark) retirement() (retirement, bool) {
	if m.written() {
		return retirement{m.ID, "refreshed"}, true
	}
	return retirement{m.ID, "abandoned"}, m.age() > abandonAfter
}

func retire(ctx context.Context, db *store.DB, retirements []retirement) error {
	if len(retirements) == 0 {
		return nil
	}
	return db.Insert(ctx, "marks (id, state)", func(batch store.Batch) error {
		for _, r := range retirements {
			if err := batch.Append(r.id, r.state); err != nil {
				return err
			}
		}
		return nil
	})
}

// Backlog is what has been stored but not yet counted.
type Backlog struct {
	Inserts int
	// Lag is how long the oldest of those inserts has waited.
	Lag time.Duration
	// Since holds, for each agent with uncounted requests, the minute of the
	// earliest. Its counts are complete before that minute.
	Since map[AgentKey]time.Time
}

// Backlog returns what the refresher has yet to do. Ask before reading the
// counts that it is to vouch for.
func (r *Reader) Backlog(ctx context.Context) (Backlog, error) {
	backlog := Backlog{Since: map[AgentKey]time.Time{}}
	err := eachMark(ctx, r.db, time.Time{}, func(m *mark) {
		backlog.Inserts++
		backlog.Lag = max(backlog.Lag, m.age())
		for agent, minutes := range m.ranges() {
			if since, ok := backlog.Since[agent]; !ok || minutes.From.Before(since) {
				backlog.Since[agent] = minutes.From
			}
		}
	})
	return backlog, err
}
