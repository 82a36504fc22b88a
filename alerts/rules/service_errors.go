package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// ServiceErrors flags an API that fails or throttles across its agents.
const ServiceErrors Name = "service_errors"

type serviceErrors struct {
	Common    `yaml:",inline"`
	Window    model.Duration `yaml:"window" json:"window"`
	MinAgents uint64         `yaml:"min_agents" json:"min_agents"`
	MinErrors uint64         `yaml:"min_errors" json:"min_errors"`
	// MaxShare is of the minutes in which an agent was at work: those in which it mostly met errors.
	MaxShare float64 `yaml:"max_share" json:"max_share"`
}

func (*serviceErrors) describe() Description {
	return Description{
		Name: ServiceErrors, Title: "The API fails", Rank: 81, About: AboutService,
		Reads: []metrics.Count{metrics.Requests, metrics.ServerErrors, metrics.RateLimited},
		Runbook: Runbook{
			Meaning: "The API answers several agents at once with server errors or rate limits. Their interrupted " +
				"confirmations and reasonable retries are put down to this, and raise no more than a notice.",
			Steps: []string{
				"Treat it as an outage of the API, or a quota that is too tight.",
				"Afterwards, list the writes that it left in doubt: `agentvitals unresolved --service NAME`.",
			},
			IfExpected: "If you already alert on the API's errors, set `max_severity: notice`. Agents are still " +
				"excused.",
		},
	}
}

func (r *serviceErrors) setDefaults() {
	r.Window, r.MinAgents, r.MinErrors, r.MaxShare = model.Duration(10*time.Minute), 3, 20, 0.2
}

func (r *serviceErrors) validate() error {
	return cmp.Or(validSpan("window", r.Window, time.Minute), validCount("min_errors", r.MinErrors),
		validShare("max_share", r.MaxShare), must(r.MinAgents >= 1 && r.MinAgents <= metrics.NamedFailures,
			"min_agents", r.MinAgents, fmt.Sprint("from 1 to ", metrics.NamedFailures)))
}

func (r *serviceErrors) conditions(*Policy) Conditions {
	return Conditions{
		Warning: fmt.Sprintf("%d server errors or rate limits in %s, across %d agents and in over %s of the minutes "+
			"in which an agent was at work",
			r.MinErrors, wording.Span(r.Window), r.MinAgents, wording.ExactPercent(r.MaxShare)),
	}
}

// failing returns the share of agents' minutes that failed in a window of a service's history, and some of the agents.
// Counting agents and not requests keeps one that hammers from passing for an outage.
func failing(h *History, w Window, names bool) (share metrics.Fraction, agents []string) {
	byStart := func(f failureMinute, start minute) int { return cmp.Compare(f.start, start) }
	first, _ := slices.BinarySearchFunc(h.failures, w.from, byStart)
	for _, f := range h.failures[first:] {
		if f.start >= w.to {
			break
		}
		share.Part, share.Whole = share.Part+uint64(f.Failing), share.Whole+uint64(f.Agents)
		if names {
			agents = append(agents, f.Names...)
		}
	}
	slices.Sort(agents)
	return share, slices.Compact(agents)
}

func errorsIn(w Window) uint64 { return w.Of(metrics.ServerErrors) + w.Of(metrics.RateLimited) }

// holds reports whether the service was failing in a window of its history.
func (r *serviceErrors) holds(h *History, w Window) bool {
	if errorsIn(w) < r.MinErrors {
		return false
	}
	if share, _ := failing(h, w, false); !(bound{above, r.MaxShare}).crossed(share) {
		return false
	}
	_, agents := failing(h, w, true)
	return uint64(len(agents)) >= r.MinAgents
}

// serviceFailedIn reports whether an agent's service was failing at some time in one of the agent's windows.
// It does so even if the rule is turned off.
func (o *Observation) serviceFailedIn(w Window) bool {
	r, h := &o.Service.Policy.Rules.ServiceErrors, o.Service.History
	if !o.inFull(h) {
		return false
	}
	outages := h.outages.of(r, func() (ends []minute) {
		// An agent's own trouble shows at once, and the service's only once enough of the window is bad.
		for _, f := range h.failures {
			failed := func(length minute) bool { return r.holds(h, h.minutes.between(f.start+1-length, f.start+1)) }
			if f.Failing > 0 && (failed(minutesIn(time.Duration(r.Window))) || failed(2)) {
				ends = append(ends, f.start)
			}
		}
		return ends
	})
	i, _ := slices.BinarySearch(outages, w.from)
	return i < len(outages) && outages[i] < w.to
}

func (r *serviceErrors) check(o *Observation) Result {
	h := o.History
	if time.Duration(r.Window) > o.Short.length() && !o.inFull(h) {
		return Result{}
	}
	w := o.Long.since(o.Long.to - minutesIn(time.Duration(r.Window)))
	if !r.holds(h, w) || !o.inFull(h) {
		return Result{Idle: w.Of(metrics.Requests) == 0}
	}
	now, agents := failing(h, w, true)
	usual, _ := failing(h, h.minutes.between(o.Long.from, min(w.from, o.Short.from)), false)
	if usual.Whole >= now.Whole && *now.Ratio() <= 3**usual.Ratio() {
		return Result{KeepsOpen: Warning} // it always throttles, or the outage has become its own baseline
	}
	return counted(Warning, errorsIn(w), func() Explanation {
		e := Explanation{
			Confidence: "Unlikely to be any one agent's doing.", Only: metrics.ServerErrors, Window: w.length(),
			Fix: "The API's owner must act: treat it as an outage, and afterwards list the writes that it left " +
				"in doubt with `agentvitals unresolved`.",
		}
		if w.Of(metrics.RateLimited) > w.Of(metrics.ServerErrors) {
			e.Only = metrics.RateLimited
			e.Fix = "The API's owner must act: check whether the rate limit is meant to hold back this many agents."
		}
		e.Text = fmt.Sprintf("it answered %s in %s with %s and %s, across agents such as %s",
			wording.Plural(w.Of(metrics.Requests), "request"), wording.Span(w.length()),
			wording.Plural(w.Of(metrics.ServerErrors), "server error"), wording.Plural(w.Of(metrics.RateLimited),
				"rate limit"),
			wording.List(agents[:min(3, len(agents))], 3))
		return e
	})
}
