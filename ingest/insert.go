package ingest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/internal/store"
)

const (
	// insertTimeout must stay well under the two minutes after which the refresher abandons a mark.
	insertTimeout = 20 * time.Second
	// blockRows keeps the driver's buffers small and reused. The server joins the blocks into one part.
	blockRows = 4096
)

// insert stores batches as one insert. Their marks go first, so that rows are
// never on disk without one; the caller then declares them written.
func insert(ctx context.Context, db *store.DB, batches []*batch) ([]*mark, error) {
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	marks := newMarks(batches)
	if len(marks) > 0 {
		if err := insertMarks(ctx, db, "announced", marks...); err != nil {
			return nil, err
		}
		if err := insertRows(ctx, db, batches); err != nil {
			return nil, err
		}
	}
	return marks, insertUnstored(ctx, db, batches)
}

// A mark tells the refresher whose requests an insert holds, and from when to when.
type mark struct {
	id                 uuid.UUID
	kind               string
	services, agentIDs []string
	firsts, lasts      []uint32
	removed            bool // the requests were taken away

	places map[[2]string]int // of each agent in the lists
}

func newMark(kind string) *mark {
	return &mark{id: uuid.Must(uuid.NewV7()), kind: kind, places: map[[2]string]int{}}
}

// cover takes in some seconds of an agent. It copies the names.
func (m *mark) cover(agent [2]string, first, last uint32) {
	i, known := m.places[agent]
	if !known {
		agent, i = [2]string{strings.Clone(agent[0]), strings.Clone(agent[1])}, len(m.places)
		m.places[agent] = i
		m.services, m.agentIDs = append(m.services, agent[0]), append(m.agentIDs, agent[1])
		m.firsts, m.lasts = append(m.firsts, first), append(m.lasts, last)
	}
	m.firsts[i], m.lasts[i] = min(m.firsts[i], first), max(m.lasts[i], last)
}

// newMarks returns a mark for the pressing agents of some batches and one for the others, if there are any.
func newMarks(batches []*batch) []*mark {
	pressing, others := newMark("pressing_insert"), newMark("insert")
	for _, b := range batches {
		for _, span := range b.Agents {
			if span.Pressing {
				pressing.cover(b.agentOf(span.Row), span.First, span.Last)
			}
		}
	}
	for _, b := range batches {
		for _, span := range b.Agents {
			m, agent := others, b.agentOf(span.Row)
			if _, isPressing := pressing.places[agent]; isPressing {
				m = pressing
			}
			m.cover(agent, span.First, span.Last)
		}
	}
	return slices.DeleteFunc([]*mark{pressing, others}, func(m *mark) bool { return len(m.places) == 0 })
}

// removalMark returns the mark for rows that are to be removed.
func removalMark(rows []storedRow) *mark {
	m := newMark("insert")
	m.removed = true
	for _, r := range rows {
		second := uint32(time.UnixMicro(r.Time).Unix())
		m.cover([2]string{r.Service, r.AgentID}, second, second)
	}
	return m
}

func insertMarks(ctx context.Context, db *store.DB, state string, marks ...*mark) error {
	const table = "marks (id, state, kind, services, agent_ids, firsts, lasts, removed)"
	return db.Insert(ctx, table, func(into store.Batch) error {
		for _, m := range marks {
			err := into.Append(m.id, state, m.kind, m.services, m.agentIDs, m.firsts, m.lasts, m.removed)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// insertRows makes one insert, unless the spool held batches of several releases.
func insertRows(ctx context.Context, db *store.DB, batches []*batch) error {
	byColumns := map[int][]*batch{}
	for _, b := range batches {
		if len(b.Rows) > 0 {
			byColumns[b.Columns] = append(byColumns[b.Columns], b)
		}
	}
	for columns, batches := range byColumns {
		if err := insertColumns(ctx, db, requestColumns[:columns], batches); err != nil {
			return err
		}
	}
	return nil
}

func insertColumns(ctx context.Context, db *store.DB, columns []column, batches []*batch) error {
	names, readers := make([]string, len(columns)), make([]columnReader, len(columns))
	for i, c := range columns {
		names[i], readers[i] = c.name, c.newReader()
	}
	return db.Insert(ctx, "requests ("+strings.Join(names, ", ")+")", func(into store.Batch) error {
		for _, b := range batches {
			for from := 0; from < len(b.Rows); from += blockRows {
				to := min(from+blockRows, len(b.Rows))
				var err error
				if into.Rows()+to-from > blockRows {
					err = into.Flush()
				}
				for i, read := range readers {
					err = errors.Join(err, into.Column(i).Append(read(b, from, to)))
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func insertUnstored(ctx context.Context, db *store.DB, batches []*batch) error {
	var all []unstored
	for _, b := range batches {
		all = append(all, b.Unstored...)
	}
	if len(all) == 0 {
		return nil
	}
	const table = "unstored_lines (hour, service, post, skipped, skipped_writes, skipped_destructive, rejected)"
	return db.Insert(ctx, table, func(into store.Batch) error {
		for _, u := range all {
			err := into.Append(u.Hour, u.Service, u.Post, u.Skipped, u.SkippedWrites, u.SkippedDestructive, u.Rejected)
			if err != nil {
				return err
			}
		}
		return nil
	})
}
