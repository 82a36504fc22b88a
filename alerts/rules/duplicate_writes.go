package rules

import "github.com/agentvitals/agentvitals/metrics"

// DuplicateWrites flags an agent that applies the same write twice.
const DuplicateWrites Name = "duplicate_writes"

type duplicateWrites struct {
	Common    `yaml:",inline"`
	Tolerance `yaml:",inline"`
}

var (
	copiedShare   = metrics.Ratio{Part: metrics.DuplicateCreations, Whole: []metrics.Count{metrics.Writes}}
	repeatedShare = metrics.Ratio{Part: metrics.DuplicateWrites, Whole: []metrics.Count{metrics.Writes}}
)

func (*duplicateWrites) describe() Description {
	return Description{
		Name: DuplicateWrites, Title: "Duplicate writes", Rank: 36, About: AboutAgent,
		Reads: countsOf(copiedShare, repeatedShare),
		Runbook: Runbook{
			Meaning: "A write succeeded, and the agent sent the same one again with no idempotency key or " +
				"under a new one. The API carried out both.",
			Steps: []string{
				"Open the duplicates, and undo what was created or charged twice.",
				"Ask the agent's maker to make one `Idempotency-Key` for each thing that it means to do, not " +
					"for each attempt.",
			},
			IfExpected: "If the route changes nothing, or may be repeated like a heartbeat, list it under " +
				"`routes.read`.",
		},
	}
}

func (r *duplicateWrites) setDefaults() {
	r.Tolerance = Tolerance{MinCount: 3, MaxShare: 0.01, CriticalCount: 20}
}

func (r *duplicateWrites) conditions(p *Policy) Conditions {
	c := r.worded(p, "duplicate writes", "writes")
	c.Warning = "they are duplicate creations, and " + c.Warning
	return c
}

func (r *duplicateWrites) check(o *Observation) Result {
	const fix = "The agent's maker must act: send each write once, and repeat it only under the same " +
		"Idempotency-Key. The API's owner should look for what was created or charged twice."
	if !metrics.DuplicateWrites.Visible(o.Hidden) {
		return Result{Idle: true}
	}
	copies := breach{Tolerance: r.Tolerance, ratio: copiedShare, blatant: 0.2, harmful: true}
	result := copies.judge(o, func(e evidence) Explanation {
		return Explanation{Fix: fix, Text: copies.portion(e, "write") + " created the same thing again"}
	})
	// A heartbeat, a search or a change that sets the same value is also the same write twice.
	repeats := breach{Tolerance: r.Tolerance, ratio: repeatedShare}
	e := evidence{window: o.Long, share: o.Long.share(repeatedShare)}
	if result.Severity > 0 || !repeats.exceeds(e.share, r.MinCount, 0) {
		return result
	}
	return counted(Notice, e.share.Part, func() Explanation {
		return Explanation{
			Text: repeats.portion(e, "write") + " may have applied the same change again",
			Confidence: "Not sure: they repeat a write that had succeeded, but nothing shows that it did " +
				"anything twice.",
			Fix: fix, Only: metrics.DuplicateWrites, Window: o.Long.length(),
		}
	})
}
