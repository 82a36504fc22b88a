package rules

import (
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// DryRunLow flags a new agent that writes without trying its writes out.
const DryRunLow Name = "dry_run_low"

type dryRunLow struct {
	Common `yaml:",inline"`
}

func (*dryRunLow) describe() Description {
	return Description{
		Name: DryRunLow, Title: "Too few dry runs", Rank: 71, About: AboutAgent,
		Reads: bandCounts(), ReadsOfService: []metrics.Count{metrics.DryRuns},
		Runbook: Runbook{
			Meaning: "A new agent makes real writes without previewing them, while it is most likely to be wrong " +
				"about the API.",
			Steps: []string{
				"Check that it really is new. An old agent looks new under a new id, and in a new log.",
				"Open its writes, and look at what the destructive ones changed.",
				"Ask its maker to send a dry run before each kind of write that it has not made before.",
			},
			IfExpected: "Pin an agent that is not new with `agentvitals phase --agent ID steady`, or all that are " +
				"known with `agentvitals phase --existing steady`.",
		},
	}
}

func (*dryRunLow) setDefaults() {}

func (*dryRunLow) validate() error { return nil }

func (*dryRunLow) conditions(p *Policy) Conditions {
	return Conditions{
		Notice:  fmt.Sprintf("the share is below the band, over %d or more writes in %s", p.MinWrites, p.long()),
		Warning: unlikely + ", or blatant on its first day", Critical: almostCertain,
	}
}

func (*dryRunLow) check(o *Observation) Result {
	limit := o.Policy.Bands.Of(o.Phase).Low
	if limit == 0 {
		return Result{}
	}
	mayBeOlder := !o.Pinned && o.FirstWrite.Sub(o.Service.FirstRequest) < time.Duration(o.Policy.NewServiceFor)
	lacksDryRuns := func() bool { return o.Long.Of(metrics.DryRuns) == 0 && !o.hasShown(metrics.DryRuns) }
	blatant := func(share float64) bool { return share <= limit/5 && !o.stillWorking() }

	result := checkBand(o, bound{below, limit}, blatant, func(e evidence) Explanation {
		explanation := explainBand(o, e, limit)
		explanation.Only = metrics.Writes
		explanation.Fix = "The agent's maker must act: have it send a dry run before each kind of write that it has " +
			"not made before."
		if mayBeOlder {
			explanation.Text += " (if it is older than this log, mark it as established with `agentvitals phase " +
				"--existing steady`)"
			explanation.Fix = "The API's owner must act first: this agent appeared when the service's log began, so " +
				"it may " +
				"only look new. Mark the known agents as established with `agentvitals phase --existing steady`, " +
				"or give " +
				"`check` the option `--phase steady`. If it really is new, its maker should have it send dry " +
				"runs first."
		}
		if lacksDryRuns() {
			explanation.Confidence = "Not sure: no agent has ever made a dry run on this service, so the API may " +
				"have none."
		}
		return explanation
	})
	switch {
	case result.Severity == 0:
	case lacksDryRuns(): // that is for no_dry_runs to say, once
		result.Severity, result.KeepsOpen = Notice, 0
	case mayBeOlder:
		result.Severity = min(result.Severity, Warning)
	}
	return result
}
