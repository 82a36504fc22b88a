package alerts

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// evaluationTimeout keeps one stuck query from ending all evaluation.
	evaluationTimeout = 2 * time.Minute
	// mostAgents is how many one evaluation judges, so that a flood of ids cannot hold up a page.
	mostAgents = 20_000
	// leastPause is the rest between evaluations, however urgent the next.
	leastPause = 500 * time.Millisecond
)

// Evaluator turns flags into alerts, and alerts into notifications. Exactly one may run on a database.
// It judges an agent when its counts change, and when time alone can change its windows, phase or alerts.
type Evaluator struct {
	monitor  *Monitor
	outbox   Outbox
	cache    *historyCache
	last     atomic.Pointer[Evaluation]
	failures atomic.Uint64
	wakeup   chan struct{}

	changesMu sync.Mutex
	changes   map[metrics.AgentKey]metrics.Change // since the last evaluation began

	mu       sync.Mutex // held for a whole evaluation
	ledger   *ledger    // nil until loaded
	watch    watch
	agenda   agenda
	unsaved  []*agentState
	late     map[metrics.AgentKey]*appointment // the agents that wait for a replay
	policies *policies
	// judgedIn is what all agents were last judged against, and othersAt when principals and services were.
	judgedIn *scene
	othersAt time.Time
	// hurryAt is when something that should not wait for the interval falls due.
	hurryAt time.Time

	vitalsMu sync.Mutex // guards agenda.agents and their vitals against Vitals
}

// Evaluation is the outcome of one evaluation. It must not be changed.
type Evaluation struct {
	At   time.Time
	Took time.Duration
	// Open are the open alerts, in no order.
	Open []OpenAlert
}

// OpenAlert is as much of an open alert as an evaluation shows.
type OpenAlert struct {
	rules.Subject
	Rule     rules.Name
	Severity rules.Severity
	Silenced bool
}

// Coverage says whether all that was acknowledged has reached ClickHouse.
type Coverage bool

// While the coverage is incomplete, alerts fire as usual, but none resolves and no service is taken for silent.
const (
	Complete   Coverage = true
	Incomplete Coverage = false
)

// NewEvaluator returns an evaluator that does nothing until Evaluate. It follows the monitor's
// configuration, and must be told of every change to the counts.
func NewEvaluator(monitor *Monitor, outbox Outbox) *Evaluator {
	return &Evaluator{
		monitor: monitor, outbox: outbox, wakeup: make(chan struct{}, 1),
		cache:   &historyCache{monitor: monitor, entries: map[rules.Subject]*cachedHistory{}},
		changes: map[metrics.AgentKey]metrics.Change{}, late: map[metrics.AgentKey]*appointment{},
		agenda: agenda{agents: map[metrics.AgentKey]*appointment{}},
	}
}

// Last returns the last evaluation that succeeded, or nil.
func (e *Evaluator) Last() *Evaluation { return e.last.Load() }

// Failures returns how many evaluations have returned an error.
func (e *Evaluator) Failures() uint64 { return e.failures.Load() }

// Vitals returns the agents that have a request in the long window, as last judged and in no order.
func (e *Evaluator) Vitals() (all []*Vitals) {
	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	for _, entry := range e.agenda.agents {
		if entry.vitals != nil {
			all = append(all, entry.vitals)
		}
	}
	return all
}

// Changed takes note of changes to the counts. It does not wait for an evaluation.
func (e *Evaluator) Changed(changes []metrics.Change) {
	e.cache.invalidate(changes)
	e.changesMu.Lock()
	defer e.changesMu.Unlock()
	for _, change := range changes {
		if change.Restated { // its minutes have been judged, so they are no log that came late
			change.Since, change.Urgent = time.Time{}, false
		}
		earlier := e.changes[change.AgentKey]
		change.Since, change.Urgent = rules.Earliest(change.Since, earlier.Since), change.Urgent || earlier.Urgent
		if e.changes[change.AgentKey] = change; change.Urgent {
			e.Wake()
		}
	}
}

// Await returns when the next evaluation is due: after the interval, or sooner for something urgent.
func (e *Evaluator) Await(ctx context.Context, now time.Time) {
	wait := time.Duration(e.monitor.config.Load().Interval)
	e.mu.Lock()
	if !e.hurryAt.IsZero() {
		wait = min(wait, e.hurryAt.Sub(now))
	}
	e.mu.Unlock()
	rest, due := time.After(min(leastPause, max(wait, leastPause/5))), time.After(wait)
	select {
	case <-e.wakeup:
	case <-due:
	case <-ctx.Done():
		return
	}
	<-rest
}

// Evaluate judges what is due as of now, stores what changed and hands the
// notifications to the outbox. No alert changes on counts that cannot be read.
func (e *Evaluator) Evaluate(ctx context.Context, now time.Time, coverage Coverage) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, evaluationTimeout)
	defer cancel()

	began := time.Now()
	now, e.hurryAt = now.UTC().Truncate(time.Microsecond), time.Time{}
	err := e.evaluate(ctx, now, coverage)
	if e.ledger != nil {
		e.outbox.SetOpen(e.ledger.announced())
	}
	if err != nil {
		e.failures.Add(1)
		e.hurryAt = time.Time{}
		return err
	}
	result := &Evaluation{At: now, Took: time.Since(began)}
	for _, entry := range e.ledger.open {
		result.Open = append(result.Open, OpenAlert{entry.Subject, entry.Rule, entry.Severity, entry.Silenced})
	}
	e.last.Store(result)
	return nil
}
