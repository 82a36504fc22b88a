package rules

import (
	"cmp"
	"fmt"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// RetryStorm flags an agent whose traffic is largely retries.
const RetryStorm Name = "retry_storm"

type retryStorm struct {
	Common          `yaml:",inline"`
	MinRetries      uint64  `yaml:"min_retries" json:"min_retries"`
	MaxShare        float64 `yaml:"max_share" json:"max_share"`
	CriticalRetries uint64  `yaml:"critical_retries" json:"critical_retries"`
	CriticalShare   float64 `yaml:"critical_share" json:"critical_share"`
}

// To poll for something, or to read again after a conflict and then write, is no storm.
var uninformedShare = metrics.Ratio{
	Part: metrics.Retries, Less: []metrics.Count{metrics.InformedRetries}, Whole: []metrics.Count{metrics.Requests},
}

func (*retryStorm) describe() Description {
	return Description{
		Name: RetryStorm, Title: "Retry storm", Rank: 50, About: AboutAgent,
		Reads: []metrics.Count{
			metrics.Requests, metrics.Retries, metrics.PossibleRetries, metrics.PatientRetries, metrics.WaitedRetries,
			metrics.InformedRetries, metrics.ServerErrors,
		},
		Runbook: Runbook{
			Meaning: "Much of what the agent sends is the same requests again. That loads the API and gets it nowhere.",
			Steps: []string{
				"See what the retries follow: `agentvitals retries --agent ID`.",
				"If they follow server errors, mend the API first.",
				"Flat gaps mean no backoff, and a peak at 9 or 27 attempts means one retry loop inside another. " +
					"Tell its maker.",
			},
			IfExpected: "Raise `max_share` and `critical_share` for this agent under `alerts.overrides`.",
		},
	}
}

func (r *retryStorm) setDefaults() {
	r.MinRetries, r.MaxShare, r.CriticalRetries, r.CriticalShare = 20, 0.2, 100, 0.5
}

func (r *retryStorm) validate() error {
	return cmp.Or(validCount("min_retries", r.MinRetries), validShare("max_share", r.MaxShare),
		validCount("critical_retries", r.CriticalRetries), validShare("critical_share", r.CriticalShare))
}

func (r *retryStorm) conditions(p *Policy) Conditions {
	return Conditions{
		Notice: fmt.Sprintf("%d retries in %s, and over %s of requests", r.MinRetries, p.short(),
			wording.ExactPercent(r.MaxShare)),
		Warning: "the same without those that were reasonable or are only inferred, and " + unlikely,
		Critical: fmt.Sprintf("%d such retries, and over %s of requests", r.CriticalRetries,
			wording.ExactPercent(r.CriticalShare)),
	}
}

func (r *retryStorm) check(o *Observation) Result {
	all, limit := o.Short.share(metrics.RetryShare), bound{above, r.MaxShare}
	if blind := o.Short.share(uninformedShare); blind.Part < r.MinRetries || !limit.crossed(blind) {
		return Result{Idle: all.Whole < r.MinRetries}
	}
	own := r.ownRetries(o, false)
	severity := r.severity(o, own)
	if severity > Notice && o.serviceFailedIn(o.Short) {
		own = r.ownRetries(o, true)
		severity = r.severity(o, own)
	}
	return Result{Severity: severity, Excess: limit.excess(all), Explain: func() Explanation {
		return r.explain(o, severity, own)
	}}
}

// ownRetries leaves out those that are only inferred, those that waited as they were told, and as many after
// the API's own errors as a well-behaved client makes: a few for each call or, in an outage, one every few seconds.
func (r *retryStorm) ownRetries(o *Observation, outage bool) metrics.Fraction {
	w := o.Short
	own, waited := w.share(metrics.RetryShare), w.Of(metrics.WaitedRetries)
	calls := own.Whole - own.Part
	allowed := 3 * calls
	if outage {
		allowed = 10*calls + uint64(w.length().Seconds()/10)
	}
	excused := waited + min(allowed, w.Of(metrics.PatientRetries)-min(waited, w.Of(metrics.PatientRetries)))
	own.Part -= min(own.Part, max(excused+w.Of(metrics.InformedRetries), w.Of(metrics.PossibleRetries)))
	return own
}

func (r *retryStorm) severity(o *Observation, own metrics.Fraction) Severity {
	w := &o.Policy.Windows
	switch {
	case own.Part >= r.CriticalRetries && (bound{above, r.CriticalShare}).crossed(own):
		return Critical
	case own.Part >= r.MinRetries && (bound{above, r.MaxShare}).score(own) >= w.ShortZ-w.WarningMargin:
		return Warning
	default:
		return Notice
	}
}

func (r *retryStorm) explain(o *Observation, severity Severity, own metrics.Fraction) Explanation {
	all, limit, were := o.Short.share(metrics.RetryShare), r.MaxShare, "were"
	e := Explanation{
		Confidence: evidence{severity: severity, share: own, decisions: float64(own.Whole)}.confidence(),
		Fix: "The agent's maker must act: limit the attempts, back off with jitter, heed Retry-After, " +
			"and never retry a permanent error.",
		Only: metrics.Retries, Window: o.Short.length(),
	}
	switch {
	case severity == Critical:
		limit = r.CriticalShare
	case severity == Warning:
	case 2*o.Short.Of(metrics.PossibleRetries) > all.Part:
		were = "may have been"
		e.Confidence = "Not sure: with no key, digest, size or retry count in the log, each may have been a " +
			"different write."
	case 2*own.Part < all.Part:
		e.Confidence = "Probably not the agent's doing: most of them were reasonable answers to the API's errors or " +
			"rate limits."
	}
	e.Text = fmt.Sprintf("%s of %s in %s %s retries (%s), over the limit of %s", wording.Number(all.Part),
		wording.Plural(all.Whole, "request"), wording.Span(o.Short.length()), were,
		wording.Percent(*all.Ratio(), limit), wording.ExactPercent(limit))
	if errors := o.Short.Of(metrics.ServerErrors); 2*errors > all.Part {
		e.Fix = fmt.Sprintf("The API's owner must act first: it answered this agent with %s. The agent's maker should "+
			"limit the attempts and back off with jitter.", wording.Plural(errors, "server error"))
	}
	return e
}
