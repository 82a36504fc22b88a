package alerts

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// A break in evaluating that is longer than catchUp is an outage, in which logs may
	// not have been taken either. After it, shippers get as long again to deliver them.
	catchUp = 5 * time.Minute
	// A break this long is not counted as time without a flag, even if nothing is known to have failed.
	longBreak = 30 * time.Minute
	// heartbeat is how often the time of the last evaluation is stored.
	heartbeat = time.Minute
	// evaluationTimeout keeps one stuck query from ending all evaluation.
	evaluationTimeout = 2 * time.Minute
)

// Evaluator turns flags into alerts, and alerts into notices. Exactly one may run on a database.
type Evaluator struct {
	monitor  *Monitor
	outbox   Outbox
	last     atomic.Pointer[Evaluation]
	failures atomic.Uint64

	mu        sync.Mutex // held for a whole evaluation
	ledger    *ledger    // nil until loaded
	standings *standings
	lastAt    time.Time // of the last evaluation that judged the agents, by this process or an earlier one
	storedAt  time.Time // the last that is in the database
	unbroken  bool      // whether the last attempt was by this process, and judged the agents
	resumedAt time.Time // when the last outage ended
}

// Evaluation is the outcome of one evaluation. It must not be changed.
type Evaluation struct {
	At   time.Time
	Took time.Duration
	// Agents are those with a request in the long window, worst first, with their counts over it.
	Agents []Agent
	// Open are the open alerts, in no order.
	Open []Alert
	// Backlog is what was stored but not yet counted.
	Backlog metrics.Backlog
}

// NewEvaluator returns an evaluator that does nothing until Evaluate. It follows the monitor's configuration.
func NewEvaluator(monitor *Monitor, outbox Outbox) *Evaluator {
	return &Evaluator{monitor: monitor, outbox: outbox}
}

// Last returns the last evaluation that succeeded, or nil.
func (e *Evaluator) Last() *Evaluation { return e.last.Load() }

// Failures returns how many evaluations have returned an error.
func (e *Evaluator) Failures() uint64 { return e.failures.Load() }

// Evaluate judges every agent as of now, stores what changed and hands the
// notices to the outbox. If the counts cannot be read, no alert changes.
func (e *Evaluator) Evaluate(ctx context.Context, now time.Time) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, evaluationTimeout)
	defer cancel()
	err := e.evaluate(ctx, now.UTC().Truncate(time.Microsecond))
	if err != nil {
		e.failures.Add(1)
	}
	if e.ledger != nil {
		e.outbox.SetOpen(e.ledger.announced())
	}
	return err
}

func (e *Evaluator) evaluate(ctx context.Context, now time.Time) error {
	began, config, m := time.Now(), e.monitor.config.Load(), e.monitor
	interrupted := !e.unbroken
	e.unbroken = false
	if err := e.load(ctx); err != nil {
		return err
	}
	if err := e.ledger.flush(ctx, m, e.outbox); err != nil {
		return err
	}
	backlog, err := m.reader.Backlog(ctx)
	if err != nil {
		return err
	}
	s, err := m.survey(ctx, config, AgentQuery{Range: metrics.Window(now, time.Duration(config.Windows.Long)), At: now}, backlog)
	if err != nil {
		return err
	}
	if err := m.readBusy(ctx, e.pausedServices(s, now)); err != nil {
		return err
	}
	silences, err := m.ActiveSilences(ctx, now)
	if err != nil {
		return err
	}

	// Everything is read, so from here on the state may change.
	e.noteBreak(now, interrupted)
	round := newRound(e.ledger, silences, time.Duration(config.RepeatEvery), now)
	result := &Evaluation{At: now, Backlog: backlog, Agents: e.judgeAgents(round, s)}
	e.judgeServices(round, s, backlog, now)

	// Notices go out even if their evidence cannot be read.
	noEvidence := m.attachEvidence(ctx, round.evidence, now)
	if err := errors.Join(noEvidence, e.ledger.flush(ctx, m, e.outbox), e.standings.save(ctx, m), e.storeHeartbeat(ctx, now)); err != nil {
		return err
	}
	for _, entry := range e.ledger.open {
		result.Open = append(result.Open, entry.Alert)
	}
	result.Took = time.Since(began)
	e.last.Store(result)
	return nil
}

// judgeAgents advances each agent's alerts and standing, and returns those with a request in the range, worst first.
func (e *Evaluator) judgeAgents(round *round, s *survey) []Agent {
	active := make([]Agent, 0, len(s.inRange.agents))
	for i := range s.observations {
		o := &s.observations[i]
		for r := range rules {
			round.advance(&rules[r], o)
		}
		agent := s.agent(o)
		e.standings.update(&agent, o.at)
		if agent.Counts[metrics.Requests] > 0 {
			active = append(active, agent)
		}
	}
	sortWorstFirst(active)
	return active
}

func (e *Evaluator) judgeServices(round *round, s *survey, backlog metrics.Backlog, now time.Time) {
	uncounted := map[string]bool{}
	for agent := range backlog.Since {
		uncounted[agent.Service] = true
	}
	for name, service := range s.services {
		service.inDoubt = uncounted[name] || now.Sub(e.resumedAt) < catchUp
		round.advance(&ingestSilent, service.observe(name, now))
	}
}

// load takes up where the last evaluator on this database left off.
func (e *Evaluator) load(ctx context.Context) (err error) {
	if e.ledger != nil {
		return nil
	}
	if e.lastAt, err = e.monitor.LastEvaluated(ctx); err != nil {
		return err
	}
	if e.standings, err = e.monitor.loadStandings(ctx); err != nil {
		return err
	}
	ledger, err := e.monitor.loadLedger(ctx)
	if err == nil {
		e.ledger = ledger
	}
	return err
}

// pausedServices returns the services for which it must be asked whether they were busy.
// One that is already known to have gone silent is taken to have been.
func (e *Evaluator) pausedServices(s *survey, now time.Time) map[string]*serviceState {
	paused := map[string]*serviceState{}
	for name, service := range s.services {
		service.busy = e.ledger.open[alertKey{metrics.AgentKey{Service: name}, IngestSilent}] != nil
		if !service.busy && service.paused(now) {
			paused[name] = service
		}
	}
	return paused
}

// noteBreak makes the wait for each resolution start again after a time in which nobody was looking.
func (e *Evaluator) noteBreak(now time.Time, interrupted bool) {
	pause := now.Sub(e.lastAt)
	outage := interrupted && !e.lastAt.IsZero() && pause > catchUp
	e.lastAt, e.unbroken = now, true
	if outage {
		e.resumedAt = now
	}
	if outage || pause > longBreak {
		for _, entry := range e.ledger.open {
			if entry.ClearSince != nil {
				entry.ClearSince = nil
				e.ledger.changed(entry)
			}
		}
	}
}

func (e *Evaluator) storeHeartbeat(ctx context.Context, now time.Time) error {
	if now.Sub(e.storedAt).Abs() < heartbeat {
		return nil
	}
	err := e.monitor.db.Insert(ctx, "evaluations (at)", func(batch store.Batch) error { return batch.Append(now) })
	if err == nil {
		e.storedAt = now
	}
	return err
}

// LastEvaluated returns when the rules were last evaluated, to within a minute. It is zero if they never were.
func (m *Monitor) LastEvaluated(ctx context.Context) (time.Time, error) {
	times, err := selectAll(ctx, m, "evaluations", func(t *time.Time) []any { return []any{t} }, "SELECT at FROM evaluations FINAL")
	if len(times) == 0 {
		return time.Time{}, err
	}
	return times[0], err
}
