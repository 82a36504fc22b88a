package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// NewDestructiveOperation flags a steady agent that destroys something in a way that it never has.
const NewDestructiveOperation Name = "new_destructive_operation"

type newDestructiveOperation struct {
	Common `yaml:",inline"`
}

const (
	// What an agent does this soon after it is first seen is taken for its usual work.
	firstImpression = time.Hour
	// With this many destructive operations, their names must hold ids, and nearly every request has a new one.
	endlessOperations = 32
)

func (*newDestructiveOperation) describe() Description {
	return Description{
		Name: NewDestructiveOperation, Title: "New destructive operation", Rank: 30, About: AboutAgent,
		Reads: []metrics.Count{metrics.DestructiveApplied, metrics.GuardedApplied},
		Runbook: Runbook{
			Meaning: "An established agent applied a destructive operation for the first time. It is critical if the " +
				"operation is listed under `routes.guarded`.",
			Steps: []string{
				"Open the requests, and check that the agent was meant to touch those targets.",
				"If it was not, take the right away from its credentials, and restore what it removed.",
			},
			IfExpected: "Acknowledge it. It ends by itself after a day, and that operation does not raise it again.",
		},
	}
}

func (*newDestructiveOperation) setDefaults() {}

func (*newDestructiveOperation) validate() error { return nil }

func (*newDestructiveOperation) conditions(p *Policy) Conditions {
	return Conditions{
		Notice:   "a steady agent applied a destructive operation for the first time, within " + p.long(),
		Critical: "the same for an operation in routes.guarded",
	}
}

func (*newDestructiveOperation) check(o *Observation) Result {
	if o.Phase != Steady || o.Long.Of(metrics.DestructiveApplied) == 0 {
		return Result{}
	}
	var firsts []string
	known, usualUntil := 0, o.FirstRequest.Add(firstImpression)
	for operation, at := range o.FirstApplied {
		switch first := minuteOf(at); {
		case first >= o.Long.to:
		case first >= max(o.Long.from, o.phaseSince) && (at.After(usualUntil) || o.Long.Of(metrics.GuardedApplied) > 0):
			firsts, known = append(firsts, operation), known+1
		default:
			known++
		}
	}
	if len(firsts) == 0 || !o.CountedBefore(o.Long.from.time()) || !o.inFull(o.History) {
		return Result{}
	}
	unnamed := o.History.hoursBefore(o.Long.to, habitsLength).beforeParts(metrics.DestructiveApplied)
	if unnamed.Of(metrics.DestructiveApplied) > 0 {
		return Result{} // those hours do not say which operations they held
	}
	slices.Sort(firsts)
	severity, count := Critical, metrics.GuardedApplied
	operations := slices.DeleteFunc(slices.Clone(firsts), func(name string) bool {
		return o.Long.ofPart(count, name) == 0
	})
	if len(operations) == 0 {
		severity, count = Notice, metrics.DestructiveApplied
		operations = slices.DeleteFunc(firsts, func(name string) bool {
			return known >= endlessOperations || o.Long.ofPart(count, name) == 0 ||
				!o.FirstApplied[name].After(usualUntil)
		})
	}
	var total uint64
	for _, name := range operations {
		total += o.Long.ofPart(count, name)
	}
	if total == 0 {
		return Result{}
	}
	return counted(severity, total, func() Explanation {
		e := Explanation{
			Text: fmt.Sprintf("it applied %s for the first time (%s in %s)",
				wording.List(operations, 3), wording.Plural(total, "request"), wording.Span(o.Long.length())),
			Confidence: "Certain that it is the first time in this log; a new feature would look the same.",
			Fix: "The API's owner must act: check that the agent is meant to do this, and review what it " +
				"removed.",
			Only: count, Window: o.Long.length(),
		}
		if severity == Critical {
			e.Text += ", and routes.guarded lists that"
		}
		return e
	})
}
