package web

import (
	"slices"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// vitals are the ratios that an agent is judged by, and what it is judged against.
type vitals struct {
	DryRuns, Consumed, Failed, Retried ratio
	Band                               rules.Band
	Policy                             *rules.Policy
	// OffBand is "above" or "below" if the dry-run share is, and a flag says so. Without a flag,
	// the share is of too few writes to mean much, or reaches back into another phase.
	OffBand string
}

func vitalsOf(a *alerts.Agent, n numbers, policy *rules.Policy) vitals {
	v := vitals{
		DryRuns:  n.ratio(a.DryRunBasis.DryRunShare(), a.Band.Low, a.Band.High),
		Consumed: n.ratio(metrics.TokenConsumption, policy.Rules.LowTokenConsumption.MinShare),
		Failed:   n.ratio(metrics.ConfirmationFailureShare, policy.Rules.ConfirmationFailures.MaxShare),
		Retried:  n.ratio(metrics.RetryShare),
		Band:     a.Band, Policy: policy,
	}

	flagged := func(rule rules.Name) bool {
		return a.DryRunShare != nil && slices.ContainsFunc(a.Flags, func(f alerts.Flag) bool { return f.Rule == rule })
	}
	switch {
	case flagged(rules.DryRunHigh) && *a.DryRunShare > a.Band.High:
		v.OffBand = "above"
	case flagged(rules.DryRunLow) && *a.DryRunShare < a.Band.Low:
		v.OffBand = "below"
	}
	return v
}

// BandWidth is the length of the band on a gauge.
func (v vitals) BandWidth() string { return width(v.Band.High - v.Band.Low) }
