package rules

import (
	"fmt"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// StaleWrites flags an agent that writes again after a conflict without reading first.
const StaleWrites Name = "stale_writes"

type staleWrites struct {
	Common    `yaml:",inline"`
	Tolerance `yaml:",inline"`
}

var blindAfterConflict = metrics.Ratio{Part: metrics.StaleWrites, Whole: []metrics.Count{metrics.Conflicts}}

func (*staleWrites) describe() Description {
	return Description{
		Name: StaleWrites, Title: "Stale writes", Rank: 44, About: AboutAgent, Reads: countsOf(blindAfterConflict),
		Runbook: Runbook{
			Meaning: "The API said that something had changed since the agent read it, and the agent wrote to " +
				"it again without looking. That either fails again or overwrites someone else's work.",
			Steps: []string{
				"Open the stale writes, and check what those that succeeded overwrote.",
				"Ask the agent's maker to read the target again after a 409 or 412, and to decide anew.",
			},
			IfExpected: "If the API's 409 holds the current state, so that no read is needed, turn the rule off " +
				"for that service under `alerts.overrides`.",
		},
	}
}

func (r *staleWrites) setDefaults() {
	r.Tolerance = Tolerance{MinCount: 5, MaxShare: 0.25, CriticalCount: 100}
}

func (r *staleWrites) conditions(p *Policy) Conditions {
	return r.worded(p, "writes after a conflict with no read between", "its conflicts")
}

func (r *staleWrites) check(o *Observation) Result {
	b := breach{Tolerance: r.Tolerance, ratio: blindAfterConflict, blatant: 0.6, harmful: true}
	return b.judge(o, func(e evidence) Explanation {
		return Explanation{
			Text: fmt.Sprintf("it met %s in %s, and %s wrote to the target again without reading it",
				wording.Plural(e.share.Whole, "conflict"), wording.Span(e.window.length()),
				wording.Plural(e.share.Part, "time")),
			Fix: "The agent's maker must act: after a 409 or 412, read the target again before writing to it. " +
				"The API's owner should check what the writes that got through overwrote.",
		}
	})
}
