package rules

import "github.com/agentvitals/agentvitals/metrics"

// IgnoresRateLimit flags an agent that goes on calling when it has been told to wait.
const IgnoresRateLimit Name = "ignores_rate_limit"

type ignoresRateLimit struct {
	Common    `yaml:",inline"`
	Tolerance `yaml:",inline"`
}

var (
	// Each worker of an agent must meet the limit once to learn of it. Those that then wait have done no wrong.
	// One that tries twice and gives up meets it twice for one wait, so each wait excuses two.
	limitedAgain = metrics.Ratio{
		Part: metrics.LimitedAgain, Less: []metrics.Count{metrics.WaitsHeeded, metrics.WaitsHeeded},
		Whole: []metrics.Count{metrics.Requests},
	}
	whileLimited = metrics.Ratio{Part: metrics.CallsWhileLimited, Whole: []metrics.Count{metrics.Requests}}
)

// mostWorkers is how many requests an agent is taken to have under way at once, at most.
const mostWorkers = 100

func (*ignoresRateLimit) describe() Description {
	return Description{
		Name: IgnoresRateLimit, Title: "Rate limits are ignored", Rank: 48, About: AboutAgent,
		Reads: append(countsOf(limitedAgain, whileLimited), metrics.RateLimited),
		Runbook: Runbook{
			Meaning: "The API told the agent to wait, by `Retry-After` or by saying that no quota was left, and the " +
				"agent went on calling. Requests that were already in flight do not count.",
			Steps: []string{
				"Open the requests, and see whether it repeats one call or moves on to the next.",
				"Ask its maker to pause all of the agent's calls until the wait is over, not only the one that " +
					"was refused.",
			},
			IfExpected: "If each route has a limit of its own, raise `max_share` for that service under " +
				"`alerts.overrides`.",
		},
	}
}

func (r *ignoresRateLimit) setDefaults() {
	r.Tolerance = Tolerance{MinCount: 20, MaxShare: 0.1, CriticalCount: 1000}
}

func (r *ignoresRateLimit) conditions(p *Policy) Conditions {
	return r.worded(p, "calls while told to wait, which met the limit again and did not then wait,", "requests")
}

func (r *ignoresRateLimit) check(o *Observation) Result {
	const fix = "The agent's maker must act: after a 429, or when no quota is left, pause all calls until " +
		"Retry-After or the reset has passed."
	refused := breach{Tolerance: r.Tolerance, ratio: limitedAgain, blatant: 0.5, pending: mostWorkers}
	result := refused.judge(o, func(e evidence) Explanation {
		return Explanation{Fix: fix, Text: refused.portion(e, "request") +
			" came while it had been told to wait, and met the rate limit again" +
			refused.beyondExcuse(e, "are not made up for by its waits")}
	})
	// A call that was served may have been under another limit, so it counts only against an agent that seldom waits.
	if limits := o.Long.Of(metrics.RateLimited); result.Severity < Warning &&
		4*o.Long.Of(metrics.WaitsHeeded) < limits {
		served := breach{Tolerance: r.Tolerance, ratio: whileLimited, blatant: 0.9, pending: mostWorkers}
		served.MaxShare = max(r.MaxShare, 0.5)
		other := served.judge(o, func(e evidence) Explanation {
			return Explanation{Fix: fix, Text: served.portion(e, "request") + " came while it had been told to wait"}
		})
		other.Severity = min(other.Severity, Warning)
		result = worse(result, other)
	}
	return result
}
