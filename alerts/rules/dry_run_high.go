package rules

import (
	"fmt"
	"math"
)

// DryRunHigh flags an agent that previews more of its writes than its phase calls for.
const DryRunHigh Name = "dry_run_high"

type dryRunHigh struct {
	Common `yaml:",inline"`
}

func (*dryRunHigh) describe() Description {
	return Description{
		Name: DryRunHigh, Title: "Too many dry runs", Rank: 70, About: AboutAgent, Reads: bandCounts(),
		Runbook: Runbook{
			Meaning: "The agent keeps previewing writes when it should be making them. It may be stuck, or unsure " +
				"of the API.",
			Steps: []string{
				"Open its dry runs. The same target again and again means that it is stuck.",
				"See when the share rose, and ask its maker what changed then: a prompt, a model or a release.",
				"Check that its real writes still succeed. An agent that is refused often falls back to previews.",
			},
			IfExpected: "An agent that plans before it applies stays near 50%. Give it a band of its own under " +
				"`alerts.overrides`, such as `bands: {steady: {high: 0.6}}`.",
		},
	}
}

func (*dryRunHigh) setDefaults() {}

func (*dryRunHigh) validate() error { return nil }

func (*dryRunHigh) conditions(p *Policy) Conditions {
	return Conditions{
		Notice:  fmt.Sprintf("the share is above the band, over %d or more writes in %s", p.MinWrites, p.long()),
		Warning: unlikely + ", or blatant on its first day", Critical: almostCertain,
	}
}

func (*dryRunHigh) check(o *Observation) Result {
	limit := o.Policy.Bands.Of(o.Phase).High
	// A job that previews first passes through any share on its way down, and one with hardly a real write has
	// yet to begin them. Both are waited for.
	blatant := func(share float64) bool { return share >= max(limit, 0.85) && share <= 0.95 && !o.stillWorking() }
	return checkBand(o, bound{above, limit}, blatant, func(e evidence) Explanation {
		share, explanation := *e.share.Ratio(), explainBand(o, e, limit)
		if share >= 0.4 && share <= 0.6 {
			explanation.Text += " (if it previews every write by design, give it its own band under alerts.overrides)"
		}
		explanation.Fix = fmt.Sprintf("The agent's maker must act: it keeps previewing writes, so it may be stuck or "+
			"unsure of the API. If it is built to preview every write, the API's owner can give it its own band: "+
			"under alerts.overrides, add its agent_id with bands: {%s: {high: %v}}.",
			o.Phase, min(1, max(0.6, math.Ceil(share*10+1)/10)))
		return explanation
	})
}
