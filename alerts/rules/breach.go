package rules

import (
	"cmp"
	"fmt"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// Tolerance holds the settings of a rule about requests that break the API's contract.
type Tolerance struct {
	// MinCount such requests, and over MaxShare, raise the flag.
	MinCount uint64  `yaml:"min_count" json:"min_count"`
	MaxShare float64 `yaml:"max_share" json:"max_share"`
	// CriticalCount is how many it takes to wake someone.
	CriticalCount uint64 `yaml:"critical_count" json:"critical_count"`
}

func (t *Tolerance) validate() error {
	return cmp.Or(validCount("min_count", t.MinCount), validShare("max_share", t.MaxShare),
		validCount("critical_count", t.CriticalCount))
}

// worded returns the conditions of a breach, given what its part and its whole are called.
func (t *Tolerance) worded(p *Policy, part, whole string) Conditions {
	return Conditions{
		Notice: fmt.Sprintf("%s %s in %s or in %s, and over %s of %s",
			wording.Number(t.MinCount), part, p.short(), p.long(), wording.ExactPercent(t.MaxShare), whole),
		Warning:  unlikely + ", or twice as many and far over the limit",
		Critical: fmt.Sprintf("%s, %s, and new for this agent", wording.Number(t.CriticalCount), almostCertain),
	}
}

// A breach is one way of breaking the contract, as a share of some requests. Every agent does so now and then.
type breach struct {
	Tolerance
	ratio metrics.Ratio
	// blatant is the share at which twice MinCount are worth a warning, even if they are one burst.
	blatant float64
	// pending is how many of the latest may yet be explained by what an agent at work does next.
	pending uint64
	// harmful means that twice MinCount are worth a notice, however small a share they are.
	harmful bool
}

// knownPast is how many requests, before the long window, show what an agent used to do.
const knownPast = 100

// judge returns the result for a breach. Of the explanation it fills in the confidence and the window.
func (b breach) judge(o *Observation, explain func(evidence) Explanation) Result {
	if o.Long.Of(b.ratio.Part) < b.MinCount {
		return Result{Idle: o.Long.share(b.ratio).Whole == 0}
	}
	c := claim{bound: bound{above, b.MaxShare}, ratio: b.ratio, since: anyTime}
	c.enough = func(w Window) bool { return w.share(b.ratio).Part >= b.MinCount }
	e := o.weigh(c)
	if e.severity == 0 {
		e = b.plainly(o, e)
	}
	confidence := e.confidence
	switch {
	case e.severity > Notice && b.mayYetBeExplained(o):
		e.severity = Notice
		confidence = func() string { return "Not sure yet: what the agent does next may explain these requests." }
	case e.severity == Critical && (e.share.Part < b.CriticalCount || !b.isNew(o)):
		e.severity = Warning
	}
	if e.severity == 0 {
		return Result{}
	}
	return e.result(c, o, c.enough(o.Long), func() Explanation {
		explanation := explain(e)
		explanation.Confidence = cmp.Or(explanation.Confidence, confidence())
		explanation.Only, explanation.Window = b.ratio.Part, e.window.length()
		return explanation
	})
}

func (b breach) exceeds(share metrics.Fraction, count uint64, limit float64) bool {
	return share.Part >= count && bound{above, max(b.MaxShare, limit)}.crossed(share)
}

// plainly raises evidence that chance or habit could explain to a warning if it is blatant,
// or to a notice if the plain condition holds.
func (b breach) plainly(o *Observation, e evidence) evidence {
	in := func(w Window, severity Severity) evidence {
		share := w.share(b.ratio)
		return evidence{severity: severity, window: w, share: share, decisions: float64(share.Whole)}
	}
	for _, w := range [...]Window{o.Long, o.Short, o.Recent} {
		if b.exceeds(w.share(b.ratio), 2*b.MinCount, b.blatant) {
			return in(w, Warning)
		}
	}
	switch {
	case b.exceeds(e.share, b.MinCount, 0), b.harmful && e.share.Part >= 2*b.MinCount:
		e.severity = Notice
	case b.exceeds(o.Short.share(b.ratio), b.MinCount, 0):
		return in(o.Short, Notice)
	}
	return e
}

// mayYetBeExplained reports whether the agent is at work, and the breach does not stand without the latest requests.
func (b breach) mayYetBeExplained(o *Observation) bool {
	latest := min(b.pending, o.Recent.Of(b.ratio.Part))
	for _, w := range [...]Window{o.Short, o.Medium, o.Long} {
		share := w.share(b.ratio)
		share.Part, share.Whole = share.Part-min(share.Part, latest), share.Whole-min(share.Whole, latest)
		if latest == 0 || b.exceeds(share, b.MinCount, 0) {
			return false
		}
	}
	return o.stillWorking()
}

// isNew reports whether the agent has a past in which it kept within the limit. It needs the full history.
func (b breach) isNew(o *Observation) bool {
	past := o.History.hoursBefore(o.Long.from, habitsLength)
	return past.Of(metrics.Requests) >= knownPast && !b.exceeds(past.share(b.ratio), 1, 0)
}

// portion writes "12 of 40 writes in 1 h", for the count before anything is taken from it.
func (b breach) portion(e evidence, noun string) string {
	return fmt.Sprintf("%s of %s in %s", wording.Number(e.window.Of(b.ratio.Part)),
		wording.Plural(e.share.Whole, noun), wording.Span(e.window.length()))
}

// beyondExcuse writes ", and 9 of them …" if the ratio took some from the count, and otherwise nothing.
func (b breach) beyondExcuse(e evidence, rest string) string {
	if e.share.Part == e.window.Of(b.ratio.Part) {
		return ""
	}
	return fmt.Sprintf(", and %s of them %s", wording.Number(e.share.Part), rest)
}

// countsOf returns the counts that some ratios are made of.
func countsOf(ratios ...metrics.Ratio) (counts []metrics.Count) {
	for _, r := range ratios {
		counts = append(append(append(counts, r.Part), r.Less...), r.Whole...)
	}
	return counts
}
