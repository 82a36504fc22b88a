package alerts

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/agentvitals/agentvitals/metrics"
)

type counts = metrics.Counts

// A scene is an agent at noon, by default a steady one on an old service whose log shows everything.
type scene struct {
	long, short counts
	change      func(*observation)
	config      string
}

func (s scene) flags(t *testing.T) []Flag {
	o := &observation{
		AgentKey: metrics.AgentKey{Service: "api", AgentID: "bot"}, at: noon, policy: new(configured(t, s.config).Policy),
		phase: Steady, firstWrite: new(noon.Add(-9 * day)), long: &s.long, short: &s.short,
		service:       &serviceState{firstRequest: noon.Add(-30 * day)},
		serviceCounts: &counts{metrics.TokensIssued: 1, metrics.WithTokenIssued: 1, metrics.WithConfirmationToken: 1, metrics.WithIdempotencyKey: 1},
	}
	if s.change != nil {
		s.change(o)
	}
	return (&survey{inRange: &totals{}}).agent(o).Flags
}

func exploring(o *observation) { o.phase = Exploration }

func exploringOnANewService(o *observation) {
	o.phase, o.firstWrite = Exploration, new(o.service.firstRequest.Add(day-1))
}

func newcomer(age time.Duration) func(*observation) {
	return func(o *observation) { o.firstRequest = noon.Add(-age) }
}

func refused(confirmations, failures, own uint64) counts {
	return counts{metrics.Confirmations: confirmations, metrics.ConfirmationFailures: failures, metrics.AgentFailures: own,
		metrics.FailedExpired: own, metrics.FailedInterrupted: failures - own}
}

