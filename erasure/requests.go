package erasure

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/internal/store"
)

// spans are the times of some requests of each of some agents, as a mark holds them.
type spans struct {
	services, agentIDs []string
	firsts, lasts      []uint32
}

func (e Eraser) spansOf(ctx context.Context, s Subject, condition string) (m spans, err error) {
	if err := e.DB.QueryRow(ctx, `
		SELECT groupArray(service), groupArray(agent_id), groupArray(first), groupArray(last) FROM (
			SELECT service, agent_id, toUInt32(min(time)) AS first, toUInt32(max(time)) AS last
			FROM requests WHERE `+condition+` GROUP BY service, agent_id, toDate(time))`,
		s.args()...).Scan(&m.services, &m.agentIDs, &m.firsts, &m.lasts); err != nil {
		return m, fmt.Errorf("finding whose counts change: %w", err)
	}
	return m, nil
}

// mark has the refresher count the spans again.
func (e Eraser) mark(ctx context.Context, m spans, removed bool) error {
	if len(m.agentIDs) == 0 {
		return nil
	}
	const into = "marks (id, state, services, agent_ids, firsts, lasts, removed)"
	return e.DB.Insert(ctx, into, func(b store.Batch) error {
		return b.Append(uuid.New(), "written", m.services, m.agentIDs, m.firsts, m.lasts, removed)
	})
}

// agentColumns are what says whose counts a request is in.
var agentColumns = []string{"service", "agent_id"}

// removeRequests marks the agents that lose only some, as when one principal of several goes.
// It does so before as well as after, since a crash in between would leave no trace of them.
func (e Eraser) removeRequests(ctx context.Context, s Subject, requests table) error {
	thinned, err := e.spansOf(ctx, s, requests.rowsOf(s)+" AND NOT ("+s.rowsIn(agentColumns)+")")
	if err != nil {
		return err
	}
	if err := e.mark(ctx, thinned, true); err != nil {
		return err
	}
	// The first reading of a log that was sent again is only hidden, and no condition would find it.
	for _, command := range []string{"APPLY DELETED MASK", "DELETE WHERE " + requests.rowsOf(s)} {
		if err := e.alter(ctx, s, requests.Name, command); err != nil {
			return err
		}
	}
	return e.mark(ctx, thinned, true)
}

func (e Eraser) markAgain(ctx context.Context, s Subject, requests table) error {
	arrived, err := e.spansOf(ctx, s, requests.rowsOf(s))
	if err != nil {
		return err
	}
	return e.mark(ctx, arrived, false)
}

// forgetMarks removes the earlier versions of retired marks, which a merge would do some time.
func (e Eraser) forgetMarks(ctx context.Context, s Subject) error {
	return e.alter(ctx, s, "marks", `DELETE WHERE id IN (SELECT id FROM marks WHERE state IN ('abandoned', 'refreshed'))
		AND arrayExists((service, agent_id) -> `+s.rowsIn(agentColumns)+`, services, agent_ids)`)
}
