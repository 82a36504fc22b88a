package alerts

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

func point(agent string, afterNoon time.Duration, c counts) metrics.Point {
	c[metrics.Writes] += c[metrics.DestructiveWrites]
	c[metrics.Requests] += c[metrics.Writes]
	return metrics.Point{AgentKey: metrics.AgentKey{Service: "api", AgentID: agent}, Start: noon.Add(afterNoon), Counts: c}
}

// story runs a backtest in which every agent is steady, and tells each alert in a line.
func story(t *testing.T, until time.Duration, points []metrics.Point) (lines []string) {
	b := NewBacktest(configured(t, "pins: [{phase: steady}]"))
	for _, p := range points {
		if err := b.Add(&p); err != nil {
			t.Fatal(err)
		}
	}
	for _, a := range b.Finish(noon.Add(until)) {
		line := fmt.Sprint(a.Severity, " ", a.Rule, " at ", a.FiredAt.Sub(noon).Truncate(minute))
		if a.ResolvedAt != nil {
			line += fmt.Sprint(", ", a.Resolution, " at ", a.ResolvedAt.Sub(noon).Truncate(minute))
		}
		lines = append(lines, line)
	}
	return lines
}

func TestALoopThatOutlastsTheGapStaysOneAlert(t *testing.T) {
	var points []metrics.Point
	for at := time.Duration(0); at < 20*hour; at += minute {
		points = append(points, point("bot", at, counts{metrics.DestructiveWrites: 15}))
	}
	for at := 20 * hour; at < 22*hour; at += minute {
		points = append(points, point("bot", at, counts{metrics.Requests: 1}))
	}
	equal(t, "alerts", story(t, 22*hour, points), []string{"critical runaway_loop at 6m0s, recovered at 21h8m0s"})
}

func TestABusyNewAgentIsAWarningOnlyUntilItHasAHistory(t *testing.T) {
	var points []metrics.Point
	for at := time.Duration(0); at < 3*day; at += minute {
		points = append(points, point("bot", at, counts{metrics.Writes: 15, metrics.DestructiveWrites: 5}))
	}
	equal(t, "alerts", story(t, 3*day, points), []string{"warning runaway_loop at 19m0s, recovered at 13h15m0s"})
}

func TestABacktestCanStartLateAndBeCarriedOnLive(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), loop("bot", noon.Add(-3*hour)), loop("bot", noon))
	b, err := s.NewBacktest(t.Context(), "", noon.Add(5*minute))
	s.must(err)
	s.must(s.reader.Series(t.Context(), metrics.Filter{}, metrics.Window(noon, 6*hour), minute, b.Add))
	s.must(s.Import(t.Context(), b.Finish(noon.Add(10*minute))))
	equal(t, "when it fired", s.evaluate(11*minute, loopFired)[0].FiredAt, noon.Add(5*minute+judgedAfter))
	equal(t, "alerts", len(s.alerts(AlertQuery{Range: metrics.Window(noon.Add(hour), day)}, hour)), 1)
}

func TestANightlyCleanUpPagesOnlyOnItsFirstNightAndWhenItTriples(t *testing.T) {
	var points []metrics.Point
	for night, deletes := range []uint64{400, 380, 420, 400, 390, 410, 400, 1260, 3781} {
		points = append(points, point("nightly", time.Duration(night)*day, counts{metrics.DestructiveWrites: deletes}))
	}
	equal(t, "alerts", story(t, 9*day, points), []string{"critical runaway_loop at 0s, idle at 1h15m0s", "critical runaway_loop at 192h0m0s, idle at 193h15m0s"})
}

func TestOnlyAServiceWithSixBusyHoursGoesSilent(t *testing.T) {
	hourly := func(hours ...int) (points []metrics.Point) {
		for _, h := range hours {
			points = append(points, point("bot", time.Duration(h)*hour, counts{metrics.Requests: 1}))
		}
		return points
	}
	equal(t, "with an hour missing", story(t, day, hourly(0, 1, 3, 4, 5, 6)), nil)
	equal(t, "with none missing", story(t, day, hourly(0, 1, 2, 3, 4, 5)), []string{"warning ingest_silent at 5h30m0s"})
	equal(t, "back after forty years", story(t, 360_000*hour, hourly(0, 1, 2, 3, 4, 5, 350_000)), []string{"warning ingest_silent at 5h30m0s, recovered at 350000h15m0s"})
}

