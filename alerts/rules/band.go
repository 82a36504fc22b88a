package rules

import (
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// What dry_run_high and dry_run_low share.

func bandCounts() []metrics.Count {
	counts := []metrics.Count{metrics.Writes}
	for _, basis := range metrics.Bases() {
		ratio := basis.DryRunShare()
		counts = append(append(counts, ratio.Part), ratio.Whole...)
	}
	return counts
}

// blatantWrites is how many times min_writes it takes for a share to be blatant.
const blatantWrites = 5

// checkBand judges the dry-run share against one end of the agent's band. blatant says whether a share
// is so far out that, on the agent's first day, it is worth a warning before its habits have shown.
func checkBand(o *Observation, b bound, blatant func(share float64) bool, explain func(evidence) Explanation) Result {
	p := o.Policy
	c := claim{bound: b, ratio: p.DryRunBasis.DryRunShare(), since: o.phaseSince, deliberate: true}
	c.enough = func(w Window) bool { return min(w.Of(metrics.Writes), w.share(c.ratio).Whole) >= p.MinWrites }
	if !c.enough(o.Long) || !c.ratio.Visible(o.Hidden) {
		return Result{Idle: true}
	}
	e, long := o.weigh(c), o.Long.share(c.ratio)
	holds := c.crossed(long)
	if !holds && e.severity == 0 {
		return e.result(c, o, false, nil)
	}
	if !o.Pinned && !o.CountedBefore(o.FirstWrite.Truncate(time.Minute)) {
		return Result{KeepsOpen: Notice} // older requests are being counted, so its age is in doubt
	}
	firstDay := !o.FirstWrite.Before(o.Long.from.time())
	if e.severity == 0 && firstDay && long.Whole >= blatantWrites*p.MinWrites && blatant(*long.Ratio()) {
		e.severity, e.decisions = Warning, float64(long.Whole)
	}
	return e.result(c, o, holds, func() Explanation { return explain(e) })
}

func explainBand(o *Observation, e evidence, limit float64) Explanation {
	noun := "write"
	switch o.Policy.DryRunBasis {
	case metrics.BasisDestructive:
		noun = "destructive write"
	case metrics.BasisAll:
		noun = "request"
	}
	who := "a " + string(o.Phase)
	if o.Phase == Exploration {
		who = "an exploring"
	}
	band := o.Policy.Bands.Of(o.Phase)
	healthy := "at or under " + wording.ExactPercent(band.High)
	if band.Low > 0 {
		healthy = "between " + wording.ExactPercent(band.Low) + " and " + wording.ExactPercent(band.High)
	}
	return Explanation{
		Text: fmt.Sprintf("%s of %s in %s were dry runs; %s agent stays %s", wording.Percent(*e.share.Ratio(), limit),
			wording.Plural(e.share.Whole, noun), wording.Span(e.window.length()), who, healthy),
		Confidence: e.confidence(),
		Only:       o.Policy.DryRunBasis.DryRunShare().Part, Window: e.window.length(),
	}
}
