package alerts

import (
	"math"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/metrics"
)

// Rule names something that can be wrong. docs/rules.md defines each.
type Rule string

// The rules. IngestSilent is about a service, and the others are about an agent.
const (
	RunawayLoop          Rule = "runaway_loop"
	TokenMisuse          Rule = "token_misuse"
	ConfirmationFailures Rule = "confirmation_failures"
	UnsafeRetry          Rule = "unsafe_retry"
	RetryStorm           Rule = "retry_storm"
	DryRunHigh           Rule = "dry_run_high"
	DryRunLow            Rule = "dry_run_low"
	LowTokenConsumption  Rule = "low_token_consumption"
	IngestSilent         Rule = "ingest_silent"
)

// Rules returns every rule.
func Rules() []Rule {
	var names []Rule
	for _, rule := range rules {
		names = append(names, rule.name)
	}
	return append(names, IngestSilent)
}

// Severity says whether to look or to page. The zero value means that a rule does not hold.
type Severity string

// The severities.
const (
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

func (s Severity) worseThan(other Severity) bool { return s != other && (s == Critical || other == "") }

// An observation is all that the rules know about one agent, or one service, at one time.
type observation struct {
	metrics.AgentKey
	at     time.Time
	policy *Policy

	phase        Phase
	pinned       bool
	firstWrite   *time.Time
	firstRequest time.Time
	lastRequest  time.Time
	long         *metrics.Counts // the agent's, over each window
	short        *metrics.Counts
	// busiestHour is the baseline of runaway_loop. It is set only if needsBaseline.
	busiestHour uint64

	service       *serviceState
	serviceCounts *metrics.Counts // of all its agents, over the long window
	// uncountedSince is the minute of the earliest request that is stored but not yet counted. It may be zero.
	uncountedSince time.Time
}

// setPhase takes the phase from the pin, or if that is empty from the agent's age.
func (o *observation) setPhase(pin Phase) {
	if o.phase, o.pinned = pin, pin != ""; !o.pinned {
		o.phase = o.policy.PhaseByAge(o.firstWrite, o.at)
	}
}

// countedBefore reports whether the counts are complete up to t.
func (o *observation) countedBefore(t time.Time) bool {
	return o.uncountedSince.IsZero() || !o.uncountedSince.Before(t)
}

// A finding is what one rule makes of an observation.
type finding struct {
	severity Severity
	// keepsOpen keeps an alert of this severity or worse open, although there is no flag.
	keepsOpen Severity
	// idle means that there was too little to judge.
	idle bool

	// What the flag rests on, for its message.
	share  metrics.Fraction
	window model.Duration
	// excess is how far beyond its limit the agent is, in requests.
	excess float64
}

type rule struct {
	name    Rule
	setting func(*Thresholds) *Switch
	check   func(*observation) finding
	explain func(*observation, finding) explanation
}

// rules are the rules about an agent, the most alarming first. Nothing changes them.
var rules = [...]rule{
	{RunawayLoop, func(t *Thresholds) *Switch { return &t.RunawayLoop.Switch }, checkRunawayLoop, explainRunawayLoop},
	{TokenMisuse, func(t *Thresholds) *Switch { return &t.TokenMisuse.Switch }, checkTokenMisuse, explainTokenMisuse},
	{ConfirmationFailures, func(t *Thresholds) *Switch { return &t.ConfirmationFailures.Switch }, checkConfirmations, explainConfirmations},
	{UnsafeRetry, func(t *Thresholds) *Switch { return &t.UnsafeRetry.Switch }, checkUnsafeRetry, explainUnsafeRetry},
	{RetryStorm, func(t *Thresholds) *Switch { return &t.RetryStorm.Switch }, checkRetryStorm, explainRetryStorm},
	{DryRunHigh, func(t *Thresholds) *Switch { return &t.DryRunHigh }, checkDryRunHigh, explainDryRunHigh},
	{DryRunLow, func(t *Thresholds) *Switch { return &t.DryRunLow }, checkDryRunLow, explainDryRunLow},
	{LowTokenConsumption, func(t *Thresholds) *Switch { return &t.LowTokenConsumption.Switch }, checkConsumption, explainConsumption},
}

func (r *rule) enabled(o *observation) bool { return r.setting(&o.policy.Rules).Enabled }

// judge applies the rule, unless it is turned off.
func (r *rule) judge(o *observation) finding {
	if !r.enabled(o) {
		return finding{}
	}
	return r.check(o)
}

func checkDryRunHigh(o *observation) finding {
	return checkBand(o, o.policy.Bands.Of(o.phase).High, above)
}

func checkDryRunLow(o *observation) finding {
	f := checkBand(o, o.policy.Bands.Of(o.phase).Low, below)
	if f.severity == Critical && o.mayBeOlder() {
		f.severity = Warning
	}
	return f
}

// mayBeOlder reports whether the agent may only look new because its service's log is.
func (o *observation) mayBeOlder() bool {
	return !o.pinned && o.firstWrite != nil && o.firstWrite.Sub(o.service.firstRequest) < time.Duration(o.policy.NewServiceFor)
}

func checkBand(o *observation, limit float64, beyond side) finding {
	p := o.policy
	enough := func(c *metrics.Counts, share metrics.Fraction) bool {
		return min(c[metrics.Writes], share.Whole) >= p.MinWrites
	}
	long, short := p.DryRunBasis.DryRunShare().Of(o.long), p.DryRunBasis.DryRunShare().Of(o.short)
	var f finding
	switch {
	case !enough(o.long, long):
		return finding{idle: true}
	case beyond.surely(long, limit, p.Windows.LongZ):
		f = beyond.finding(Critical, long, limit, p.Windows.Long)
	case enough(o.short, short) && beyond.surely(short, limit, p.Windows.ShortZ):
		f = beyond.finding(Critical, short, limit, p.Windows.Short)
	case beyond.is(long, limit):
		f = beyond.finding(Warning, long, limit, p.Windows.Long)
	default:
		return finding{}
	}
	if !o.pinned && o.firstWrite != nil && !o.countedBefore(o.firstWrite.Truncate(time.Minute)) {
		return finding{keepsOpen: Warning} // older requests are being counted, so its age is in doubt
	}
	return f
}

func checkConfirmations(o *observation) finding {
	t, w := &o.policy.Rules.ConfirmationFailures, &o.policy.Windows
	long := metrics.Fraction{Part: o.long[metrics.AgentFailures], Whole: o.long[metrics.Confirmations]}
	short := metrics.Fraction{Part: o.short[metrics.AgentFailures], Whole: o.short[metrics.Confirmations]}
	all := metrics.Fraction{Part: o.long[metrics.ConfirmationFailures], Whole: o.long[metrics.Confirmations]}
	switch {
	case long.Part >= t.CriticalFailures && above.surely(long, t.MaxShare, w.LongZ):
		return above.finding(Critical, long, t.MaxShare, w.Long)
	case short.Part >= t.CriticalFailures && above.surely(short, t.MaxShare, w.ShortZ):
		return above.finding(Critical, short, t.MaxShare, w.Short)
	case above.is(all, t.MaxShare):
		return above.finding(Warning, all, t.MaxShare, w.Long)
	}
	return finding{idle: all.Whole == 0}
}

func checkTokenMisuse(o *observation) finding {
	t := &o.policy.Rules.TokenMisuse
	switch {
	case o.serviceCounts[metrics.WithTokenIssued] == 0 || o.long[metrics.Confirmations] == 0:
		return finding{idle: true}
	case o.long[metrics.TokensMisused] >= t.MinMisused:
		return counted(Critical, o.long[metrics.TokensMisused], o.policy.Windows.Long)
	case o.long[metrics.TokensUnverified] >= t.MinUnverified && o.serviceCounts[metrics.TokensIssued] > 0:
		return counted(Warning, o.long[metrics.TokensUnverified], o.policy.Windows.Long)
	}
	return finding{}
}

func checkConsumption(o *observation) finding {
	t, consumed := &o.policy.Rules.LowTokenConsumption, metrics.TokenConsumption.Of(o.long)
	switch {
	case o.serviceCounts[metrics.WithConfirmationToken] == 0 || consumed.Whole < t.MinIssued:
		return finding{idle: true}
	case below.is(consumed, t.MinShare):
		return below.finding(Warning, consumed, t.MinShare, o.policy.Windows.Long)
	}
	return finding{}
}

func checkRunawayLoop(o *observation) finding {
	if !o.needsBaseline() {
		return finding{idle: o.short[metrics.Requests] == 0}
	}
	t, count := &o.policy.Rules.RunawayLoop, o.short[metrics.DestructiveWrites]
	usual := float64(o.busiestHour) * max(1, time.Duration(o.policy.Windows.Short).Hours())
	switch {
	case !o.countedBefore(o.baselineHours().To):
		return finding{keepsOpen: Warning}
	case float64(count) <= t.Factor*usual:
		return finding{keepsOpen: Critical} // a long loop must not become its own baseline
	case below.is(destructiveShare(o.short), t.LoopShare) && (o.lacksHistory() || (o.keepsItsMix() && float64(count) <= 2*t.Factor*usual)):
		return counted(Warning, count, o.policy.Windows.Short) // it may be merely busy
	}
	return counted(Critical, count, o.policy.Windows.Short)
}

// keepsItsMix reports whether the agent's other writes rose with its destructive
// ones, compared with the part of the long window before the short one.
func (o *observation) keepsItsMix() bool {
	now, day := destructiveShare(o.short), destructiveShare(o.long)
	if day.Whole <= now.Whole {
		return false
	}
	return !above.surely(now, float64(day.Part-now.Part)/float64(day.Whole-now.Whole), o.policy.Windows.ShortZ)
}

// lacksHistory reports whether the baseline of runaway_loop holds less than a day of the agent's life.
func (o *observation) lacksHistory() bool {
	return o.at.Sub(o.firstRequest) < time.Duration(o.policy.Rules.RunawayLoop.BaselineGap)+24*time.Hour
}

// destructiveShare leaves dry runs out, or a loop that previews each delete would pass for half innocent.
func destructiveShare(c *metrics.Counts) metrics.Fraction {
	return metrics.Fraction{Part: c[metrics.DestructiveWrites], Whole: c[metrics.Writes] - c[metrics.DryRuns]}
}

// needsBaseline reports whether the first condition of runaway_loop holds.
func (o *observation) needsBaseline() bool {
	t := &o.policy.Rules.RunawayLoop
	return t.Enabled && o.short[metrics.DestructiveWrites] >= t.MinDestructive
}

// baselineHours returns the clock hours among which runaway_loop takes the busiest.
func (o *observation) baselineHours() metrics.Range {
	t := &o.policy.Rules.RunawayLoop
	end := o.at.UTC().Add(-time.Duration(t.BaselineGap)).Truncate(time.Hour)
	return metrics.Range{From: end.Add(-time.Duration(t.Baseline)), To: end}
}

func checkRetryStorm(o *observation) finding {
	t, retries := &o.policy.Rules.RetryStorm, metrics.RetryShare.Of(o.short)
	switch {
	case retries.Part >= t.CriticalRetries && above.is(retries, t.CriticalShare):
		return above.finding(Critical, retries, t.CriticalShare, o.policy.Windows.Short)
	case retries.Part >= t.MinRetries && above.is(retries, t.MaxShare):
		return above.finding(Warning, retries, t.MaxShare, o.policy.Windows.Short)
	}
	return finding{idle: retries.Whole < t.MinRetries}
}

func checkUnsafeRetry(o *observation) finding {
	switch {
	case o.serviceCounts[metrics.WithIdempotencyKey] == 0 || o.long[metrics.Writes] == 0:
		return finding{idle: true}
	case o.long[metrics.UnsafeRetries] >= o.policy.Rules.UnsafeRetry.MinRetries:
		return counted(Warning, o.long[metrics.UnsafeRetries], o.policy.Windows.Long)
	}
	return finding{}
}

// counted returns the finding of a rule that looks at a count, not at a share.
func counted(severity Severity, count uint64, window model.Duration) finding {
	return finding{severity: severity, share: metrics.Fraction{Part: count}, window: window, excess: float64(count)}
}

// A side is the direction in which a share can be beyond its limit.
type side float64

const above, below side = 1, -1

// is reports whether the share is on this side of the limit. A share that
// equals the limit is not: division and the limit's decimal both round to the same float.
func (s side) is(share metrics.Fraction, limit float64) bool {
	return share.Whole > 0 && float64(s)*(float64(share.Part)/float64(share.Whole)-limit) > 0
}

// surely reports whether the share's whole Wilson score interval is on this side
// of the limit. That interval is the limits that lie within z standard errors of the share.
func (s side) surely(share metrics.Fraction, limit, z float64) bool {
	return s.is(share, limit) && s.excess(share, limit) > z*math.Sqrt(float64(share.Whole)*limit*(1-limit))
}

func (s side) excess(share metrics.Fraction, limit float64) float64 {
	return float64(s) * (float64(share.Part) - limit*float64(share.Whole))
}

func (s side) finding(severity Severity, share metrics.Fraction, limit float64, window model.Duration) finding {
	return finding{severity: severity, share: share, window: window, excess: s.excess(share, limit)}
}
