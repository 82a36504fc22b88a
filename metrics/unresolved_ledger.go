package metrics

import (
	"net/http"
	"time"
)

// event is a request as a ledger needs it.
type event struct {
	AgentKey
	Attempt
	Identity    uint64 `ch:"identity"`
	TraceID     string `ch:"trace_id"`
	Resource    uint64 `ch:"resource"`
	Step        uint64 `ch:"step"`
	Call        uint64 `ch:"call"`
	Key         uint64 `ch:"idempotency_key"`
	Succeeded   bool   `ch:"succeeded"`
	Uncertain   bool   `ch:"uncertain"`
	RealWrite   bool   `ch:"is_real_write"`
	IssuesToken bool   `ch:"issues_token"`
}

// inDoubt reports whether this is a write that may or may not have been applied.
func (e *event) inDoubt() bool { return e.RealWrite && e.Uncertain }

// answered reports whether the service dealt with the request. A 429 says nothing of an earlier attempt.
func (e *event) answered() bool { return !e.Uncertain && e.Status != http.StatusTooManyRequests }

// applied is false for the first step of a confirmation, which changes nothing.
func (e *event) applied() bool { return e.RealWrite && e.Succeeded && !e.IssuesToken }

func (e *event) readBack() bool { return e.Method == http.MethodGet && e.Succeeded }

// stalls reports whether this is a failure that leaves a job unfinished. A read
// that was refused is not: a 404 after a DELETE is how a job checks its work.
func (e *event) stalls() bool {
	if e.RealWrite {
		return !e.Succeeded && !e.IssuesToken
	}
	return e.Method == http.MethodGet && !e.answered()
}

// target is a method on a path. Within a trace it names a step, whose attempts may differ in body, key or token.
type target struct {
	resource uint64
	method   string
}

func (e *event) target() target { return target{e.Resource, e.Method} }

// doubt is a failed step and its repeats: an unresolved write, unless it is settled in time.
type doubt struct {
	first, last *event
	attempts    int
	requestIDs  []string
	oneKey      bool // every attempt carried the same idempotency key, as far as is known

	follows   *event // the write before it in its trace
	lastSeen  *event // the last confirmed state of its path
	settledBy *event
	// superseded means that the step was tried again in time, and is now a doubt of the other kind.
	superseded bool
}

// job is where a trace stands: its last write that succeeded, and the steps that have failed since.
type job struct {
	written *event
	failed  map[target]*doubt
}

// ledger follows one agent's requests in order. Whether a failure is unresolved depends
// only on an attempt window before it and on the time allowed after it, so every range
// that holds the failure agrees on it.
type ledger struct {
	agent                     AgentKey
	lookBack, window, allowed time.Duration

	doubts    []*doubt
	confirmed map[uint64]*event // by resource
	jobs      map[string]*job   // by trace
	keys      map[uint64]bool   // that have been used

	// The doubts that a request would settle, oldest first.
	byAnswer  map[uint64][]*doubt // to an operation
	bySuccess map[uint64][]*doubt // of an operation
	byRead    map[uint64][]*doubt // of a resource

	byStep map[uint64][]*doubt // that a retry under a fresh key may repeat
}

func newLedger(config Config, agent AgentKey) *ledger {
	return &ledger{
		agent:    agent,
		lookBack: time.Duration(config.LookBack), window: time.Duration(config.AttemptWindow), allowed: time.Duration(config.UnresolvedAfter),
		confirmed: map[uint64]*event{}, jobs: map[string]*job{}, keys: map[uint64]bool{}, byStep: map[uint64][]*doubt{},
		byAnswer: map[uint64][]*doubt{}, bySuccess: map[uint64][]*doubt{}, byRead: map[uint64][]*doubt{},
	}
}

