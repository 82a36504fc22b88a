package metrics

import (
	"cmp"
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

// The kinds of mark. The refresher writes the last two, for itself.
const (
	insertMark          = "insert"
	pressingInsertMark  = "pressing_insert" // for the agents of an insert that may be starting to do harm
	postponedInsertMark = "postponed_insert"
	postponedCountMark  = "postponed_count"
)

// A mark says whose requests an insert holds, or whose minutes remain to be counted, and from when to when.
type mark struct {
	ID       uuid.UUID `ch:"id"`
	Kind     string    `ch:"kind"`
	Removed  bool      `ch:"removed"` // requests were removed, so counts may fall
	Stage    string    `ch:"stage"`
	MarkedAt time.Time `ch:"marked_at"`
	AgeMS    int64     `ch:"age_ms"`
	Services []string  `ch:"services"`
	AgentIDs []string  `ch:"agent_ids"`
	Firsts   []uint32  `ch:"firsts"`
	Lasts    []uint32  `ch:"lasts"`
}

func (m *mark) age() time.Duration { return time.Duration(m.AgeMS) * time.Millisecond }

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

// addTo adds what the mark asks for. Inserts within a look-back of each other affect one run of minutes.
func (m *mark) addTo(w work, lookBack time.Duration) {
	for agent, minutes := range m.ranges() {
		if m.Kind == pressingInsertMark { // what led up to it may still wait for the live lane
			minutes.From = minutes.From.Add(-time.Minute)
		}
		if m.Removed {
			w[recountRemoved].add(agent, minutes, 0)
		}
		if m.Kind != postponedCountMark {
			w[takeIn].add(agent, minutes, lookBack)
		} else if !m.Removed {
			w[recount].add(agent, minutes, 0)
		}
	}
}

// eachMark streams a lane's marks that are not yet retired, since a long backlog is large.
func eachMark(ctx context.Context, db *store.DB, l lane, visit func(*mark)) error {
	if _, err := db.Shards(ctx, "marks"); err != nil {
		return err
	}
	args := []any{clickhouse.Named("kinds", l.kinds())}
	if err := store.Each(ctx, db, query("marks", nil), args, func(m *mark) error { visit(m); return nil }); err != nil {
		return fmt.Errorf("listing marks: %w", err)
	}
	return nil
}

// A handover is the end of some marks.
type handover struct {
	retired map[uuid.UUID]string // each with its last state
	oldest  time.Time            // when the first was made; the marks that carry on their work are as old
}

func (h *handover) add(m *mark) {
	if h.retired == nil {
		h.retired, h.oldest = map[uuid.UUID]string{}, m.MarkedAt
	}
	if m.MarkedAt.Before(h.oldest) {
		h.oldest = m.MarkedAt
	}
	if m.Stage == "written" {
		h.retired[m.ID] = "refreshed"
	} else if m.age() > abandonAfter {
		h.retired[m.ID] = "abandoned"
	}
}

// store retires the marks and writes new ones for what remains, all or nothing. It reports whether anything does.
func (h *handover) store(ctx context.Context, db *store.DB, remaining []work) (postponed bool, err error) {
	postponed = slices.ContainsFunc(remaining, func(w work) bool { return !w.empty() })
	if len(h.retired) == 0 && !postponed {
		return false, nil
	}
	now, err := db.Now(ctx) // a retired mark is kept for a while from its marked_at
	if err != nil {
		return false, err
	}
	const columns = "marks (id, state, marked_at, kind, removed, services, agent_ids, firsts, lasts)"
	return postponed, db.Insert(ctx, columns, func(batch store.Batch) error {
		var marks []mark
		for id, state := range h.retired {
			marks = append(marks, mark{ID: id, Stage: state, MarkedAt: now, Kind: insertMark})
		}
		for _, w := range remaining {
			marks = append(marks, marksFor(w, cmp.Or(h.oldest, now))...)
		}
		for _, m := range marks {
			if err := batch.Append(
				m.ID, m.Stage, m.MarkedAt, m.Kind, m.Removed, m.Services, m.AgentIDs, m.Firsts, m.Lasts); err != nil {
				return err
			}
		}
		return nil
	})
}

// marksFor returns a mark for each step that has work.
func marksFor(w work, markedAt time.Time) (marks []mark) {
	for s := range numSteps {
		m := mark{ID: uuid.New(), Stage: "written", MarkedAt: markedAt, Kind: postponedCountMark}
		if m.Removed = s == recountRemoved; s == takeIn {
			m.Kind = postponedInsertMark
		}
		for _, t := range w[s].tasks() {
			m.Services, m.AgentIDs = append(m.Services, t.Service), append(m.AgentIDs, t.AgentID)
			m.Firsts, m.Lasts = append(m.Firsts, uint32(t.From.Unix())), append(m.Lasts, uint32(t.To.Unix()-1))
		}
		if len(m.AgentIDs) > 0 {
			marks = append(marks, m)
		}
	}
	return marks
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
	err := eachMark(ctx, r.db, wholeLane, func(m *mark) {
		backlog.Inserts++
		backlog.Lag = max(backlog.Lag, m.age())
		for agent, minutes := range m.ranges() {
			if since, ok := backlog.Since[agent]; !ok || minutes.From.Before(since) {
				backlog.Since[agent] = minutes.From
			}
		}
	})
	if err == nil { // on another replica, a mark may be retired before its counts have arrived
		_, err = r.db.Shards(ctx, "counts_1m", "counts_10m", "counts_1h", "lifetimes")
	}
	return backlog, err
}
