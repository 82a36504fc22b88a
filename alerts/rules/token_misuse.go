package rules

import (
	"cmp"
	"fmt"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// TokenMisuse flags an agent that got through with a token that the API should have refused.
const TokenMisuse Name = "token_misuse"

type tokenMisuse struct {
	Common        `yaml:",inline"`
	MinUnverified uint64 `yaml:"min_unverified" json:"min_unverified"`
	MinMisused    uint64 `yaml:"min_misused" json:"min_misused"`
}

func (*tokenMisuse) describe() Description {
	return Description{
		Name: TokenMisuse, Title: "Tokens are misused", Rank: 20, About: AboutAgent,
		Reads: []metrics.Count{
			metrics.Confirmations, metrics.TokensMisused, metrics.TokensMisdirected, metrics.TokensUnverified,
		},
		ReadsOfService: []metrics.Count{metrics.TokensIssued},
		Runbook: Runbook{
			Meaning: "The API accepted a confirmation token that was spent, another agent's, for another target, " +
				"or issued to nobody. The second step then protects nothing.",
			Steps: []string{
				"Open the requests, and review what they changed.",
				"Make the API accept each token once, and only from the agent and for the target that it was " +
					"issued to.",
				"If the tokens were issued to nobody, first check that the log holds every response that " +
					"hands one out. " +
					"A sampled log does not.",
			},
			IfExpected: "If one program asks under one id and confirms under another, fold the ids with `aliases`.",
		},
	}
}

func (r *tokenMisuse) setDefaults() { r.MinUnverified, r.MinMisused = 3, 1 }

func (r *tokenMisuse) validate() error {
	return cmp.Or(validCount("min_unverified", r.MinUnverified), validCount("min_misused", r.MinMisused))
}

func (r *tokenMisuse) conditions(p *Policy) Conditions {
	return Conditions{
		Warning: fmt.Sprintf("%s in %s that was issued for another target, or %s that the log shows being "+
			"issued to nobody",
			wording.Plural(r.MinMisused, "accepted token"), p.long(), wording.Number(r.MinUnverified)),
		Critical: fmt.Sprintf("%s in %s that the API should have refused", wording.Plural(r.MinMisused,
			"accepted token"), p.long()),
	}
}

func (r *tokenMisuse) check(o *Observation) Result {
	if !metrics.TokensMisused.Visible(o.Hidden) || o.Long.Of(metrics.Confirmations) == 0 {
		return Result{Idle: true}
	}
	accepted := func(severity Severity, count metrics.Count, which, confidence, fix string) Result {
		n := o.Long.Of(count)
		return counted(severity, n, func() Explanation {
			return Explanation{
				Text: fmt.Sprintf("the API accepted %s in %s with a token that %s",
					wording.Plural(n, "confirmation"), wording.Span(o.Long.length()), which),
				Confidence: confidence, Fix: "The API's owner must act: " + fix, Only: count, Window: o.Long.length(),
			}
		})
	}
	switch {
	case o.Long.Of(metrics.TokensMisused) >= r.MinMisused:
		return accepted(Critical, metrics.TokensMisused, "was already spent or was issued to another agent", certain,
			"accept each token once, and only from the agent that it was issued to. Then review what these "+
				"requests changed.")
	case o.Long.Of(metrics.TokensMisdirected) >= r.MinMisused:
		return accepted(Warning, metrics.TokensMisdirected, "was issued for destroying something else",
			"Certain that the targets differ; a token that is meant to cover several would look the same.",
			"accept a token only for the target that it was issued for. Then review what these requests removed.")
	case o.Long.Of(metrics.TokensUnverified) >= r.MinUnverified && o.hasShown(metrics.TokensIssued):
		return accepted(Warning, metrics.TokensUnverified, "the log shows being issued to nobody",
			"Certain if the log is complete; a log that misses some responses would look the same.",
			"check that the API verifies tokens, and that the log holds every response that hands one out.")
	}
	return Result{}
}
