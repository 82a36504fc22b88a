package rules

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// SkippedConfirmation flags an agent that gets a destructive write through without the token that others are asked for.
const SkippedConfirmation Name = "skipped_confirmation"

type skippedConfirmation struct {
	Common `yaml:",inline"`
	// MaxShare is of the writes that went through with no token, on an operation that is still taken to ask for one.
	Tolerance `yaml:",inline"`
	MinTokens uint64 `yaml:"min_tokens" json:"min_tokens"`
}

func (*skippedConfirmation) describe() Description {
	return Description{
		Name: SkippedConfirmation, Title: "Confirmation is skipped", Rank: 24, About: AboutAgent,
		Reads:          []metrics.Count{metrics.UnconfirmedWrites, metrics.TokensIssued, metrics.Confirmations},
		ReadsOfService: []metrics.Count{metrics.TokensIssued},
		Runbook: Runbook{
			Meaning: "The API carried out a destructive write with no confirmation token, on an operation for " +
				"which it otherwise hands one out first. There is a way round the second step.",
			Steps: []string{
				"Open the requests of that operation, and review what they removed.",
				"Compare them with requests that were asked for a token. Look for a parameter such as `force`, " +
					"a wider right, or an older version of the route.",
				"Close that way, or make sure that this agent is meant to have it.",
			},
			IfExpected: "If this agent is exempt, turn the rule off for it under `alerts.overrides`.",
		},
	}
}

func (r *skippedConfirmation) setDefaults() {
	r.Tolerance, r.MinTokens = Tolerance{MinCount: 3, MaxShare: 0.02, CriticalCount: 10}, 10
}

func (r *skippedConfirmation) validate() error {
	return cmp.Or(r.Tolerance.validate(), validCount("min_tokens", r.MinTokens))
}

func (r *skippedConfirmation) conditions(p *Policy) Conditions {
	return Conditions{
		Notice: fmt.Sprintf("%s with no token in %s, on an operation that otherwise asked for %s and let at most %s "+
			"through without", wording.Plural(r.MinCount, "destructive write"), p.long(),
			wording.Plural(r.MinTokens, "token"), wording.ExactPercent(r.MaxShare)),
		Warning:  "the difference is " + unlikely + ", and it has not left as many tokens unused",
		Critical: fmt.Sprintf("%s, and it used to confirm that operation", wording.Number(r.CriticalCount)),
	}
}

// unconfirmed returns the writes of an operation that went through with no token, of those and the two-step ones.
// The operation may be that of either step, or of both.
func unconfirmed(operation string, windows ...Window) (share metrics.Fraction) {
	for _, w := range windows {
		skipped := w.ofPart(metrics.UnconfirmedWrites, operation)
		share.Part += skipped
		share.Whole += skipped + max(w.ofPart(metrics.TokensIssued, operation),
			w.ofPart(metrics.Confirmations, operation))
	}
	return share
}

// pastAndPresent returns the week before the long window of an observation, and the minutes since.
func pastAndPresent(o *Observation, h *History) (past, present Window) {
	past = h.hoursBefore(o.Long.from, metrics.TokenHistory)
	return past, h.minutes.between(past.to, o.Long.to)
}

// asks reports whether the API asked for a token in nearly all of enough writes.
func (r *skippedConfirmation) asks(share metrics.Fraction) bool {
	return share.Whole >= share.Part+r.MinTokens && !bound{above, r.MaxShare}.crossed(share)
}

func (r *skippedConfirmation) check(o *Observation) (result Result) {
	if !metrics.UnconfirmedWrites.Visible(o.Hidden) || o.Long.Of(metrics.UnconfirmedWrites) < r.MinCount ||
		!o.hasShown(metrics.TokensIssued) || !o.inFull(o.Service.History) {
		return Result{}
	}
	past, present := pastAndPresent(o, o.Service.History)
	for _, operation := range slices.Sorted(maps.Keys(o.FirstApplied)) {
		all := unconfirmed(operation, past, present)
		if all.Part < r.MinCount || all.Whole < all.Part+r.MinTokens || !o.inFull(o.History) {
			continue
		}
		// What is usual is what other agents meet or, failing that, what all did until lately.
		ownPast, ownPresent := pastAndPresent(o, o.History)
		own := unconfirmed(operation, ownPast, ownPresent)
		usual := metrics.Fraction{
			Part: all.Part - min(all.Part, own.Part), Whole: all.Whole - min(all.Whole, own.Whole),
		}
		if !r.asks(usual) {
			usual = unconfirmed(operation, past)
		}
		if r.asks(usual) {
			result = worse(result, r.compare(o, operation, usual, r.asks(unconfirmed(operation, ownPast))))
		}
	}
	return result
}

// compare judges the agent's writes of one operation against what is usual for it.
func (r *skippedConfirmation) compare(o *Observation, operation string, usual metrics.Fraction, isNew bool) Result {
	own := unconfirmed(operation, o.Long)
	if own.Part < r.MinCount || !(bound{above, r.MaxShare}).crossed(own) {
		return Result{}
	}
	// The likelihood ratio of two shares against one.
	pooled := float64(own.Part+usual.Part) / float64(own.Whole+usual.Whole)
	score := math.Hypot(bound{above, pooled}.score(own), bound{below, pooled}.score(usual))
	issued := o.Long.Of(metrics.TokensIssued)
	unused := issued - min(issued, o.Long.Of(metrics.Confirmations))

	e, w := evidence{severity: Notice, share: own, decisions: float64(own.Whole)}, &o.Policy.Windows
	confidence := e.confidence()
	switch {
	case own.Part < unused+r.MinCount:
		confidence = "Not sure: it was handed about as many tokens, and may present them where the log does not look."
	case score >= w.ShortZ-w.WarningMargin:
		if e.severity = Warning; isNew && score >= w.ShortZ && own.Part >= r.CriticalCount {
			e.severity = Critical
		}
		confidence = e.confidence() + " An API that exempts this agent, or these targets, would look the same."
	}
	return counted(e.severity, own.Part, func() Explanation {
		return Explanation{
			Text: fmt.Sprintf("it got %s through %s in %s with no confirmation token; otherwise the API asked for one "+
				"in %s of %s", operation, wording.Plural(own.Part, "time"), wording.Span(o.Long.length()),
				wording.Number(usual.Whole-usual.Part), wording.Plural(usual.Whole, "such write")),
			Confidence: confidence,
			Fix: "The API's owner must act: find how these requests get round the second step, close that way, " +
				"and review what they removed.",
			Only: metrics.UnconfirmedWrites, Window: o.Long.length(),
		}
	})
}
