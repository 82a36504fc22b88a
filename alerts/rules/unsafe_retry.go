package rules

import (
	"fmt"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// UnsafeRetry flags an agent that repeats a write which may already have been applied.
const UnsafeRetry Name = "unsafe_retry"

type unsafeRetry struct {
	Common     `yaml:",inline"`
	MinRetries uint64 `yaml:"min_retries" json:"min_retries"`
}

func (*unsafeRetry) describe() Description {
	return Description{
		Name: UnsafeRetry, Title: "Unsafe retries", Rank: 40, About: AboutAgent,
		Reads: []metrics.Count{metrics.Writes, metrics.UnsafeRetries, metrics.PossibleUnsafeRetries},
		Runbook: Runbook{
			Meaning: "A write got no clear answer, and the agent sent it again without an idempotency key and " +
				"without looking whether it had worked. It may have been applied twice.",
			Steps: []string{
				"Open the retries, and look in the API's own data for what was created or charged twice.",
				"Ask the agent's maker to send the same `Idempotency-Key` with every attempt.",
				"If it is only a notice, the log cannot tell a retry from the next write. Log the body's size or a " +
					"digest of it.",
			},
			IfExpected: "If the route changes nothing, as a search by POST does not, list it under `routes.read`.",
		},
	}
}

func (r *unsafeRetry) setDefaults() { r.MinRetries = 1 }

func (r *unsafeRetry) validate() error { return validCount("min_retries", r.MinRetries) }

func (r *unsafeRetry) conditions(p *Policy) Conditions {
	return Conditions{
		Notice:  "as for a warning, but they are only inferred",
		Warning: fmt.Sprintf("%s in %s", wording.Plural(r.MinRetries, "unsafe retry"), p.long()),
	}
}

func (r *unsafeRetry) check(o *Observation) Result {
	if !metrics.UnsafeRetries.Visible(o.Hidden) || o.Long.Of(metrics.Writes) == 0 {
		return Result{Idle: true}
	}
	all, inferred := o.Long.Of(metrics.UnsafeRetries), o.Long.Of(metrics.PossibleUnsafeRetries)
	if all < r.MinRetries {
		return Result{}
	}
	severity := Warning
	if all-inferred < r.MinRetries {
		severity = Notice
	}
	return counted(severity, all, func() Explanation {
		verb, confidence := "repeated", certain
		if severity == Notice {
			verb = "may have repeated"
			confidence = "Not sure: with no key, digest, size or retry count in the log, each may have been a " +
				"different write."
		} else if inferred > 0 {
			confidence = fmt.Sprintf("Certain of %s; the others may have been different writes.",
				wording.Number(all-inferred))
		}
		return Explanation{
			Text: fmt.Sprintf("%s in %s %s a write whose outcome was not known, without the first attempt's "+
				"idempotency key",
				wording.Plural(all, "request"), wording.Span(o.Long.length()), verb),
			Confidence: confidence,
			Fix: "The agent's maker must act: send the same Idempotency-Key with every attempt, or read the " +
				"resource back before trying again. The API's owner should look for writes that were applied twice.",
			Only: metrics.UnsafeRetries, Window: o.Long.length(),
		}
	})
}
