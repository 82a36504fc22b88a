package alerts

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/pace"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// evaluationTimeout keeps one stuck query from ending all evaluation.
	evaluationTimeout = 2 * time.Minute
	// leastPause is the rest between evaluations, however urgent the next.
	leastPause = 250 * time.Millisecond
)

// Evaluator turns flags into alerts, and alerts into notifications. Exactly one may run on a database.
// It judges an agent when its counts change, and when time alone can change its windows, phase or alerts.
type Evaluator struct {
	monitor  *Monitor
	outbox   Outbox
	cache    *historyCache
	last     atomic.Pointer[Evaluation]
	failures atomic.Uint64
	wakeup   pace.Bell
	// pressed rings when an agent is pressing, and what matters less should give way.
	pressed pace.Bell

	changesMu sync.Mutex
	changes   map[metrics.AgentKey]metrics.Change // since the last evaluation began

	mu            sync.Mutex // held for a whole evaluation
	ledger        *ledger    // nil until loaded
	watch         watch
	agenda        agenda
	unsaved       []*agentState
	late          map[metrics.AgentKey]*appointment // the agents that wait for a replay
	lateServices  map[string]time.Time              // and their services, with the first minute that does
	lateBatchSize int                               // how many the next replay takes, if it follows another
	// replayYielded means that the last replay gave way to a pressing agent, so that the next must not.
	replayYielded bool
	policies      *policies
	rationing     rationing
	settled       settled
	// judgedIn is what all agents were last judged against, and othersAt when principals and services were.
	judgedIn *scene
	othersAt time.Time
	// hurryAt is when something that should not wait for the interval falls due.
	hurryAt time.Time

	vitalsMu sync.Mutex // guards agenda.agents, when they are due and their memories against readers
	// otherFlags are those about principals and services, as last judged.
	otherFlags atomic.Pointer[[]SubjectFlag]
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

// Coverage says how much of what was acknowledged has reached ClickHouse. The zero value is all of it.
type Coverage struct {
	// Delay is how long the oldest request that is on its way has waited.
	Delay time.Duration
	// Incomplete means that some are overdue. Alerts then fire as usual, but no service is taken for silent.
	Incomplete bool
}

// NewEvaluator returns an evaluator that does nothing until Evaluate. It follows the monitor's
// configuration, and must be told of every change to the counts.
func NewEvaluator(monitor *Monitor, outbox Outbox) *Evaluator {
	return &Evaluator{
		monitor: monitor, outbox: outbox, wakeup: pace.NewBell(), pressed: pace.NewBell(),
		cache:   &historyCache{monitor: monitor, most: cachedSteps, entries: map[rules.Subject]*cachedHistory{}},
		changes: map[metrics.AgentKey]metrics.Change{}, late: map[metrics.AgentKey]*appointment{},
		agenda: agenda{agents: map[metrics.AgentKey]*appointment{}}, rationing: rationing{},
		lateServices: map[string]time.Time{},
	}
}

// Last returns the last evaluation that succeeded, or nil.
func (e *Evaluator) Last() *Evaluation { return e.last.Load() }

// Failures returns how many evaluations have returned an error.
func (e *Evaluator) Failures() uint64 { return e.failures.Load() }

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
		if change.Pressing = change.Pressing || earlier.Pressing; change.Pressing {
			e.pressed.Ring()
		}
		if e.changes[change.AgentKey] = change; change.Urgent {
			e.Wake()
		}
	}
}

// unlessPressed cuts do short, without an error, if it has had a second and pressed rings. It reports whether it did.
func unlessPressed(ctx context.Context, pressed pace.Bell, do func(context.Context) error) (yielded bool, _ error) {
	yielding, yield := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		pace.Sleep(yielding, time.Second)
		select {
		case <-pressed:
			pressed.Ring() // for the rest of the evaluation to hear
			yield()
		case <-yielding.Done():
		}
	})
	err := do(yielding)
	yielded = err != nil && yielding.Err() != nil && ctx.Err() == nil
	yield()
	if watcher.Wait(); yielded {
		return true, nil
	}
	return false, err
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
