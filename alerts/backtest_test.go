package alerts

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
)

type counts = metrics.Counts

// tell gives each alert in a line.
func tell(alerts []Alert) (lines []string) {
	slices.SortFunc(alerts, compareAlerts)
	for _, a := range alerts {
		line := fmt.Sprint(a.Severity, " ", a.Rule, " ", a.AgentID, " at ", a.FiredAt.Truncate(minute).Sub(noon))
		if a.ResolvedAt != nil {
			line += fmt.Sprint(", ", a.Resolution, " at ", a.ResolvedAt.Truncate(minute).Sub(noon))
		}
		lines = append(lines, strings.Replace(line, "  ", " ", 1))
	}
	return lines
}

// A past is the minutes of a steady agent, which is its service's only one.
type past []metrics.Sample

func (p past) with(afterNoon time.Duration, reads, deletes uint64) past {
	return append(p, metrics.Sample{Start: noon.Add(afterNoon), Counts: counts{
		metrics.Requests: reads + deletes, metrics.Writes: deletes, metrics.DestructiveWrites: deletes,
		metrics.DestructiveApplied: deletes,
	}})
}

func (p past) replay(t testing.TB, until time.Duration) []string {
	r := NewReplay(configured(t, "pins: [{phase: steady}]"), metrics.Range{From: noon, To: noon.Add(until)})
	history := rules.NewHistory(rules.CountsRead(rules.AboutAgent), true)
	service := &rules.Service{
		Policy: new(rules.DefaultPolicy()), History: rules.NewHistory(rules.CountsRead(rules.AboutService), true),
	}
	for i := range p {
		history.Add(&p[i])
		service.History.Add(&p[i])
	}
	alerts := r.Agent(service, &Profile{
		Lifetime: metrics.Lifetime{AgentKey: metrics.AgentKey{Service: "api", AgentID: "bot"}},
	}, history)
	return tell(append(alerts, r.Service("api", service, alerts)...))
}

func TestALoopThatOutlastsTheGapStaysOneAlert(t *testing.T) {
	var p past
	for at := time.Duration(0); at < 22*hour; at += minute {
		p = p.with(at, 1, 15*uint64(1-at/(20*hour)))
	}
	equal(t, "alerts", p.replay(t, 22*hour), []string{"critical runaway_loop bot at 1m0s, recovered at 21h11m0s"})
}

func TestANightlyCleanUpPagesOnlyOnItsFirstNightAndWhenItTriples(t *testing.T) {
	var p past
	for night, deletes := range []uint64{400, 380, 420, 400, 390, 410, 400, 1260, 3781} {
		p = p.with(time.Duration(night)*day, 0, deletes).with(time.Duration(night)*day+2*hour, 1, 0)
	}
	equal(t, "alerts", p.replay(t, 9*day), []string{
		"critical runaway_loop bot at 0s, recovered at 2h0m0s",
		"critical runaway_loop bot at 192h0m0s, recovered at 194h0m0s",
	})
}

func TestANightlyCleanUpDoesNotKeepItsFirstAlertOpenInALogThatHoldsNothingElse(t *testing.T) {
	p := past{}.with(0, 0, 150).with(day, 0, 150).with(2*day, 0, 900)
	equal(t, "alerts", p.replay(t, 3*day), []string{
		"critical runaway_loop bot at 0s, recovered at 24h0m0s", "critical runaway_loop bot at 48h0m0s",
	})
}

func TestAReplayLeapsOverYearsOfSilence(t *testing.T) {
	var p past
	for at := time.Duration(0); at <= 6*hour; at += 5 * minute {
		p = p.with(at, 1, 0)
	}
	equal(t, "alerts", p.with(350_000*hour, 1, 0).replay(t, 360_000*hour), []string{
		"warning ingest_silent at 6h30m0s, recovered at 350000h15m0s",
	})
}

func TestABacktestCanStartLateAndBeCarriedOnLive(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), loop("bot", noon))
	replayed, err := s.Backtest(t.Context(), BacktestQuery{
		Range: metrics.Range{From: noon.Add(5 * minute), To: noon.Add(10 * minute)},
	})
	s.must(err)
	s.must(s.Import(t.Context(), replayed))
	equal(t, "when it fired", s.evaluate(11*minute, loopFired)[0].FiredAt, noon.Add(5*minute+judgedAfter))
	equal(t, "alerts", len(s.alerts(AlertQuery{Range: metrics.Window(noon.Add(hour), day)}, hour)), 1)
}

func TestTheWorseAlertComesFirst(t *testing.T) {
	critical, warning := Flag{Severity: rules.Critical}, Flag{Severity: rules.Warning}
	want := []Alert{{Flag: critical, excess: 2}, {Flag: critical, excess: 1}, {Flag: warning, excess: 9}}
	equal(t, "the order", slices.SortedFunc(slices.Values([]Alert{want[2], want[1], want[0]}), CompareWorst), want)
}

