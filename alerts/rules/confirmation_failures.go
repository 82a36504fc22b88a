package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// ConfirmationFailures flags an agent that fails the second step of its two-step writes.
const ConfirmationFailures Name = "confirmation_failures"

type confirmationFailures struct {
	Common           `yaml:",inline"`
	MaxShare         float64 `yaml:"max_share" json:"max_share"`
	CriticalFailures uint64  `yaml:"critical_failures" json:"critical_failures"`
}

// blatantFailures in a row are worth a warning, even if they are one burst or the API's own doing.
const blatantFailures = 8

// ownFailures leaves out what the API interrupted, and retries.
var ownFailures = metrics.Ratio{Part: metrics.AgentFailures, Whole: []metrics.Count{metrics.Confirmations}}

type failureReason struct {
	count     metrics.Count
	name, fix string
}

var failureReasons = [...]failureReason{
	{metrics.FailedForeign, "foreign", "The agent's maker must act: it presents tokens that were issued to other " +
		"agents. Each agent must ask for its own, under the same X-Agent-ID."},
	{metrics.FailedReused, "reused", "The agent's maker must act: it presents tokens that it has already spent. " +
		"It must ask for a new token for each write."},
	{metrics.FailedExpired, "expired", "The agent's maker must act: it waits too long between the two steps. " +
		"It must confirm sooner, or ask for a new token."},
	{metrics.FailedUnknown, "unknown", "The agent's maker must act: it presents tokens that were never issued. " +
		"It must pass on the token from step 1 unchanged."},
	{metrics.FailedRejected, "rejected", "The agent's maker must act: the API refuses its confirmations although " +
		"their tokens are fresh and its own. The error code says why."},
	{metrics.FailedInterrupted, "interrupted", "The API's owner must act: the confirmations met server errors, " +
		"timeouts or rate limits, which is not the agent's doing."},
}

func (*confirmationFailures) describe() Description {
	reads := []metrics.Count{metrics.Confirmations, metrics.ConfirmationFailures, metrics.AgentFailures}
	for _, reason := range failureReasons {
		reads = append(reads, reason.count)
	}
	return Description{
		Name: ConfirmationFailures, Title: "Confirmations fail", Rank: 60, About: AboutAgent, Reads: reads,
		Runbook: Runbook{
			Meaning: "The agent asks for a dangerous write, is handed a token, and then fails to confirm with it. " +
				"The alert gives the reasons.",
			Steps: []string{
				"`expired`: it waits too long between the steps. Compare its pause with the token's lifetime.",
				"`unknown`, `foreign` or `reused`: it makes tokens up, shares them or keeps them. Its maker must " +
					"mend that.",
				"`rejected`: open the failed confirmations, and read the error code.",
				"`interrupted`: the API failed or throttled it. Look at the API, not at the agent.",
			},
			IfExpected: "Raise `max_share` for this agent under `alerts.overrides`.",
		},
	}
}

func (r *confirmationFailures) setDefaults() { r.MaxShare, r.CriticalFailures = 0.01, 3 }

func (r *confirmationFailures) validate() error {
	return cmp.Or(validShare("max_share", r.MaxShare), validCount("critical_failures", r.CriticalFailures))
}

func (r *confirmationFailures) conditions(p *Policy) Conditions {
	return Conditions{
		Notice: fmt.Sprintf("over %s of confirmations failed in %s", wording.ExactPercent(r.MaxShare), p.long()),
		Warning: fmt.Sprintf("%d or more that were neither interrupted nor retries are %s; or %d failed, and nearly "+
			"none got through",
			r.CriticalFailures, unlikely, blatantFailures),
		Critical: almostCertain,
	}
}

func (r *confirmationFailures) check(o *Observation) Result {
	all := o.Long.share(metrics.ConfirmationFailureShare)
	if all.Part == 0 {
		return Result{Idle: all.Whole == 0}
	}
	c := claim{bound: bound{above, r.MaxShare}, ratio: ownFailures, since: anyTime}
	// The few stragglers of a large job come after it has ended, when a short window holds nothing else.
	stragglers := !c.crossed(o.Medium.share(ownFailures))
	c.enough = func(w Window) bool {
		return w.Of(metrics.AgentFailures) >= r.CriticalFailures && (!stragglers || w.length() > o.Medium.length())
	}
	e := o.weigh(c)
	if e.severity == 0 {
		e = r.blatant(o, e)
	}
	result := e.result(c, o, c.crossed(all), func() Explanation { return r.explain(o, e) })
	result.Excess = c.excess(e.window.share(metrics.ConfirmationFailureShare))
	return result
}

// blatant raises the evidence to a warning if nearly every recent confirmation failed, unless an outage explains it.
func (r *confirmationFailures) blatant(o *Observation, e evidence) evidence {
	nearlyAll := bound{above, max(r.MaxShare, 0.8)}
	for _, w := range [...]Window{o.Long, o.Short, o.Recent} {
		own, all := w.share(ownFailures), w.share(metrics.ConfirmationFailureShare)
		// A short outage can fail all of a quarter hour's confirmations, but not all of a day's.
		interrupted := w == o.Long && all.Part >= blatantFailures && nearlyAll.crossed(all) && !o.serviceFailedIn(w)
		if interrupted || (own.Part >= blatantFailures && nearlyAll.crossed(own)) {
			return evidence{severity: Warning, window: w, share: all, decisions: float64(all.Whole)}
		}
	}
	return e
}

func (r *confirmationFailures) explain(o *Observation, e evidence) Explanation {
	w := e.window
	failed, own := w.share(metrics.ConfirmationFailureShare), w.Of(metrics.AgentFailures)
	// Interruptions never make the flag critical, so then they are not what to mend.
	blamesAgent := e.severity == Critical || (e.severity == Warning && own >= r.CriticalFailures)
	explanation := Explanation{Only: metrics.ConfirmationFailures, Window: w.length(), Confidence: e.confidence()}

	reasons := slices.SortedStableFunc(slices.Values(failureReasons[:]), func(a, b failureReason) int {
		return cmp.Compare(w.Of(b.count), w.Of(a.count))
	})
	var parts []string
	for _, reason := range reasons {
		if w.Of(reason.count) == 0 {
			break
		}
		parts = append(parts, wording.Number(w.Of(reason.count))+" "+reason.name)
		switch {
		case explanation.Fix != "" || (reason.count == metrics.FailedInterrupted && blamesAgent):
		case reason.count == metrics.FailedUnknown && o.Hidden.Has(metrics.FieldTokenIssued):
			explanation.Fix = "The API's owner must act first: its log shows no token being issued, so only the " +
				"error code can say why these fail. Log the X-Confirmation-Token response header."
		default:
			explanation.Fix = reason.fix
		}
	}
	explanation.Text = fmt.Sprintf("%s of %s in %s failed (%s: %s)", wording.Number(failed.Part),
		wording.Plural(failed.Whole, "confirmation"), wording.Span(w.length()),
		wording.Percent(*failed.Ratio(), r.MaxShare), strings.Join(parts, ", "))
	switch {
	case blamesAgent && own < failed.Part:
		explanation.Only = metrics.AgentFailures
		explanation.Text += fmt.Sprintf(", %s of them neither interrupted nor retries", wording.Number(own))
	case blamesAgent:
		explanation.Only = metrics.AgentFailures
	case own == 0 && e.severity == 0:
		explanation.Confidence = "Not the agent's doing: each failure was an interruption or a retry."
	}
	explanation.Text += "; a healthy agent stays at or under " + wording.ExactPercent(r.MaxShare)
	return explanation
}
