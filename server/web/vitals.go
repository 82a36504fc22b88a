package web

import (
	"slices"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/metrics"
)

// vitals are the ratios that an agent is judged by, and what it is judged against.
type vitals struct {
	DryRuns, Consumed, Failed, Retried ratio
	Band                               alerts.Band
	Policy                             *alerts.Policy
	// OffBand is "above" or "below" if the dry-run share is, and a flag says so. Without a flag,
	// the share is of too few writes to mean much, or reaches back into another phase.
	OffBand string
}

func vitalsOf(a *alerts.Agent, n numbers, policy *alerts.Policy) vitals {
	v := vitals{
		DryRuns: n.Ratio(dryRunClass(a.DryRunBasis), "writes"), Consumed: n.Ratio("tokens_consumed", "tokens_issued"),
		Failed: n.Ratio("confirmation_failures", "confirmations"), Retried: n.Ratio("retries", "requests"),
		Band: a.Band, Policy: policy,
	}
	switch a.DryRunBasis {
	case metrics.BasisAll:
		v.DryRuns.Whole = n.Of("requests")
	case metrics.BasisDestructive: // its whole is the sum of two classes, so it has no link
		v.DryRuns.Whole = figure{class: class{Label: "Destructive writes and their dry runs"}, Count: a.Counts.DryRunShare(a.DryRunBasis).Whole}
	}
	v.DryRuns.limits = []float64{a.Band.Low, a.Band.High}
	v.Consumed.limits = []float64{policy.Rules.LowTokenConsumption.MinShare}
	v.Failed.limits = []float64{policy.Rules.ConfirmationFailures.MaxShare}

	flagged := func(rule alerts.Rule) bool {
		return a.DryRunShare != nil && slices.ContainsFunc(a.Flags, func(f alerts.Flag) bool { return f.Rule == rule })
	}
	switch {
	case flagged(alerts.DryRunHigh) && *a.DryRunShare > a.Band.High:
		v.OffBand = "above"
	case flagged(alerts.DryRunLow) && *a.DryRunShare < a.Band.Low:
		v.OffBand = "below"
	}
	return v
}

// dryRunClass returns the class whose share a basis takes.
func dryRunClass(basis metrics.Basis) string {
	if basis == metrics.BasisDestructive {
		return "destructive_dry_runs"
	}
	return "dry_runs"
}

// BandWidth is the length of the band on a gauge.
func (v vitals) BandWidth() string { return width(v.Band.High - v.Band.Low) }
