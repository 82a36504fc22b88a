package rules

import (
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// NoDryRuns flags a service on which new agents write, and nobody has ever made a dry run.
const NoDryRuns Name = "no_dry_runs"

type noDryRuns struct {
	Common `yaml:",inline"`
}

func (*noDryRuns) describe() Description {
	return Description{
		Name: NoDryRuns, Title: "No dry run was ever seen", Rank: 83, About: AboutService, Present: true,
		Reads: []metrics.Count{metrics.DryRuns, metrics.Writes},
		Runbook: Runbook{
			Meaning: "Exploring agents write to a service that has never shown a dry run. The API may have none, " +
				"or its log may not show them. Until it does, their `dry_run_low` stays a notice.",
			Steps: []string{
				"If the API has dry runs under another name, give it under `services.NAME.headers` or `parameters`.",
				"If they are asked for in the body, log them, or use the middleware.",
				"If it has none, consider adding them. They are how a new agent learns without doing harm.",
			},
			IfExpected: "Turn `no_dry_runs` and `dry_run_low` off for the service under `alerts.overrides`.",
		},
	}
}

func (*noDryRuns) setDefaults() {}

func (*noDryRuns) validate() error { return nil }

func (*noDryRuns) conditions(*Policy) Conditions {
	return Conditions{
		Warning: "agents are flagged dry_run_low, and the service has never shown a dry run",
	}
}

func (*noDryRuns) check(o *Observation) Result {
	agents := o.Service.Flagged(DryRunLow)
	if len(agents) == 0 || o.hasShown(metrics.DryRuns) || !o.inFull(o.History) {
		return Result{}
	}
	// One agent's first few sessions may happen to hold no dry run.
	young := o.At.Sub(o.Service.FirstRequest) < time.Duration(o.Policy.NewServiceFor)
	if young && len(agents) == 1 && o.Long.Of(metrics.Writes) < blatantWrites*o.Policy.MinWrites {
		return Result{}
	}
	return counted(Warning, uint64(len(agents)), func() Explanation {
		return Explanation{
			Text: fmt.Sprintf("it has never shown a dry run, so %s without one: %s",
				wording.Plural(len(agents), "exploring agent")+" wrote", wording.List(agents, 10)),
			Confidence: "Certain of the log, which may not show how this API asks for a dry run.",
			Fix: "The API's owner must act: say under services in the configuration how this API asks for a dry run, " +
				"or add dry runs to it. If these agents are not new, run `agentvitals phase --existing steady`.",
			Only: metrics.Writes, Window: o.Long.length(),
		}
	})
}