func TestEachRuleAtItsEdges(t *testing.T) {
	busiest := func(n uint64) func(*observation) { return func(o *observation) { o.busiestHour = n } }
	mix := func(writes, destructive uint64) counts {
		return counts{metrics.Writes: writes, metrics.DestructiveWrites: destructive}
	}
	blind := func(o *observation) { o.serviceCounts = &counts{} }
	for name, c := range map[string]struct {
		scene
		want string
	}{
		"19 writes":                    {scene{long: counts{metrics.Writes: 19, metrics.DryRuns: 19}}, ""},
		"20 writes":                    {scene{long: counts{metrics.Writes: 20, metrics.DryRuns: 20}}, "critical dry_run_high"},
		"steady at 10%":                {scene{long: counts{metrics.Writes: 100, metrics.DryRuns: 10}}, ""},
		"steady just over":             {scene{long: counts{metrics.Writes: 10000, metrics.DryRuns: 1001}}, "warning dry_run_high"},
		"steady, not quite surely":     {scene{long: counts{metrics.Writes: 100, metrics.DryRuns: 18}}, "warning dry_run_high"},
		"steady, surely":               {scene{long: counts{metrics.Writes: 100, metrics.DryRuns: 20}}, "critical dry_run_high"},
		"only the last hour is surely": {scene{long: counts{metrics.Writes: 1000, metrics.DryRuns: 8}, short: counts{metrics.Writes: 20, metrics.DryRuns: 8}}, "critical dry_run_high"},
		"an hour needs z = 4":          {scene{long: counts{metrics.Writes: 1000, metrics.DryRuns: 7}, short: counts{metrics.Writes: 20, metrics.DryRuns: 7}}, ""},
		"an hour needs 20 writes":      {scene{long: counts{metrics.Writes: 1000, metrics.DryRuns: 19}, short: counts{metrics.Writes: 19, metrics.DryRuns: 19}}, ""},
		"exploring at 30%":             {scene{long: counts{metrics.Writes: 100, metrics.DryRuns: 30}, change: exploring}, ""},
		"exploring at 29%":             {scene{long: counts{metrics.Writes: 100, metrics.DryRuns: 29}, change: exploring}, "warning dry_run_low"},
		"exploring at 0%":              {scene{long: counts{metrics.Writes: 100}, change: exploring}, "critical dry_run_low"},
		"on a new service":             {scene{long: counts{metrics.Writes: 100}, change: exploringOnANewService}, "warning dry_run_low"},
		"pinned on a new service":      {scene{long: counts{metrics.Writes: 100}, change: func(o *observation) { exploringOnANewService(o); o.pinned = true }}, "critical dry_run_low"},
		"basis all":                    {scene{long: counts{metrics.Requests: 1000, metrics.Writes: 100, metrics.DryRuns: 50}, config: "dry_run_basis: all"}, ""},
		"basis all, reading only":      {scene{long: counts{metrics.Requests: 1000}, change: exploring, config: "dry_run_basis: all"}, ""},
		"basis destructive":            {scene{long: counts{metrics.Writes: 900, metrics.DryRuns: 20, metrics.DestructiveDryRuns: 20}, config: "dry_run_basis: destructive"}, "critical dry_run_high"},
		"turned off":                   {scene{long: counts{metrics.Writes: 20, metrics.DryRuns: 20}, config: "rules: {dry_run_high: {enabled: false}}"}, ""},

		"1% of confirmations":         {scene{long: refused(100, 1, 1)}, ""},
		"over 1%":                     {scene{long: refused(99, 1, 1)}, "warning confirmation_failures"},
		"two of two":                  {scene{long: refused(2, 2, 2)}, "warning confirmation_failures"},
		"three of three":              {scene{long: refused(3, 3, 3)}, "critical confirmation_failures"},
		"an outage":                   {scene{long: refused(50, 50, 0)}, "warning confirmation_failures"},
		"three in the last hour":      {scene{long: refused(1000, 3, 3), short: refused(10, 3, 3)}, "critical confirmation_failures"},
		"a misused token":             {scene{long: counts{metrics.Confirmations: 1, metrics.TokensMisused: 1}}, "critical token_misuse"},
		"two unverified":              {scene{long: counts{metrics.Confirmations: 2, metrics.TokensUnverified: 2}}, ""},
		"three unverified":            {scene{long: counts{metrics.Confirmations: 3, metrics.TokensUnverified: 3}}, "warning token_misuse"},
		"only echoes of tokens":       {scene{long: counts{metrics.Confirmations: 3, metrics.TokensUnverified: 3}, change: func(o *observation) { o.serviceCounts[metrics.TokensIssued] = 0 }}, ""},
		"step 1 is not logged":        {scene{long: counts{metrics.Confirmations: 3, metrics.TokensUnverified: 3, metrics.TokensMisused: 1}, change: blind}, ""},
		"19 tokens unused":            {scene{long: counts{metrics.TokensIssued: 19}}, ""},
		"25% of tokens used":          {scene{long: counts{metrics.TokensIssued: 20, metrics.TokensConsumed: 5}}, ""},
		"20% of tokens used":          {scene{long: counts{metrics.TokensIssued: 20, metrics.TokensConsumed: 4}}, "warning low_token_consumption"},
		"step 2 is not logged":        {scene{long: counts{metrics.TokensIssued: 20}, change: blind}, ""},
		"an unsafe retry":             {scene{long: counts{metrics.Writes: 2, metrics.UnsafeRetries: 1}}, "warning unsafe_retry"},
		"keys are not logged":         {scene{long: counts{metrics.Writes: 2, metrics.UnsafeRetries: 1}, change: blind}, ""},
		"99 deletes":                  {scene{short: counts{metrics.DestructiveWrites: 99}}, ""},
		"100 deletes":                 {scene{short: counts{metrics.DestructiveWrites: 100}}, "critical runaway_loop"},
		"three times the usual":       {scene{short: counts{metrics.DestructiveWrites: 300}, change: busiest(100)}, ""},
		"over three times":            {scene{short: counts{metrics.DestructiveWrites: 301}, change: busiest(100)}, "critical runaway_loop"},
		"the usual, for six hours":    {scene{short: counts{metrics.DestructiveWrites: 600}, change: busiest(100), config: "windows: {short: 6h}"}, ""},
		"no history, half deletes":    {scene{short: counts{metrics.Writes: 300, metrics.DryRuns: 100, metrics.DestructiveWrites: 100}, change: newcomer(36*hour - 1)}, "critical runaway_loop"},
		"no history, fewer":           {scene{short: counts{metrics.Writes: 201, metrics.DestructiveWrites: 100}, change: newcomer(36*hour - 1)}, "warning runaway_loop"},
		"a day of history, fewer":     {scene{short: counts{metrics.Writes: 201, metrics.DestructiveWrites: 100}, change: newcomer(36 * hour)}, "critical runaway_loop"},
		"a busy hour":                 {scene{short: mix(1000, 120), long: mix(3000, 320), change: busiest(20)}, "warning runaway_loop"},
		"a busy hour, over six times": {scene{short: mix(1000, 121), long: mix(3000, 321), change: busiest(20)}, "critical runaway_loop"},
		"a loop among other work":     {scene{short: mix(400, 120), long: mix(2400, 320), change: busiest(20)}, "critical runaway_loop"},
		"a busy hour of deleting":     {scene{short: mix(240, 120), long: mix(480, 240), change: busiest(20)}, "critical runaway_loop"},
		"19 retries":                  {scene{short: counts{metrics.Requests: 20, metrics.Retries: 19}}, ""},
		"20% retries":                 {scene{short: counts{metrics.Requests: 100, metrics.Retries: 20}}, ""},
		"over 20% retries":            {scene{short: counts{metrics.Requests: 99, metrics.Retries: 20}}, "warning retry_storm"},
		"50% retries":                 {scene{short: counts{metrics.Requests: 200, metrics.Retries: 100}}, "warning retry_storm"},
		"over 50% retries":            {scene{short: counts{metrics.Requests: 199, metrics.Retries: 100}}, "critical retry_storm"},

		"the worse flag first": {scene{long: counts{metrics.Writes: 20, metrics.DryRuns: 20, metrics.UnsafeRetries: 1}}, "critical dry_run_high, warning unsafe_retry"},
	} {
		var got []string
		for _, flag := range c.flags(t) {
			got = append(got, fmt.Sprint(flag.Severity, " ", flag.Rule))
			if !strings.Contains(flag.SuggestedFix, " must act") {
				t.Errorf("%s: the fix does not say who must act: %s", name, flag.SuggestedFix)
			}
		}
		equal(t, name, strings.Join(got, ", "), c.want)
	}
}

