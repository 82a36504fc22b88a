package rules

import (
	"math"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// Budget is the point at which runaway_loop would be critical about one subject, in a form
// that is small enough to keep for every agent and quick enough to ask on every request.
type Budget struct {
	least   uint64
	minutes int
	// all is for its destructive writes together, and unseen for any operation that is not in operations.
	all, unseen allowance
	operations  map[string]allowance
}

type allowance struct {
	limit    uint64
	perOther float64
}

// Recent returns what a subject destroyed in its last so many minutes, and how many other real writes it made.
type Recent func(minutes int) (destroyed, others uint64)

const (
	// Unlimited is the limit where runaway_loop is off, or is never critical.
	Unlimited = math.MaxUint64
	// mostBudgets is how many operations of one agent have a budget of their own.
	mostBudgets = 64
	// noOperation is the name of none.
	noOperation = "\x00"
)

// Budget returns the subject's budget at the time of the observation, which needs its full history.
func (o *Observation) Budget() *Budget {
	r := &o.Policy.Rules.RunawayLoop
	b := &Budget{least: o.Policy.LeastBudget(), minutes: int(o.Short.to - o.Short.from)}
	baselineEnd := minuteOf(o.At.Add(-time.Duration(r.BaselineGap)))
	allowanceOf := func(operation string) allowance {
		usual, _ := r.usualUpTo(o, baselineEnd, operation)
		return allowance{max(b.least, uint64(usual)+1), r.perOther(o, baselineEnd, operation)}
	}
	b.all = allowanceOf("")
	if o.Kind() == AboutPrincipal {
		return b
	}
	b.unseen, b.operations = allowanceOf(noOperation), map[string]allowance{}
	for _, h := range append([]*History{o.History}, o.EarlierVersions...) {
		for _, part := range h.hoursBefore(o.Short.from, o.Policy.HistoryLength()).parts(metrics.DestructiveApplied) {
			if _, known := b.operations[part.Name]; !known && len(b.operations) < mostBudgets {
				b.operations[part.Name] = allowanceOf(part.Name)
			}
		}
	}
	return b
}

// FirstBudget returns the budget of an agent that has no past.
func (p *Policy) FirstBudget() *Budget {
	o := Observation{Policy: p, History: NewHistory(CountsRead(AboutAgent), true)}
	o.MoveTo(time.Unix(0, 0), "")
	return o.Budget()
}

// LeastBudget returns the limit that no budget is below.
func (p *Policy) LeastBudget() uint64 {
	if r := &p.Rules.RunawayLoop; r.Enabled && r.MaxSeverity == Critical {
		return r.MinDestructive
	}
	return Unlimited
}

// QuietHour returns a number of destructive writes. A subject that stays below it in every clock
// hour has the least budget, and never spends it.
func (p *Policy) QuietHour() uint64 {
	r, hours := &p.Rules.RunawayLoop, math.Ceil(p.Windows.Lengths()[1].Hours())
	return max(1, uint64(float64(r.MinDestructive)/(2*max(1, r.Factor)*hours)))
}

func (b *Budget) of(operation string) allowance {
	if operation == "" {
		return b.all
	}
	if a, ok := b.operations[operation]; ok {
		return a
	}
	return b.unseen
}

// Limit returns how many destructive writes in a short window spend the budget of an operation, unless other
// writes account for them. The empty operation stands for all, and is the only one that a principal has.
func (b *Budget) Limit(operation string) uint64 { return b.of(operation).limit }

// Spent reports whether runaway_loop is critical about what was done of an operation.
func (b *Budget) Spent(operation string, last Recent) bool {
	a := b.of(operation)
	count, _ := last(b.minutes)
	return count >= a.limit && !merelyBusy(a.perOther, b.least, b.minutes, last)
}

// LoggedMinute is what the log shows of a subject's real writes in one minute.
type LoggedMinute struct {
	Start time.Time
	// Attempted counts its destructive requests, and Destroyed those that runaway_loop counts.
	Attempted, Destroyed, Others uint64
}

// Logged returns the minutes of a range in which the subject made a request.
func (h *History) Logged(over metrics.Range) []LoggedMinute {
	w := h.minutes.between(minuteOf(over.From), minuteOf(over.To))
	logged := make([]LoggedMinute, w.steps())
	for i := range logged {
		step := w.step(i)
		logged[i] = LoggedMinute{
			step.from.time(), step.Of(metrics.DestructiveWrites), destroyed(step, ""), otherWrites(step),
		}
	}
	return logged
}
