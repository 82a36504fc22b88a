package alerts

import (
	"context"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// The evaluator remembers how it last judged each agent that has a request in the long window.
// To judge a large fleet afresh takes seconds, so questions about one as it is now are answered from that.
const (
	// largeFleet is how many agents it takes.
	largeFleet = 500
	// mostBehind is how late the evaluator may be for its memory to serve.
	mostBehind = time.Minute
)

// A memory is never changed.
type memory struct {
	standing
	pinChanges int // of its scene
	// The counts are those of the long window at some time, which may be later than the flags.
	countedAt time.Time
	counts    metrics.PackedCounts
	hidden    metrics.Fields
}

// Vitals are an agent's three numbers over the long window.
type Vitals struct {
	metrics.AgentKey
	Phase                                     rules.Phase
	Status                                    Status
	DryRunShare, TokenConsumption, RetryShare *float64
}

// Vitals returns the agents that have a request in the long window, as last judged and in no order.
func (e *Evaluator) Vitals() (all []*Vitals) {
	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	for key, entry := range e.agenda.agents {
		if m := entry.memory; m != nil {
			a := m.agent(key, metrics.Numbers{Counts: m.counts.Unpack(), NotVisible: m.hidden})
			all = append(all, &Vitals{key, a.Phase, a.Status, a.DryRunShare, a.TokenConsumption, a.RetryShare})
		}
	}
	return all
}

// Follow lets the monitor list a large fleet from the memory of whichever evaluator is current.
// Call it before any query.
func (m *Monitor) Follow(current func() *Evaluator) { m.evaluator = current }

// recalling returns the evaluator whose memory serves a query, or nil.
func (m *Monitor) recalling(q AgentQuery) *Evaluator {
	if m.evaluator == nil || q.Phase != "" || !q.isPresent() {
		return nil
	}
	e := m.evaluator()
	if last := e.Last(); last == nil || q.Now.Sub(last.At) > mostBehind || e.otherFlags.Load() == nil {
		return nil
	}
	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	if len(e.agenda.agents) < largeFleet {
		return nil
	}
	return e
}

// A recollection is the memory of an agent, and whether its counts are still those of a range.
type recollection struct {
	metrics.AgentKey
	*memory
	isCurrent bool
}

// recall returns what it remembers of some agents as judged in a scene, and the other agents.
func (e *Evaluator) recall(
	agents []metrics.AgentKey, in *scene, q AgentQuery,
) (known []recollection, others []metrics.AgentKey) {
	e.changesMu.Lock()
	defer e.changesMu.Unlock()
	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	at := q.JudgedAt()
	for _, agent := range agents {
		entry := e.agenda.agents[agent]
		if entry == nil || entry.memory == nil || entry.memory.pinChanges != in.pinChanges {
			others = append(others, agent)
			continue
		}
		_, hasChanged := e.changes[agent]
		long := metrics.Window(at, time.Duration(entry.memory.policy.Windows.Long))
		isOfRange := long.From.Equal(q.From) && long.To.Equal(q.To) && entry.memory.countedAt.Before(q.To)
		known = append(known, recollection{agent, entry.memory, isOfRange && !hasChanged && !entry.isDue(q.Now)})
	}
	return known, others
}

// eachRecalled visits agents with their remembered flags, and with their counts over a range as they are now.
func (m *Monitor) eachRecalled(
	ctx context.Context, known []recollection, over metrics.Range,
	visit func(metrics.AgentKey, *standing, *metrics.Counts),
) error {
	for batch := range slices.Chunk(known, surveyBatch) {
		var changed []metrics.AgentKey
		for _, r := range batch {
			if !r.isCurrent {
				changed = append(changed, r.AgentKey)
			}
		}
		totals, err := m.reader.TotalsOf(ctx, changed, over)
		if err != nil {
			return err
		}
		for _, r := range batch {
			var counts metrics.Counts
			if r.isCurrent {
				counts = r.counts.Unpack()
			} else if total := totals[r.AgentKey]; total != nil {
				counts = *total
			}
			visit(r.AgentKey, &r.standing, &counts)
		}
	}
	return nil
}
