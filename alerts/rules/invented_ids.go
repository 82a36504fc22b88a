package rules

import (
	"math"

	"github.com/agentvitals/agentvitals/metrics"
)

// InventedIDs flags an agent that asks for many different things that do not exist.
const InventedIDs Name = "invented_ids"

type inventedIDs struct {
	Common    `yaml:",inline"`
	Tolerance `yaml:",inline"`
}

func (*inventedIDs) describe() Description {
	return Description{
		Name: InventedIDs, Title: "Ids are invented", Rank: 54, About: AboutAgent,
		Reads: countsOf(metrics.GuessedShare),
		Runbook: Runbook{
			Meaning: "The agent asks for many different ids, or operations, that do not exist. It is probably making " +
				"them up, and one day a guess will hit something real.",
			Steps: []string{
				"Compare the shapes of id that it sent with the one that works: see its page, or `agentvitals " +
					"conduct --agent ID`.",
				"Ask its maker to take ids from the API's own responses.",
				"If several agents guess on one operation, describe its parameter: see `agentvitals operations`.",
			},
			IfExpected: "If 404 is an ordinary answer for this agent, as in a look-up, turn the rule off for it " +
				"under `alerts.overrides`.",
		},
	}
}

func (r *inventedIDs) setDefaults() {
	r.Tolerance = Tolerance{MinCount: 20, MaxShare: 0.2, CriticalCount: 5000}
}

func (r *inventedIDs) conditions(p *Policy) Conditions {
	return r.worded(p, "unknown ids, beyond those that it then found, created or deleted,", "requests")
}

func (r *inventedIDs) check(o *Observation) Result {
	// A job may look for all its ids first, and then create them all.
	b := breach{Tolerance: r.Tolerance, ratio: metrics.GuessedShare, blatant: 0.6, pending: math.MaxUint64}
	return b.judge(o, func(e evidence) Explanation {
		return Explanation{
			Text: b.portion(e, "request") + " each asked for a new id or operation that does not exist" +
				b.beyondExcuse(e, "are not explained by what it then found, created or deleted"),
			Fix: "The agent's maker must act: take ids from the API's own responses, and never make them up. " +
				"The API's owner should say in its documentation what an id looks like, and where to get one.",
		}
	})
}
