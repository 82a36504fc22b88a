// Package brake stops a runaway agent. A gateway asks it for a verdict before it passes a request on.
//
// A verdict (verdict.go) comes from memory alone: the gate (gate.go) counts each caller's writes in a tally, and holds
// it once it has spent the budget at which runaway_loop would be critical. Beside the verdicts, jobs store and
// fetch the holds (holds.go), and read budgets and corrections from the counts (budgets.go). Whatever fails, a
// request that no hold covers is allowed. A Rehearsal (rehearsal.go) puts past requests through the same gate.
package brake

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/pace"
	"github.com/agentvitals/agentvitals/metrics"
)

// Options are what a brake is made of.
type Options struct {
	Monitor *alerts.Monitor
	Reader  *metrics.Reader
	Secrets *request.Secrets
	// HoldsChanged is called when a hold has been stored or released, by any instance.
	HoldsChanged func()

	Now func() time.Time
	Log *slog.Logger
}

// Brake gives verdicts. It is safe for concurrent use.
type Brake struct {
	options  Options
	readers  atomic.Pointer[readers]
	verdicts [len(verdictNames)]atomic.Uint64
	warnedAt [len(verdictNames)]atomic.Int64 // in seconds since 1970
	tripped  pace.Bell

	mu   sync.Mutex // guards the rest of this block, and is never held over a query
	gate gate
	// unstored are the holds that the gate has made, and that may not be in the change log yet.
	unstored []rules.Hold
	budgets  budgets
	// watched are the callers whose tallies the log may soon correct, with the time of their last destructive write.
	watched map[rules.Subject]time.Time

	syncing  sync.Mutex // held while holds are stored and fetched; guards the next two
	holdLog  *alerts.HoldLog
	syncedAt time.Time

	sweptAt time.Time // only Learn uses it
}

// New returns a brake that starts nothing. Call Reconfigure, SyncHolds and Learn before
// the first verdict, and the last two again and again.
func New(o Options) *Brake {
	b := &Brake{options: o, gate: newGate(), tripped: pace.NewBell(), watched: map[rules.Subject]time.Time{}}
	b.gate.budgetOf = func(subject rules.Subject, _ time.Time) *rules.Budget {
		return b.budgets.of(subject, b.gate.policyOf)
	}
	return b
}

// Reconfigure sets the configuration, which must be valid, and takes up the monitor's.
func (b *Brake) Reconfigure(config Config, decoder *format.Decoder) {
	b.readers.Store(newReaders(decoder, b.options.Secrets))
	policies := b.options.Monitor.Config().Policies()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gate.config, b.gate.policyOf = config, policies
	b.budgets.first = map[*rules.Policy]*rules.Budget{}
	b.budgets.outdate(time.Time{})
}

func (b *Brake) decide(w *Write) decision {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.options.Now()
	d := b.gate.decide(w, now)
	b.budgets.inUse = true
	switch {
	case d.tripped:
		b.unstored = append(b.unstored, *d.hold)
		b.tripped.Ring()
	case w.Destructive && d.hold == nil:
		b.watch(w.caller(), d.destroyed, now)
	}
	return d
}
