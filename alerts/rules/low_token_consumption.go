package rules

import (
	"cmp"
	"fmt"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// LowTokenConsumption flags an agent that starts two-step writes and does not finish them.
const LowTokenConsumption Name = "low_token_consumption"

type lowTokenConsumption struct {
	Common    `yaml:",inline"`
	MinIssued uint64  `yaml:"min_issued" json:"min_issued"`
	MinShare  float64 `yaml:"min_share" json:"min_share"`
}

func (*lowTokenConsumption) describe() Description {
	return Description{
		Name: LowTokenConsumption, Title: "Tokens go unused", Rank: 65, About: AboutAgent,
		Reads:          []metrics.Count{metrics.TokensIssued, metrics.TokensConsumed, metrics.Confirmations},
		ReadsOfService: []metrics.Count{metrics.Confirmations},
		Runbook: Runbook{
			Meaning: "The agent is handed confirmation tokens and seldom uses them. It may believe that the " +
				"first step did the work, and report as done what never happened.",
			Steps: []string{
				"Open the requests that were handed a token, and see whether it asks for the same write again " +
					"and again.",
				"Ask its maker whether it reads the token from the response, and sends the second step.",
			},
			IfExpected: "Where a person turns most of its requests down, lower `min_share` for it under " +
				"`alerts.overrides`.",
		},
	}
}

func (r *lowTokenConsumption) setDefaults() { r.MinIssued, r.MinShare = 20, 0.25 }

func (r *lowTokenConsumption) validate() error {
	return cmp.Or(validCount("min_issued", r.MinIssued), validShare("min_share", r.MinShare))
}

func (r *lowTokenConsumption) conditions(p *Policy) Conditions {
	return Conditions{
		Notice: fmt.Sprintf("%d tokens issued in %s, and under %s consumed", r.MinIssued, p.long(),
			wording.ExactPercent(r.MinShare)),
		Warning: unlikely,
	}
}

func (r *lowTokenConsumption) check(o *Observation) Result {
	ratio, limit := metrics.TokenConsumption, bound{below, r.MinShare}
	enough := func(w Window) bool { return w.Of(metrics.TokensIssued) >= r.MinIssued }
	if !ratio.Visible(o.Hidden) || !enough(o.Long) {
		return Result{Idle: true}
	}
	if !limit.crossed(o.Long.share(ratio)) {
		return Result{}
	}
	if o.Long.Of(metrics.Confirmations) == 0 && !o.hasShown(metrics.Confirmations) {
		return Result{Idle: true} // this API takes its tokens somewhere that the log does not see
	}
	// Healthy agents use most of their tokens, so it is enough to be sure of under twice the limit.
	c := claim{bound: bound{below, min(2*r.MinShare, (1+r.MinShare)/2)}, ratio: ratio, since: anyTime, deliberate: true}
	c.enough = func(w Window) bool { return enough(w) && limit.crossed(w.share(ratio)) }
	e := o.weigh(c)
	e.severity = min(e.severity, Warning)
	return e.result(c, o, true, func() Explanation {
		return Explanation{
			Text: fmt.Sprintf("it used %s of the %s issued to it in %s (%s); a healthy agent uses %s or more",
				wording.Number(e.share.Part), wording.Plural(e.share.Whole, "confirmation token"),
				wording.Span(e.window.length()),
				wording.Percent(*e.share.Ratio(), r.MinShare), wording.ExactPercent(r.MinShare)),
			Confidence: e.confidence(),
			Fix: "The agent's maker must act: it starts writes that need confirming and does not finish them. " +
				"Check that it reads the token from the response and sends step 2.",
			Only: metrics.TokensIssued, Window: e.window.length(),
		}
	})
}
