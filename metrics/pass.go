package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
)

// A pass does what some marks ask for, and then replaces them with marks for what it has left.
type pass struct {
	*Refresher
	lane   lane
	config Config
	began  time.Time

	shards []store.Node

	todo work
	// left is what it had no time for, and failed what it could not do.
	left, failed work
	rows         uint64 // that it has counted
	setbacks     int    // queries that have failed
	firstFailure error
	handedOver   bool
	restating    bool // its requests have all been counted before
}

func (r *Refresher) newPass(l lane) *pass {
	return &pass{
		Refresher: r, lane: l, config: *r.config.Load(), began: time.Now(),
		todo: newWork(), left: newWork(), failed: newWork(),
	}
}

// followMarks is a whole pass. Marks are listed before any request is read, so none is retired whose rows were missed.
func (p *pass) followMarks(ctx context.Context) error {
	if !p.lane.quick() {
		p.postponed.Clear()
	}
	var ended handover
	err := p.withoutDamage(ctx, func() error {
		ended = handover{}
		return eachMark(ctx, p.db, p.lane, func(m *mark) {
			m.addTo(p.todo, time.Duration(p.config.LookBack))
			ended.add(m)
		})
	})
	if err != nil {
		return err
	}
	if p.lane == backgroundLane {
		p.failures.holdBack(p.todo, p.failed)
	}
	if p.todo.empty() && (len(ended.retired) == 0 || !p.failed.empty()) {
		return nil // the marks say all that new ones would
	}
	retried := p.failures.among(p.todo)
	if err := p.carryOut(ctx); err != nil {
		return err
	}
	if !p.lane.quick() {
		p.failures.keepOnly(retried, p.left, p.failed)
	}
	return p.handOver(ctx, ended, p.left, p.failed)
}

// handOver retires marks and leaves new ones, in one insert.
func (p *pass) handOver(ctx context.Context, ended handover, remaining ...work) error {
	p.failures.report(p.board)
	if !p.retiring.TryRLock() {
		return nil
	}
	defer p.retiring.RUnlock()
	postponed, err := ended.store(ctx, p.db, remaining)
	if err != nil {
		return err
	}
	if p.handedOver = true; postponed && p.lane != backgroundLane {
		p.postponed.Ring()
	}
	if p.setbacks >= setbacksPerPass {
		return fmt.Errorf("%d queries failed, the first with: %w", p.setbacks, p.firstFailure)
	}
	return nil
}

// carryOut takes the steps in turn. Ages come first, so that no agent is
// judged in the wrong phase while its history is being counted.
func (p *pass) carryOut(ctx context.Context) (err error) {
	if p.shards, err = p.db.Shards(ctx, "requests", "counts_1m", "counts_10m", "lifetimes"); err != nil {
		return err
	}
	stored, err := p.inventory(ctx)
	if err != nil {
		return err
	}
	for s := range numSteps {
		for _, c := range p.cohorts(s, stored.storming) {
			if s == takeIn {
				err = p.isolate(ctx, s, c, p.takeIn)
			} else {
				err = p.count(ctx, s, c)
			}
			if err != nil {
				p.storage.forget() // the engine may have started again, and found damage
				return err
			}
		}
	}
	return nil
}

// cohorts groups the tasks of a step. Those of an agent that has been failing come last, one by one.
// A quick lane leaves them, and those of the agents that have a storm in their look-back.
func (p *pass) cohorts(s step, storming map[AgentKey]bool) []cohort {
	suspect, sound := cohort(p.todo[s].tasks()).split(p.failures.has)
	if p.lane.quick() {
		slow, quick := sound.split(func(agent AgentKey) bool { return storming[agent] })
		p.left[s].addAll(append(suspect, slow...))
		return quick.byLateness()
	}
	cohorts := sound.byLateness()
	for _, t := range suspect {
		cohorts = append(cohorts, cohort{t})
	}
	return cohorts
}

