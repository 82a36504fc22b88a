package brake

import (
	"hash/maphash"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/metrics"
)

// Write is what the brake needs to know of a real write. Its strings may be borrowed.
type Write struct {
	metrics.AgentKey
	Principal   string `ch:"principal"`
	Operation   string `ch:"destructive_operation"`
	Destructive bool   `ch:"is_destructive"`

	// These are hashes, and tell the requests of one call from new ones. Target covers the agent and the operation.
	Target         uint64 `ch:"target_hash"`
	Query          uint64 `ch:"query"`
	IdempotencyKey uint64 `ch:"idempotency_key"` // zero if it has none
	Confirmation   bool   `ch:"is_confirmation"`
	DeclaredRetry  bool   `ch:"declared_retry"`
}

var seed = maphash.MakeSeed()

// WriteOf returns the write that a record stands for. It reports false for a read or a dry run.
func WriteOf(r *request.Record) (Write, bool) {
	if !r.Write || r.DryRun {
		return Write{}, false
	}
	w := Write{
		AgentKey:  metrics.AgentKey{Service: r.Service, AgentID: r.AgentID},
		Principal: r.Principal, Destructive: r.Destructive,
	}
	if !w.Destructive {
		return w, true
	}
	if w.Operation = r.Operation; w.Operation == "" {
		w.Operation = r.Method + " " + r.Route
	}
	w.Target = maphash.Comparable(seed, [...]string{r.Service, r.AgentID, w.Operation, r.Path, r.Target})
	w.Query = maphash.String(seed, r.Query)
	if r.IdempotencyKey != "" {
		w.IdempotencyKey = maphash.String(seed, r.IdempotencyKey)
	}
	w.Confirmation, w.DeclaredRetry = r.ConfirmationToken != "", r.RetryCount > 0
	return w, true
}

func (w *Write) agent() rules.Subject { return rules.Subject{AgentKey: w.AgentKey} }

// caller is the agent id under this write's principal, if it has one.
func (w *Write) caller() rules.Subject {
	return rules.Subject{AgentKey: w.AgentKey, Principal: w.Principal}
}

// accountable returns whom the brake holds for what a caller does: its principal, or else its agent id.
func accountable(caller rules.Subject) rules.Subject {
	if caller.Principal != "" {
		caller.AgentID = ""
	}
	return caller
}

// recentCalls remembers the last few thousand destructive calls, so that each uses the budget once. A call that
// it has forgotten counts again, until the log corrects that. Each place is chosen by the low bits of a hash.
type recentCalls struct {
	attempts   [1 << 16]uint64
	firstSteps [1 << 16]firstSteps
}

// firstSteps counts the requests on a target that had no token, and that no confirmation has followed yet.
type firstSteps struct {
	target      uint64
	unconfirmed uint32
}

func (w *Write) attempt() uint64 {
	return maphash.Comparable(seed, struct {
		target, query, key uint64
		confirmation       bool
	}{w.Target, w.Query, w.IdempotencyKey, w.Confirmation})
}

// continues reports whether a write repeats or confirms one that has used the budget. The same request again
// is not enough: it may destroy something else each time, as a DELETE of the head of a queue does.
func (c *recentCalls) continues(w *Write) bool {
	attempt, first := w.attempt(), &c.firstSteps[uint16(w.Target)]
	if (w.IdempotencyKey != 0 || w.DeclaredRetry) && c.attempts[uint16(attempt)] == attempt {
		return true
	}
	if w.Confirmation && first.target == w.Target && first.unconfirmed > 0 {
		first.unconfirmed--
		c.attempts[uint16(attempt)] = attempt
		return true
	}
	return false
}

// begin notes a write that has used the budget.
func (c *recentCalls) begin(w *Write) {
	attempt, first := w.attempt(), &c.firstSteps[uint16(w.Target)]
	if c.attempts[uint16(attempt)] = attempt; w.Confirmation {
		return
	}
	if first.target != w.Target {
		*first = firstSteps{target: w.Target}
	}
	first.unconfirmed++
}