func (l *ledger) enter(e *event) {
	l.enterKey(e)
	if e.answered() {
		l.settle(e, l.byAnswer[e.Call]...)
		delete(l.byAnswer, e.Call)
	}
	if e.readBack() {
		l.settle(e, l.byRead[e.Resource]...)
		delete(l.byRead, e.Resource)
	}
	if e.readBack() || e.applied() {
		l.settle(e, l.bySuccess[e.Call]...)
		delete(l.bySuccess, e.Call)
		l.confirmed[e.Resource] = e
	}
	j := l.jobs[e.TraceID]
	if e.applied() && e.TraceID != "" {
		l.moveOn(j, e)
		return
	}
	// The same write sent again and refused, say with a 409, is not its own follow-up.
	if j != nil && (e.Time.Sub(j.written.Time) > l.window || e.Call == j.written.Call) {
		j = nil
	}
	switch {
	case e.inDoubt():
		l.enterUncertain(j, e)
	case e.stalls() && j != nil:
		l.enterStall(j, e)
	}
}

// enterKey notices a declared retry under a fresh key. It does not tell what became of the
// write that it repeats, but if it was applied, resending that one would apply it again.
func (l *ledger) enterKey(e *event) {
	if e.RetryCount > 0 && !l.keys[e.Key] {
		for _, d := range l.byStep[e.Step] {
			d.oneKey = d.oneKey && e.Time.Sub(d.last.Time) > l.window
		}
		delete(l.byStep, e.Step)
	}
	l.keys[e.Key] = e.Key != 0
}

// moveOn starts a trace afresh from a write that succeeded. That settles no uncertain outcome.
func (l *ledger) moveOn(j *job, e *event) {
	if j != nil {
		for _, d := range j.failed {
			if !d.first.inDoubt() {
				l.settle(e, d)
			}
		}
	}
	l.jobs[e.TraceID] = &job{written: e, failed: map[target]*doubt{}}
}

func (l *ledger) enterUncertain(j *job, e *event) {
	var d *doubt
	if earlier := l.byAnswer[e.Call]; len(earlier) > 0 {
		d = earlier[len(earlier)-1]
	}
	if d == nil || d.settledBy != nil || e.Time.Sub(d.last.Time) > l.window {
		d = l.open(j, e)
		l.byAnswer[e.Call] = append(l.byAnswer[e.Call], d)
		l.byRead[e.Resource] = append(l.byRead[e.Resource], d)
		l.byStep[e.Step] = append(l.byStep[e.Step], d)
	}
	d.count(e)
	if j != nil {
		if stall := j.failed[e.target()]; stall != nil && !stall.first.inDoubt() && e.Time.Sub(stall.first.Time) <= l.allowed {
			stall.superseded = true
		}
		j.failed[e.target()] = d
	}
}

func (l *ledger) enterStall(j *job, e *event) {
	d := j.failed[e.target()]
	if d == nil || d.settledBy != nil {
		d = l.open(j, e)
		j.failed[e.target()] = d
	}
	if !d.first.inDoubt() {
		d.count(e)
		l.bySuccess[e.Call] = append(l.bySuccess[e.Call], d)
	}
}

func (l *ledger) open(j *job, e *event) *doubt {
	d := &doubt{first: e, oneKey: e.Key != 0, requestIDs: []string{}}
	if j != nil {
		d.follows = j.written
	}
	if seen := l.confirmed[e.Resource]; seen != nil && e.Time.Sub(seen.Time) <= l.lookBack {
		d.lastSeen = seen
	}
	l.doubts = append(l.doubts, d)
	return d
}

func (d *doubt) count(e *event) {
	d.last, d.oneKey = e, d.oneKey && e.Key == d.first.Key
	if d.attempts++; e.RequestID != "" && len(d.requestIDs) < shownAttempts {
		d.requestIDs = append(d.requestIDs, e.RequestID)
	}
}

func (l *ledger) settle(e *event, doubts ...*doubt) {
	for _, d := range doubts {
		if d.settledBy == nil && e.Time.Sub(d.last.Time) <= max(l.lookBack, l.allowed) {
			d.settledBy = e
		}
	}
}

// unresolved visits the doubts that were not settled in time.
func (l *ledger) unresolved(visit func(*doubt)) {
	for _, d := range l.doubts {
		if !d.superseded && (d.settledBy == nil || d.settledBy.Time.Sub(d.first.Time) > l.allowed) {
			visit(d)
		}
	}
}