// overdue reports whether the pass should leave the rest of a cohort, of which it has done some parts.
// The background lane does a part of each, so that a storm cannot starve a backfill.
func (p *pass) overdue(partsDone int) bool {
	took := time.Since(p.began)
	switch p.lane {
	case pressingLane, liveLane:
		return p.rows >= p.limits.sliceRows || (p.rows > 0 && took > p.limits.turn)
	case backgroundLane:
		// Even with nothing else waiting it stops now and then, so that a restart loses little.
		return partsDone > 0 && (took > 6*p.limits.turn || (took > p.limits.turn && len(p.postponed) > 0))
	default:
		return false
	}
}

// count replaces the counts of a cohort, newest first, in parts that each fit in memory.
func (p *pass) count(ctx context.Context, s step, c cohort) error {
	return p.isolate(ctx, s, c, func(marked context.Context, c cohort) error {
		size, err := p.measure(marked, c)
		if err != nil {
			return err
		}
		heavy, light := c.split(func(agent AgentKey) bool { return size.agents[agent] > p.limits.sliceRows/2 })
		if p.lane.quick() && len(heavy) > 0 {
			p.left[s].addAll(heavy)
			return p.count(ctx, s, light)
		}
		if p.lane.quick() && size.total() > p.limits.sliceRows { // even its newest minutes would look back over it all
			p.left[s].addAll(c)
			return nil
		}
		if s == recountRemoved {
			if err := p.vacate(marked, c); err != nil {
				return err
			}
		}
		span, crowded := c.span(), len(size.agents) > 1
		shortest := time.Minute
		if crowded {
			shortest = crowdedSlice
		}
		slices := size.slices(p.limits.sliceRows, shortest)
		for i, slice := range slices {
			switch {
			case p.overdue(i):
				p.left[s].addAll(c.within(Range{span.From, slice.To}))
				return nil
			case slice.rows > p.limits.sliceRows && len(slices) > 1:
				err = p.count(ctx, s, c.within(slice.Range))
			case slice.rows > p.limits.sliceRows && crowded:
				err = p.countByAgents(ctx, s, c.within(slice.Range), size)
			default: // it fits, or is one minute of one agent
				err = p.countPart(ctx, s, c.within(slice.Range), slice.rows, size)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// crowdedSlice is how long a run of many agents' minutes is kept together, and cut by agent. Every query
// looks back from its start, so a few agents' hours cost much less than everybody's minutes.
const crowdedSlice = 6 * time.Hour

// countByAgents takes a slice that has too many rows for one query, a few agents at a time.
func (p *pass) countByAgents(ctx context.Context, s step, c cohort, size size) (err error) {
	for i, pack := range size.packs(p.limits.sliceRows) {
		if p.overdue(i) {
			p.left[s].addAll(c)
			return nil
		}
		var part cohort
		if part, c = c.split(func(agent AgentKey) bool { return pack.agents[agent] }); pack.rows > p.limits.sliceRows {
			err = p.count(ctx, s, part)
		} else {
			err = p.countPart(ctx, s, part, pack.rows, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) countPart(ctx context.Context, s step, c cohort, rows uint64, size size) error {
	p.rows += rows
	return p.isolate(ctx, s, c, func(ctx context.Context, c cohort) error {
		if err := p.replace(ctx, s, c, rows); err != nil {
			return err
		}
		p.announce(c, size.urgent)
		return nil
	})
}

// announce calls the function of OnChange.
func (p *pass) announce(c cohort, urgent map[AgentKey]bool) {
	var changes []Change
	for _, t := range c {
		if last := len(changes) - 1; last < 0 || changes[last].AgentKey != t.AgentKey {
			changes = append(changes, Change{
				AgentKey: t.AgentKey, Since: t.From,
				Urgent: urgent[t.AgentKey], Pressing: p.lane == pressingLane, Restated: p.restating,
			})
		} else if t.From.Before(changes[last].Since) {
			changes[last].Since = t.From
		}
	}
	p.onChange(changes)
}