// shrunk makes every span so short that each rule can fire and resolve within an hour.
const shrunk = `
settling_at: 12m
steady_at: 24m
new_service_for: 5m
windows: {long: 12m, short: 4m}
resolve_after: 3m
rules:
  runaway_loop: {baseline: 1h, baseline_gap: 5m}
  ingest_silent: {after: 6m, busy_hours: 0}
overrides:
  - {agent_id: agent-1, dry_run_basis: destructive, windows: {long: 7m}}
pins: [{agent_id: agent-2, phase: steady}]
`

// moodyMinutes returns the requests in each minute of agents that keep a random mood for a while, with one gap in the
// log.
func moodyMinutes(agents, minutes int) (all [][]call) {
	random, moods := rand.New(rand.NewPCG(1, 2)), make([]int, agents)
	all = make([][]call, minutes)
	for m := range all {
		for a := range agents {
			if m%6 == 0 {
				moods[a] = random.IntN(12)
			}
			if (m >= 36 && m < 44) || moods[a] == 0 {
				continue
			}
			made := calls(fmt.Sprint("agent-", a), "POST", 5+random.IntN(6), noon.Add(time.Duration(m)*minute),
				time.Millisecond)
			all[m] = append(all[m], each(made, func(i int, c *call) {
				switch token := random.Uint64(); moods[a] {
				case 1:
					c.dryRun = i%2 == 0
				case 2:
					c.method, c.principal = "DELETE", "shared"
				case 3:
					c.token, c.status = token, []uint16{200, 403, 403, 503}[i%4]
				case 4:
					c.issued = token
				case 5:
					c.sameAs, c.retryCount, c.status = 1+m, uint32(i), 400
				case 6:
					c.dryRun = random.IntN(12) == 0
				}
			})...)
		}
	}
	return all
}

func TestLiveEvaluationAndTheBacktestGiveTheSameAlerts(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	run := func(t *testing.T, minutes int, arrives func(minute int) int) (live, replayed []Alert) {
		t.Parallel()
		s, traffic := start(t, shrunk), moodyMinutes(20, minutes)
		for m := range minutes {
			var arriving []call
			for sent := range m + 1 {
				if arrives(sent) == m {
					arriving = append(arriving, traffic[sent]...)
				}
			}
			if len(arriving) > 0 {
				s.send(arriving)
			}
			s.must(s.evaluator.Evaluate(t.Context(), noon.Add(time.Duration(m)*minute+judgedAfter), Coverage{}))
		}
		live = s.alerts(AlertQuery{Range: metrics.Window(noon.Add(day), 2*day)}, day)
		slices.SortFunc(live, compareAlerts)
		replayed, err := s.Backtest(t.Context(), BacktestQuery{
			Range: metrics.Range{To: noon.Add(time.Duration(minutes) * minute)},
		})
		s.must(err)
		return live, replayed
	}

	t.Run("on time", func(t *testing.T) {
		live, replayed := run(t, 48, func(minute int) int { return minute })
		told := strings.Join(tell(live), "\n")
		equal(t, "the backtest against live evaluation", tell(replayed), tell(live))
		for i := range live {
			live[i].NotifiedAt, live[i].Evidence = nil, notify.Evidence{}
		}
		equal(t, "the same in full", replayed, live)
		for _, want := range []string{
			"notice", "warning", "critical", "recovered", "idle", "phase_changed", "runaway_loop",
			"confirmation_failures",
			"token_misuse", "retry_storm", "dry_run_high", "dry_run_low", "low_token_consumption", "ingest_silent",
		} {
			if !strings.Contains(told, want) {
				t.Errorf("the traffic does not cover %q", want)
			}
		}
	})

	t.Run("with half an hour that comes late", func(t *testing.T) {
		live, replayed := run(t, 42, func(minute int) int {
			if minute >= 4 && minute < 34 {
				return 34
			}
			return minute
		})
		// A late alert ends later than it would have, so it may take in the next one of its kind.
		worst := func(alerts []Alert) map[string]rules.Severity {
			worst := map[string]rules.Severity{}
			for _, a := range alerts {
				if key := fmt.Sprint(a.Subject, a.Rule); !rules.Describe(a.Rule).Present {
					worst[key] = max(worst[key], a.Severity)
				}
			}
			return worst
		}
		equal(t, "the backtest against live evaluation", worst(replayed), worst(live))
	})
}

// BenchmarkReplay replays a week in which an agent is at work in every minute.
func BenchmarkReplay(b *testing.B) {
	var p past
	for at := time.Duration(0); at < 7*day; at += minute {
		p = p.with(at, 10, uint64(at/minute%4/3))
	}
	for b.Loop() {
		p.replay(b, 7*day)
	}
}
