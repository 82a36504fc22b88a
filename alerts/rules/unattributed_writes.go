package rules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// UnattributedWrites flags a service on which destructive writes with no agent id rise far above their usual level.
const UnattributedWrites Name = "unattributed_writes"

type unattributedWrites struct {
	Common         `yaml:",inline"`
	MinDestructive uint64         `yaml:"min_destructive_writes" json:"min_destructive_writes"`
	Factor         float64        `yaml:"factor" json:"factor"`
	BaselineGap    model.Duration `yaml:"baseline_gap" json:"baseline_gap"`
}

func (*unattributedWrites) describe() Description {
	return Description{
		Name: UnattributedWrites, Title: "Destructive writes with no agent id", Rank: 80, About: AboutService,
		Runbook: Runbook{
			Meaning: "Requests that name no agent destroy far more than they usually do. An agent may have lost its " +
				"`X-Agent-ID`, and no other rule can see it. These lines are counted but not stored.",
			Steps: []string{
				"Find them in the gateway's own log, and see which account and user agent they have.",
				"If it is an agent, stop it, and have it send its id.",
			},
			IfExpected: "Silence a bulk deletion by people that you know is coming. Later ones of that size do " +
				"not alert.",
		},
	}
}

func (r *unattributedWrites) setDefaults() {
	r.MinDestructive, r.Factor, r.BaselineGap = 50, 3, model.Duration(2*time.Hour)
}

func (r *unattributedWrites) validate() error {
	return cmp.Or(validCount("min_destructive_writes", r.MinDestructive), validRange("factor", r.Factor, 1_000_000),
		validSpan("baseline_gap", r.BaselineGap, time.Minute))
}

func (r *unattributedWrites) conditions(p *Policy) Conditions {
	return Conditions{
		Notice: "as for a warning, but the log is too new to show their usual level",
		Warning: fmt.Sprintf("%d destructive writes with no agent id in %s, and over %v times the busiest hour before",
			r.MinDestructive, p.short(), r.Factor),
	}
}

func (r *unattributedWrites) check(o *Observation) Result {
	h, all := o.History.unattributed, func(w Window) uint64 { return w.Of(metrics.Requests) }
	if h == nil {
		return Result{}
	}
	count := all(h.minutes.between(o.Short.from, o.Short.to))
	if count < r.MinDestructive || !o.inFull(o.History) {
		return Result{}
	}
	baselineEnd := minuteOf(o.At.Add(-time.Duration(r.BaselineGap)))
	baseline := h.hoursBefore(baselineEnd, habitsLength)
	busiest := busiestOf(baseline, all)
	if float64(count) <= r.Factor*float64(busiest.count)*max(1, o.Short.length().Hours()) {
		return Result{}
	}
	severity, confidence := Warning, "Certain that it is out of the ordinary; people's own bulk work would look "+
		"the same."
	if baseline.steps()+o.History.hoursBefore(baselineEnd, habitsLength).steps() == 0 {
		severity, confidence = Notice, "Not sure: the log is too new to show their usual level."
	}
	return counted(severity, count, func() Explanation {
		return Explanation{
			Text: fmt.Sprintf("%s in %s named no agent; %s", wording.Plural(count, "destructive write"),
				wording.Span(o.Short.length()), busiest.describe("the "+wording.Span(habitsLength)+" before")),
			Confidence: confidence,
			Fix: "The API's owner must act: find them in the gateway's log. If an agent has stopped sending " +
				"X-Agent-ID, no rule is watching it.",
		}
	})
}