func TestAnAgentAtRestIsFlaggedWhenItsServiceFirstShowsTheField(t *testing.T) {
	points := []metrics.Point{point("bot", 0, counts{metrics.TokensIssued: 20}), point("other", 9*minute, counts{metrics.Requests: 1, metrics.WithConfirmationToken: 1})}
	equal(t, "alerts", story(t, hour, points), []string{"warning low_token_consumption at 9m0s"})
}

func TestTheWorseAlertComesFirst(t *testing.T) {
	want := []Alert{{Flag: Flag{Severity: Critical}, excess: 2}, {Flag: Flag{Severity: Critical}, excess: 1}, {Flag: Flag{Severity: Warning}, excess: 9}}
	equal(t, "the order", slices.SortedFunc(slices.Values([]Alert{want[2], want[1], want[0]}), CompareWorst), want)
}

func TestABacktestRefusesMinutesOutOfOrder(t *testing.T) {
	b := NewBacktest(DefaultConfig())
	if err := b.Add(new(point("bot", hour, counts{metrics.Requests: 1}))); err != nil {
		t.Fatal(err)
	}
	if err := b.Add(new(point("bot", 0, counts{metrics.Requests: 1}))); err == nil {
		t.Error("it took an earlier minute")
	}
}

// shrunk makes every span so short that each rule can fire and resolve within an hour and a half.
const shrunk = `
settling_at: 20m
steady_at: 40m
new_service_for: 5m
windows: {long: 12m, short: 4m}
resolve_after: 3m
rules:
  runaway_loop: {baseline: 1h, baseline_gap: 5m}
  ingest_silent: {after: 6m, busy_hours: 1}
overrides:
  - {agent_id: agent-1, dry_run_basis: destructive, windows: {long: 7m}}
pins: [{agent_id: agent-2, phase: steady}]
`

// moodyMinutes returns the minutes of agents that each keep a random mood for a while, with one gap in the log.
func moodyMinutes(agents, minutes int) (points []metrics.Point) {
	random := rand.New(rand.NewPCG(1, 2))
	moods := make([]int, agents)
	for m := range minutes {
		for a := range agents {
			if m%8 == 0 {
				moods[a] = random.IntN(14)
			}
			n := func(most uint64) uint64 { return 1 + random.Uint64N(most) }
			c := counts{metrics.Writes: 10 + n(10), metrics.WithTokenIssued: 1, metrics.WithConfirmationToken: 1, metrics.WithIdempotencyKey: 1}
			switch moods[a] {
			case 0:
				c[metrics.DryRuns], c[metrics.DestructiveDryRuns] = 10, 10
			case 1:
				c[metrics.DestructiveWrites] = 30 + n(30)
			case 2:
				c[metrics.Confirmations], c[metrics.ConfirmationFailures], c[metrics.AgentFailures] = 9, 6, 5
				for _, reason := range metrics.FailureReasons() {
					c[reason] = 1
				}
			case 3:
				c[metrics.Confirmations], c[metrics.TokensIssued], c[metrics.TokensUnverified], c[metrics.TokensMisused] = 2, 1, 1, n(4)/4
			case 4:
				c[metrics.TokensIssued], c[metrics.TokensConsumed] = 10, 1
			case 5:
				c[metrics.Requests], c[metrics.Retries], c[metrics.UnsafeRetries], c[metrics.ServerErrors] = 40, 20+n(30), n(2)-1, n(40)
			case 6, 7:
				continue
			}
			if m%90 < 50 || m%90 >= 62 {
				points = append(points, point(fmt.Sprint("agent-", a), time.Duration(m)*minute, c))
			}
		}
	}
	return points
}

// count stores minutes as the refresher would.
func (s *site) count(points []metrics.Point) {
	const columns = "service, agent_id, start, requests, writes, dry_runs, destructive_writes, destructive_dry_runs, " +
		"tokens_issued, tokens_consumed, tokens_misused, tokens_unverified, confirmations, confirmation_failures, agent_failures, " +
		"failed_interrupted, failed_foreign, failed_reused, failed_expired, failed_unknown, failed_rejected, " +
		"retries, unsafe_retries, server_errors, with_token_issued, with_confirmation_token, with_idempotency_key"
	for table, step := range map[string]time.Duration{"counts_1m": minute, "counts_10m": 10 * minute, "counts_1h": hour} {
		sums := map[metrics.Point]*counts{}
		for _, p := range points {
			key := metrics.Point{AgentKey: p.AgentKey, Start: p.Start.Truncate(step)}
			if sums[key] == nil {
				sums[key] = &counts{}
			}
			sums[key].Add(&p.Counts)
		}
		s.must(s.db.Insert(s.t.Context(), table+" ("+columns+")", func(batch store.Batch) error {
			for key, sum := range sums {
				row := []any{key.Service, key.AgentID, key.Start}
				for _, count := range judged {
					row = append(row, uint32(sum[count]))
				}
				if err := batch.Append(row...); err != nil {
					return err
				}
			}
			return nil
		}))
	}
}

