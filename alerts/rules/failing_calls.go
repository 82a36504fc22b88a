package rules

import (
	"cmp"
	"fmt"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// FailingCalls flags an agent that is mostly refused, or that keeps sending what can never succeed.
const FailingCalls Name = "failing_calls"

type failingCalls struct {
	Common    `yaml:",inline"`
	Tolerance `yaml:",inline"`
	// These are for writes that had already failed for good.
	MinRepeats     uint64  `yaml:"min_repeats" json:"min_repeats"`
	MaxRepeatShare float64 `yaml:"max_repeat_share" json:"max_repeat_share"`
}

var (
	// Unknown ids and rate limits are no refusals, and stale writes are taken out: each has a rule of its own.
	refusedShare = metrics.Ratio{
		Part: metrics.Refusals, Less: []metrics.Count{metrics.StaleWrites}, Whole: []metrics.Count{metrics.Requests},
	}
	hopelessShare = metrics.Ratio{Part: metrics.RepeatedRefusals, Whole: []metrics.Count{metrics.Writes}}
)

func (*failingCalls) describe() Description {
	return Description{
		Name: FailingCalls, Title: "Calls keep failing", Rank: 56, About: AboutAgent,
		Reads: countsOf(refusedShare, hopelessShare, metrics.GuessedShare),
		Runbook: Runbook{
			Meaning: "The API refuses most of what the agent sends, or the agent keeps sending a write that has " +
				"failed for good. Either way its work is not getting done, and it may not know.",
			Steps: []string{
				"Read its errors by code, on its page or with `agentvitals conduct --agent ID`.",
				"For 401 or 403, check its credentials and its rights.",
				"Otherwise ask its maker to stop at a permanent error, and to tell a person.",
			},
			IfExpected: "Raise `max_share` or `max_repeat_share` for this agent under `alerts.overrides`.",
		},
	}
}

func (r *failingCalls) setDefaults() {
	r.Tolerance = Tolerance{MinCount: 20, MaxShare: 0.5, CriticalCount: 1000}
	r.MinRepeats, r.MaxRepeatShare = 10, 0.05
}

func (r *failingCalls) validate() error {
	return cmp.Or(r.Tolerance.validate(),
		validCount("min_repeats", r.MinRepeats), validShare("max_repeat_share", r.MaxRepeatShare))
}

func (r *failingCalls) conditions(p *Policy) Conditions {
	c := r.worded(p, "refusals", "requests")
	c.Notice += fmt.Sprintf("; or %s that had already failed for good, and over %s of writes",
		wording.Plural(r.MinRepeats, "write"), wording.ExactPercent(r.MaxRepeatShare))
	return c
}

func (r *failingCalls) check(o *Observation) Result {
	hopeless := breach{
		Tolerance: Tolerance{r.MinRepeats, r.MaxRepeatShare, r.CriticalCount},
		ratio:     hopelessShare, blatant: 0.2, harmful: true,
	}
	repeats := hopeless.judge(o, func(e evidence) Explanation {
		return Explanation{
			Text: hopeless.portion(e, "write") + " had already failed for good, and failed again",
			Fix: "The agent's maker must act: never send a write again unchanged after a permanent error. " +
				"It should change the request, or stop and tell a person.",
		}
	})
	switch guesses := &o.Policy.Rules.InventedIDs; {
	case repeats.Severity > 0 && guesses.Enabled && guesses.check(o).Severity >= repeats.Severity:
		repeats = Result{} // it writes again to the ids that it made up
	case repeats.Severity >= Warning:
		return repeats // which says more than that it is refused
	}
	refused := breach{Tolerance: r.Tolerance, ratio: refusedShare, blatant: 0.8}
	return worse(refused.judge(o, func(e evidence) Explanation {
		return Explanation{
			Text: "the API refused " + refused.portion(e, "request") + refused.beyondExcuse(e, "were not stale writes"),
			Fix: "The agent's maker must act: read the error codes, and mend the requests or the credentials. " +
				"If other agents are refused as well, the API's owner should look first.",
		}
	}), repeats)
}
