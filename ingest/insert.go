package ingest

import (
	"context"
	"errors"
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

// insert stores batches as one insert. Their mark goes first, so that rows are
// never on disk without one; the caller then declares it written.
func insert(ctx context.Context, db *store.DB, batches []*batch) (*mark, error) {
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	m := newMark(batches)
	if m != nil {
		if err := insertMarks(ctx, db, "announced", m); err != nil {
			return nil, err
		}
		if err := insertRows(ctx, db, batches); err != nil {
			return nil, err
		}
	}
	return m, insertUnstored(ctx, db, batches)
}

// A mark tells the refresher whose requests an insert holds, and from when to when.
type mark struct {
	id                 uuid.UUID
	services, agentIDs []string
	firsts, lasts      []uint32
	removed            bool // the requests were taken away
}

// newMark returns nil if the batches have no rows. The mark outlives them.
func newMark(batches []*batch) *mark {
	m := &mark{id: uuid.Must(uuid.NewV7())}
	for _, b := range batches {
		for _, span := range b.Agents {
			m.services = append(m.services, strings.Clone(b.text(span.Row, textService)))
			m.agentIDs = append(m.agentIDs, strings.Clone(b.text(span.Row, textAgentID)))
			m.firsts, m.lasts = append(m.firsts, span.First), append(m.lasts, span.Last)
		}
	}
	if m.agentIDs == nil {
		return nil
	}
	return m
}

// removalMark returns the mark for rows that are to be removed.
func removalMark(rows []storedRow) *mark {
	m := &mark{id: uuid.Must(uuid.NewV7()), removed: true}
	places := map[[2]string]int{}
	for _, r := range rows {
		agent, second := [2]string{r.Service, r.AgentID}, uint32(time.UnixMicro(r.Time).Unix())
		i, known := places[agent]
		if !known {
			i, places[agent] = len(places), len(places)
			m.services, m.agentIDs = append(m.services, r.Service), append(m.agentIDs, r.AgentID)
			m.firsts, m.lasts = append(m.firsts, second), append(m.lasts, second)
		}
		m.firsts[i], m.lasts[i] = min(m.firsts[i], second), max(m.lasts[i], second)
	}
	return m
}

func insertMarks(ctx context.Context, db *store.DB, state string, marks ...*mark) error {
	const table = "marks (id, state, services, agent_ids, firsts, lasts, removed)"
	return db.Insert(ctx, table, func(into store.Batch) error {
		for _, m := range marks {
			if err := into.Append(m.id, state, m.services, m.agentIDs, m.firsts, m.lasts, m.removed); err != nil {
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
