package rules

import (
	"fmt"

	"github.com/agentvitals/agentvitals/metrics"
)

// AgentHeld flags an agent, or a principal, for as long as the brake holds it.
const AgentHeld Name = "agent_held"

type agentHeld struct {
	Common `yaml:",inline"`
}

func (*agentHeld) describe() Description {
	return Description{
		Name: AgentHeld, Title: "Held by the brake", Rank: 9, About: AboutAgent | AboutPrincipal, Present: true,
		Runbook: Runbook{
			Meaning: "The brake refuses its destructive requests, because it spent its budget or because an operator " +
				"said so. Its reads, dry runs and other writes go on. As a notice, it means that the brake only " +
				"observes, and would have held it.",
			Steps: []string{
				"List what it removed before the hold: `agentvitals requests --agent ID --only destructive_applied`.",
				"If it is a loop, have its maker stop it before the hold ends. `agentvitals hold add` holds it longer.",
				"If all is well, release it: `agentvitals hold release --service NAME --agent ID`.",
			},
			IfExpected: "Give a planned job a larger budget: " +
				"`agentvitals hold allow --service NAME --agent ID --budget 5000 --until 4h`. That also releases it.",
		},
	}
}

func (*agentHeld) setDefaults() {}

func (*agentHeld) validate() error { return nil }

func (*agentHeld) conditions(*Policy) Conditions {
	return Conditions{
		Notice:   "the brake only observes, and would have held it",
		Warning:  "an operator holds it",
		Critical: "the brake holds it, since it went past its budget",
	}
}

var holdSeverities = map[HoldType]Severity{HoldObserved: Notice, HoldPlaced: Warning, HoldTripped: Critical}

func (*agentHeld) check(o *Observation) (result Result) {
	for i := range o.Holds {
		if h := &o.Holds[i]; h.ActiveAt(o.At) && holdSeverities[h.Type] > result.Severity {
			result = Result{Severity: holdSeverities[h.Type], Explain: func() Explanation { return explainHold(o, h) }}
		}
	}
	return result
}

func explainHold(o *Observation, h *Hold) Explanation {
	until := h.Until.UTC().Format("2006-01-02 15:04 UTC")
	e := Explanation{
		Confidence: "Certain that it is held; a planned bulk deletion would be held too on its first run.",
		Fix: "The API's owner must act before the hold ends: review what it removed, and have its maker stop it. " +
			"If this is planned, grant it a larger budget.",
		// The window reaches back to what it did before the hold.
		Only:   metrics.DestructiveApplied,
		Window: o.Short.length() + minuteOf(o.At).time().Sub(minuteOf(h.CreatedAt).time()),
	}
	switch h.Type {
	case HoldPlaced:
		e.Text = fmt.Sprintf("%s has held it until %s, so its destructive requests are refused", h.CreatedBy, until)
		if h.Comment != "" {
			e.Text += fmt.Sprintf(" (%.200s)", h.Comment)
		}
		e.Confidence = "Certain: it is in the change log."
		e.Fix = "The API's owner must act: release it when it is safe."
	case HoldObserved:
		e.Text = fmt.Sprintf("the brake would have held it until %s, but only observes: %s", until, h.Comment)
		e.Confidence = "Certain that it went past its budget; nothing was refused."
		e.Fix = "The API's owner must act if this is a loop: hold it, or set brake.mode to enforce."
	default:
		e.Text = fmt.Sprintf("the brake refuses its destructive requests until %s: %s", until, h.Comment)
	}
	return e
}
