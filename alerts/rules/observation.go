package rules

import (
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// Subject is whom a flag is about: an agent, a principal under all its ids or, with neither, a whole service.
type Subject struct {
	metrics.AgentKey
	Principal string `json:"principal,omitempty"`
}

// Kind is a set of kinds of subject.
type Kind uint8

// The kinds of subject.
const (
	AboutAgent Kind = 1 << iota
	AboutPrincipal
	AboutService
)

// Kind returns what kind of subject this is.
func (s *Subject) Kind() Kind {
	switch {
	case s.AgentID != "":
		return AboutAgent
	case s.Principal != "":
		return AboutPrincipal
	default:
		return AboutService
	}
}

// Observation is all that the rules know of one subject at one time. Call MoveTo before judging it.
type Observation struct {
	Subject
	Policy  *Policy
	Service *Service
	// History is the subject's own, and for a service the same as Service.History.
	History *History
	// Holds are the subject's holds and granted budgets, of any time.
	Holds []Hold

	// Hidden are the fields that the log cannot show.
	Hidden metrics.Fields
	// UncountedSince is the minute of the earliest request that is stored but not yet counted. It may be zero.
	UncountedSince time.Time

	// The rest of this block is about an agent. Its ages are those of its earliest version.
	FirstRequest, FirstWrite time.Time
	// FirstApplied says when it, or an earlier version, first applied each destructive operation.
	FirstApplied map[string]time.Time
	// EarlierVersions are the histories of ids that differ from it only in a trailing version.
	EarlierVersions []*History
	// Working means that it is in the middle of a run of requests, whose end may change the picture.
	Working bool

	At         time.Time
	Phase      Phase
	Pinned     bool
	phaseSince minute
	// The windows end with the minute of At. Windows.Lengths gives their lengths.
	Recent, Short, Medium, Long Window

	// The rules set these. If they want a full history, their results are void until they have had it.
	WantsHistory, WantsServiceHistory bool
	// Unsettled means that they looked beyond the window sums, so that NextChange does not hold.
	Unsettled bool
	// Waits means that they wait for the agent to stop Working.
	Waits bool
}

// Service is what the rules know of a service as a whole.
type Service struct {
	Policy *Policy
	// History sums its agents' counts. As a summary it has the minutes of the short window.
	History *History

	FirstRequest time.Time
	// LastHeard is the time of its last request or, if that was stamped ahead, of its arrival.
	LastHeard time.Time
	// InDoubt means that requests may have been made that are not yet in the counts.
	InDoubt bool
	// Runs is what GroupRuns makes of its agents: at least of those that are new in the long window.
	Runs map[string][]metrics.Lifetime
	// Flagged returns its agents that have an open alert of a rule, in order.
	Flagged func(Name) []string
}

// MoveTo sets the time of the observation. An agent's phase is the pin or, if that is empty, follows from its age.
func (o *Observation) MoveTo(at time.Time, pin Phase) {
	o.At, o.Phase, o.Pinned, o.phaseSince = at, pin, pin != "", anyTime
	o.WantsHistory, o.WantsServiceHistory, o.Unsettled, o.Waits = false, false, false, false
	if !o.Pinned && o.AgentID != "" {
		var since time.Time
		o.Phase, since, _ = o.Policy.phaseAt(o.FirstWrite, at)
		o.phaseSince = minuteOf(since)
	}
	end, lengths := minuteOf(at)+1, o.Policy.Windows.Lengths()
	for i, w := range [...]*Window{&o.Recent, &o.Short, &o.Medium, &o.Long} {
		*w = o.History.minutes.between(end-minutesIn(lengths[i]), end)
	}
}

// NextChange returns the first time at which the passing of time alone can change an agent's windows or phase.
// It is zero if there is none.
func (o *Observation) NextChange() (next time.Time) {
	if !o.Pinned {
		_, _, next = o.Policy.phaseAt(o.FirstWrite, o.At)
	}
	for _, w := range [...]*Window{&o.Recent, &o.Short, &o.Medium, &o.Long} {
		if w.steps() > 0 {
			next = Earliest(next, w.step(0).from.time().Add(w.length()))
		}
	}
	return next
}

// CountedBefore reports whether the counts are complete up to t.
func (o *Observation) CountedBefore(t time.Time) bool {
	return o.UncountedSince.IsZero() || !o.UncountedSince.Before(t)
}

// inFull reports whether the subject's history, or its service's, is there in full. If not, it is asked for
// and the rules are run again: so a rule calls this only when the window sums give it reason to.
func (o *Observation) inFull(h *History) bool {
	o.Unsettled = true
	if !h.full && h == o.Service.History {
		o.WantsServiceHistory = true
	} else if !h.full {
		o.WantsHistory = true
	}
	return h.full
}

// stillWorking reports Working.
func (o *Observation) stillWorking() bool {
	o.Waits = o.Working
	return o.Working
}

// hasShown reports whether any request of the service was in a count, lately or in the weeks before.
func (o *Observation) hasShown(count metrics.Count) bool {
	h := o.Service.History
	if h.minutes.between(o.Short.from, o.Short.to).Of(count) > 0 {
		return true
	}
	return o.inFull(h) &&
		h.minutes.between(o.Long.from-60, o.Long.to).Of(count)+h.hoursBefore(o.Long.to, habitsLength).Of(count) > 0
}
