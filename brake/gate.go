package brake

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// author is who the change log says made a hold that no operator made.
	author = "the brake"
	// mostHeld bounds the subjects that have a hold. Past it the brake makes none of its own, and so fails open.
	mostHeld = 20_000
)

// A gate decides on writes. It is the whole of the brake's judgement, for the service and for a
// Rehearsal alike. It touches no database, and is not safe for concurrent use.
type gate struct {
	config   Config
	policyOf func(metrics.AgentKey) *rules.Policy
	// budgetOf returns nil if the budget of an agent or principal is not known yet. Nobody is then held for it.
	budgetOf func(rules.Subject, time.Time) *rules.Budget

	holds   map[rules.Subject][]rules.Hold
	tallies tallies
	calls   *recentCalls
}

func newGate() gate {
	return gate{
		holds: map[rules.Subject][]rules.Hold{}, calls: new(recentCalls),
		tallies: tallies{bySubject: map[rules.Subject]*tally{}},
	}
}

// A decision is what the gate makes of a write.
type decision struct {
	// hold is the one that covers the write, if any. It must not be changed.
	hold    *rules.Hold
	refused bool
	// tripped means that this write brought the hold about.
	tripped bool
	// destroyed is how much of its budget the accountable subject has used, if the write is destructive and not held.
	destroyed uint64
}

func (g *gate) decide(w *Write, now time.Time) decision {
	if w.Destructive {
		if d := g.held(w, now); d.hold != nil {
			return d
		}
	}
	thisMinute, since := minuteOf(now), g.freshSince(w, now)
	g.tallies.makeRoom(thisMinute)
	counted := append(make([]*tally, 0, 2), g.tally(w.caller(), since, thisMinute))
	if w.Principal != "" {
		counted = append(counted, g.tally(accountable(w.caller()), since, thisMinute))
	}
	begins := w.Destructive && !g.calls.continues(w)
	if begins {
		if spent := g.spent(w, counted, now); spent.limit > 0 && len(g.holds) < mostHeld {
			return g.trip(w, spent, now)
		}
		g.calls.begin(w)
	}
	for i, t := range counted {
		before := t.size()
		switch {
		case begins && i == 0:
			t.begin(thisMinute, w.Operation)
		case begins:
			t.begin(thisMinute, "")
		case w.Destructive:
			t.at(thisMinute).attempted++
		default:
			t.at(thisMinute).others++
		}
		g.tallies.bytes += t.size() - before
	}
	return decision{destroyed: counted[len(counted)-1].destroyed()}
}

// held returns the decision on a destructive write that a hold in force covers.
func (g *gate) held(w *Write, now time.Time) (d decision) {
	// An id that the brake holds for what it did with no principal may have been borrowed. So under a
	// principal, only an operator's hold on the id counts.
	for _, subject := range [...]rules.Subject{w.agent(), accountable(w.caller())} {
		holds := g.holds[subject]
		for i := range holds {
			h := &holds[i]
			switch {
			case !now.Before(h.End()) || h.Type == rules.HoldBudget:
			case h.Type == rules.HoldPlaced:
				return decision{hold: h, refused: true}
			case subject != accountable(w.caller()):
			case h.Type == rules.HoldTripped && g.enforces(h.Service, h.TrippedBy):
				return decision{hold: h, refused: true}
			case !g.enforces(w.Service, w.AgentID):
				d.hold = h
			}
		}
	}
	return d
}

func (g *gate) enforces(service, agentID string) bool {
	return g.config.For(metrics.AgentKey{Service: service, AgentID: agentID}).Mode == Enforce
}

// lastEnd returns when the last of some holds ended, in microseconds since 1970, or zero.
func lastEnd(holds []rules.Hold, now time.Time) (last int64) {
	for i := range holds {
		if end := holds[i].End(); !end.After(now) {
			last = max(last, end.UnixMicro())
		}
	}
	return last
}

// freshSince returns when a write's caller last got a fresh budget, as it does when a hold or a granted budget ends.
func (g *gate) freshSince(w *Write, now time.Time) int64 {
	return max(lastEnd(g.holds[w.agent()], now), lastEnd(g.holds[accountable(w.caller())], now))
}