func TestMessages(t *testing.T) {
	const maker, owner = "The agent's maker", "The API's owner"
	for _, c := range []struct {
		scene
		summary, acts string
	}{
		{scene{long: counts{metrics.Writes: 10000, metrics.DryRuns: 1004}}, "10.04% of 10000 writes in 24 h were dry runs; a steady agent stays at or under 10%.", maker},
		{scene{long: counts{metrics.Writes: 100, metrics.DryRuns: 50}}, "50% of 100 writes in 24 h were dry runs; a steady agent stays at or under 10% " +
			"(if it previews every write by design, give it its own band under alerts.overrides).", maker},
		{scene{long: counts{metrics.Writes: 30, metrics.DryRuns: 1}, change: exploringOnANewService}, "3.3% of 30 writes in 24 h were dry runs; an exploring agent stays between 30% and 60% " +
			"(if it is older than this log, mark it as established with `agentvitals phase --existing steady`).", owner},
		{scene{long: refused(10, 1, 0)}, "1 of 10 confirmations in 24 h failed (10%: 1 interrupted); a healthy agent stays at or under 1%.", owner},
		{scene{long: refused(1000, 9, 3), short: refused(10, 8, 3)}, "8 of 10 confirmations in 1 h failed (80%: 5 interrupted, 3 expired), " +
			"3 of them neither interrupted nor retries; a healthy agent stays at or under 1%.", maker},
		{scene{long: counts{metrics.Confirmations: 10, metrics.ConfirmationFailures: 1, metrics.FailedUnknown: 1},
			change: func(o *observation) { o.serviceCounts[metrics.WithTokenIssued] = 0 }},
			"1 of 10 confirmations in 24 h failed (10%: 1 unknown); a healthy agent stays at or under 1%.", owner},
		{scene{long: counts{metrics.Confirmations: 1, metrics.TokensMisused: 1}},
			"the API accepted 1 confirmation in 24 h with a token that was already spent or was issued to another agent.", owner},
		{scene{long: counts{metrics.TokensIssued: 40, metrics.TokensConsumed: 3}},
			"it used 3 of the 40 confirmation tokens issued to it in 24 h (7.5%); a healthy agent uses 25% or more.", maker},
		{scene{short: counts{metrics.DestructiveWrites: 400}, change: func(o *observation) { o.busiestHour = 12 }},
			"400 destructive writes in 1 h; its busiest hour in the 7 days that ended 12 h ago had 12.", owner},
		{scene{short: counts{metrics.Writes: 1000, metrics.DestructiveWrites: 100}, change: newcomer(hour)},
			"100 destructive writes in 1 h, 10% of its real writes; there is no history to compare with yet.", owner},
		{scene{short: counts{metrics.Requests: 150, metrics.Retries: 120, metrics.ServerErrors: 140}}, "120 of 150 requests in 1 h were retries (80%), over the limit of 50%.", owner},
		{scene{long: counts{metrics.Writes: 3, metrics.UnsafeRetries: 2}},
			"2 requests in 24 h repeated a write that may already have been applied, without the first attempt's idempotency key.", maker},
	} {
		flag := c.flags(t)[0]
		equal(t, "the summary", flag.Summary, "bot on api: "+c.summary)
		equal(t, "who must act on "+c.summary, flag.SuggestedFix[:len(c.acts)], c.acts)
	}
}

func TestSurelyMeansThatTheWholeWilsonIntervalIsBeyond(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.Uint64Range(1, 5000).Draw(t, "whole")
		share := metrics.Fraction{Part: rapid.Uint64Range(0, whole).Draw(t, "part"), Whole: whole}
		limit, z := rapid.Float64Range(0, 1).Draw(t, "limit"), rapid.Float64Range(0, 5).Draw(t, "z")

		n, p := float64(whole), *share.Ratio()
		centre, reach := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
		low, high := (centre-reach)/(1+z*z/n), (centre+reach)/(1+z*z/n)
		if math.Abs(low-limit) > 1e-9 && above.surely(share, limit, z) != (low > limit) ||
			math.Abs(high-limit) > 1e-9 && below.surely(share, limit, z) != (high < limit) {
			t.Fatalf("the interval is from %v to %v", low, high)
		}
	})
}

func TestAPercentageStaysOnItsSideOfTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hundredths := rapid.IntRange(0, 100).Draw(t, "limit")
		whole := rapid.IntRange(1, 1e9).Draw(t, "whole")
		part := min(whole, max(0, whole*hundredths/100+rapid.IntRange(-2, 2).Draw(t, "offset")))
		text := Percent(float64(part)/float64(whole), float64(hundredths)/100)
		shown, err := strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		if err != nil || (shown > float64(hundredths)) != (part*100 > whole*hundredths) || (shown < float64(hundredths)) != (part*100 < whole*hundredths) {
			t.Fatalf("%d of %d is shown as %s", part, whole, text)
		}
	})
}