// meet stores the lifetimes of the agents in some minutes.
func (s *site) meet(points []metrics.Point) {
	s.must(s.db.Insert(s.t.Context(), "lifetimes (service, agent_id, first_request, first_write, last_request)", func(batch store.Batch) error {
		for _, p := range points {
			if err := batch.Append(p.Service, p.AgentID, p.Start, p.Start, p.Start); err != nil {
				return err
			}
		}
		return nil
	}))
}

func TestLiveEvaluationAndTheBacktestGiveTheSameAlerts(t *testing.T) {
	t.Parallel()
	const minutes = 80
	s := start(t, shrunk)
	points := moodyMinutes(20, minutes)
	s.count(points) // no window reaches past the time of an evaluation
	for m := range minutes {
		now := noon.Add(time.Duration(m) * minute)
		s.meet(slices.DeleteFunc(slices.Clone(points), func(p metrics.Point) bool { return !p.Start.Equal(now) }))
		s.must(s.evaluator.Evaluate(t.Context(), now.Add(judgedAfter)))
		if m%25 == 0 {
			s.restart()
		}
	}
	live := s.alerts(AlertQuery{Range: metrics.Window(noon.Add(day), 2*day)}, day)
	slices.SortFunc(live, compareAlerts)
	var told strings.Builder
	for i := range live {
		live[i].NotifiedAt, live[i].Evidence = nil, notify.Evidence{}
		fmt.Fprintln(&told, live[i].Rule, live[i].State, live[i].Resolution)
	}
	replayed, err := s.Backtest(t.Context(), BacktestQuery{Until: noon.Add((minutes - 1) * minute)})
	s.must(err)
	equal(t, "the backtest against live evaluation", replayed, live)

	covered := []string{"firing", "recovered", "idle", "phase_changed"}
	for _, rule := range Rules() {
		covered = append(covered, string(rule)+" resolved")
	}
	for _, want := range covered {
		if !strings.Contains(told.String(), want) {
			t.Errorf("the traffic does not cover %q", want)
		}
	}
	t.Logf("%d alerts", len(live))
}

// BenchmarkBacktest replays ten agent-weeks in which nearly every minute has traffic.
func BenchmarkBacktest(b *testing.B) {
	points := moodyMinutes(10, 7*24*60)
	for b.Loop() {
		backtest := NewBacktest(DefaultConfig())
		for i := range points {
			if err := backtest.Add(&points[i]); err != nil {
				b.Fatal(err)
			}
		}
		backtest.Finish(noon.Add(7 * day))
	}
}

// BenchmarkTenThousandAgents judges a day of 10,000 agents, of which one in twenty is flagged.
func BenchmarkTenThousandAgents(b *testing.B) {
	s := start(b, "")
	s.must(s.db.Exec(b.Context(), `INSERT INTO lifetimes SELECT 'api', concat('agent-', toString(number)),
		toDateTime64('2026-01-01', 6, 'UTC') AS first, first, toDateTime64('2026-03-10 12:27:00', 6, 'UTC') FROM numbers(10000)`))
	for table, rows := range map[string][2]int{"counts_1m": {60, 1500}, "counts_10m": {600, 150}, "counts_1h": {3600, 25}} {
		s.must(s.db.Exec(b.Context(), fmt.Sprintf(`INSERT INTO %[1]s (service, agent_id, start, requests, writes, dry_runs)
			SELECT 'api', concat('agent-', toString(number %% 10000)), toDateTime('2026-03-09 12:00:00', 'UTC') + intDiv(number, 10000) * %[2]d,
				%[2]d / 10, %[2]d / 30, if(number %% 20 = 0, %[2]d / 60, 0) FROM numbers(%[3]d * 10000)`, table, rows[0], rows[1])))
	}
	now := noon.Add(27 * minute)
	_, err := s.PinExisting(b.Context(), Author{"ops", now}, Pin{Phase: Steady}, "")
	s.must(err)
	s.must(s.evaluator.Evaluate(b.Context(), now))
	equal(b, "alerts", len(s.outbox.notices), 500)
	b.Run("Evaluate", func(b *testing.B) {
		for b.Loop() {
			s.must(s.evaluator.Evaluate(b.Context(), now))
		}
	})
	b.Run("Agents", func(b *testing.B) {
		for b.Loop() {
			s.agents(AgentQuery{Range: metrics.Window(now, day)})
		}
	})
}