func (g *gate) tally(subject rules.Subject, since int64, now minute) *tally {
	t := g.tallies.of(subject)
	if t.since < since {
		t.steps, t.operations, t.since, t.borrowed = t.steps[:0], t.operations[:0], since, 0
	}
	t.window = minute(g.window(subject) / time.Minute)
	t.advance(now)
	return t
}

func (g *gate) window(subject rules.Subject) time.Duration {
	return g.policyOf(subject.AgentKey).Windows.Lengths()[1]
}

// An overrun says which budget is spent. Its limit is zero if none is.
type overrun struct {
	limit, count uint64
	operation    string // empty for all
	allIDs       bool
}

// spent looks at the caller's budget in all and for this operation, and then at its principal's.
func (g *gate) spent(w *Write, counted []*tally, now time.Time) overrun {
	own, principal, thisMinute := counted[0], accountable(w.caller()), minuteOf(now)
	if w.Principal == "" && own.destroyed() < g.policyOf(w.AgentKey).LeastBudget() {
		return overrun{}
	}
	budget := g.budgetOf(w.agent(), now)
	if budget == nil {
		return overrun{}
	}
	granted := max(rules.Granted(g.holds[w.agent()], now, 0), rules.Granted(g.holds[principal], now, 0))
	for _, operation := range [...]string{"", w.Operation} {
		if last := own.recent(thisMinute, operation); own.destroyed() >= granted && budget.Spent(operation, last) {
			count, _ := last(int(own.window))
			return overrun{max(granted, budget.Limit(operation)), count, operation, false}
		}
	}
	if w.Principal == "" {
		return overrun{}
	}

	// A principal may do what any one of its agents may, or a new credential would be held for an old job.
	all := counted[1]
	if limit := max(granted, budget.Limit("")); limit >= all.borrowed || all.borrowedAt <= thisMinute-all.window {
		all.borrowed, all.borrowedAt = limit, thisMinute
	}
	if count := all.destroyed(); count > own.destroyed() && count >= all.borrowed {
		if budget = g.budgetOf(principal, now); budget != nil && budget.Spent("", all.recent(thisMinute, "")) {
			return overrun{max(all.borrowed, budget.Limit("")), count, "", true}
		}
	}
	return overrun{}
}

// trip holds whoever is accountable for a write.
func (g *gate) trip(w *Write, spent overrun, now time.Time) decision {
	settings, subject := g.config.For(w.AgentKey), owned(accountable(w.caller()))
	now = now.UTC().Truncate(time.Microsecond)
	h := rules.Hold{
		ID: uuid.NewString(), Subject: subject, Type: rules.HoldObserved, TrippedBy: strings.Clone(w.AgentID),
		Budget: spent.limit, Comment: spent.describe(w, g.window(w.agent())),
		CreatedBy: author, CreatedAt: now, Until: now.Add(time.Duration(settings.HoldFor)),
	}
	if settings.Mode == Enforce {
		h.Type = rules.HoldTripped
	}
	g.holds[subject] = append(g.holds[subject], h)
	return decision{hold: &h, refused: h.Type == rules.HoldTripped, tripped: true}
}

func (o overrun) describe(w *Write, window time.Duration) string {
	who, what, last := "it", wording.Plural(o.count, "destructive request"), ", and then asked for "+w.Operation
	if o.allIDs {
		who = "its agents together"
	} else if w.Principal != "" {
		who = w.AgentID
	}
	if o.operation != "" {
		what, last = wording.Plural(o.count, "request")+" for "+o.operation, ""
	}
	return fmt.Sprintf("%s made %s in %s on a budget of %s%s",
		who, what, wording.Span(window), wording.Number(o.limit), last)
}

// correct gives the tallies behind a caller what the log shows of whoever is accountable for it.
func (g *gate) correct(caller rules.Subject, logged []rules.LoggedMinute, now time.Time) {
	subjects := []rules.Subject{accountable(caller)}
	if caller.Principal != "" {
		subjects = append(subjects, caller)
	}
	for i, subject := range subjects {
		if t := g.tallies.bySubject[subject]; t != nil {
			before := t.size()
			t.correct(minuteOf(now), logged, i == 0)
			g.tallies.bytes += t.size() - before
		}
	}
}
