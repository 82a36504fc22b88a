package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// decisive returns the counts that the rules decide by.
func decisive(c *metrics.Counts) [13]uint64 {
	return [...]uint64{
		c[metrics.Requests], c[metrics.Writes], c[metrics.DryRuns], c[metrics.DestructiveWrites], c[metrics.TokensIssued], c[metrics.Confirmations], c[metrics.ConfirmationFailures],
		c[metrics.AgentFailures], c[metrics.TokensConsumed], c[metrics.TokensMisused], c[metrics.TokensUnverified], c[metrics.Retries], c[metrics.UnsafeRetries],
	}
}

func TestTheDemoFleetThroughTheRealPipeline(t *testing.T) {
	end := time.Date(2026, 3, 11, 12, 0, 0, 0, time.UTC)
	fleet, history := simulate.Demo(end), metrics.Range{From: end.Add(-simulate.DemoHistory), To: end}
	service := servertest.Start(t, end)
	for body := range fleet.Bodies(history.From, history.To, 50_000) {
		if result := service.Post(string(body)); result.Rejected > 0 || len(result.Warnings) > 0 {
			t.Fatalf("%+v", result)
		}
	}
	service.Refresh()
	monitor := alerts.NewMonitor(service.DB, alerts.DefaultConfig())

	t.Run("ClickHouse counts each minute as the study does", func(t *testing.T) {
		type minute struct {
			agent string
			start time.Time
		}
		simulated, withoutDigests := map[minute][13]uint64{}, map[string]bool{}
		for _, agent := range fleet.Agents {
			// With no digests, a new POST after a refused one passes for its retry. The study's service logs them.
			if !agent.Service.BodyHashes {
				withoutDigests[agent.Service.Name] = true
				continue
			}
			for p := range minutes(fleet.Seed, agent, history) {
				simulated[minute{p.AgentID, p.Start}] = decisive(&p.Counts)
			}
		}
		err := metrics.NewReader(service.DB).Series(t.Context(), metrics.Filter{}, history, time.Minute, func(p *metrics.Point) error {
			m := minute{p.AgentID, p.Start.UTC()}
			if got := decisive(&p.Counts); got != simulated[m] && !withoutDigests[p.Service] {
				t.Errorf("%s at %s: counted %v, simulated %v", m.agent, m.start, got, simulated[m])
			}
			delete(simulated, m)
			return nil
		})
		if err != nil || len(simulated) > 0 {
			t.Errorf("%d minutes were not counted: %v", len(simulated), err)
		}
	})

	t.Run("every fault raises its alert, and no healthy agent ever pages", func(t *testing.T) {
		all, err := monitor.Backtest(t.Context(), alerts.BacktestQuery{Until: end.Add(-time.Second)})
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(all, func(a alerts.Alert) bool { return a.Rule == alerts.IngestSilent }) {
			t.Error("a service went silent")
		}
		raised := map[alerts.Rule]bool{alerts.IngestSilent: true} // which is not about an agent
		for _, agent := range fleet.Agents {
			own := trial{alerts: slices.DeleteFunc(slices.Clone(all), func(a alerts.Alert) bool { return a.AgentKey != keyOf(agent) })}
			if _, paged := own.delays("", history); agent.Healthy() && paged != never {
				t.Errorf("%s is healthy, and has %+v", agent.ID, own.alerts)
			}
			for _, fault := range agent.Faults {
				rule := alerts.Rule(fault.Rule)
				ever, _ := own.delays(rule, metrics.Range{From: fault.From, To: end})
				atTheEnd, _ := own.delays(rule, metrics.Window(end.Add(-time.Second), time.Minute))
				if ever == never || (atTheEnd != never) != fault.ActiveAt(end) {
					t.Errorf("%s has a fault for %s from %s until %s, and the alerts %+v", agent.ID, rule, fault.From, fault.Until, own.alerts)
				}
				raised[rule] = raised[rule] || atTheEnd != never
			}
		}
		for _, rule := range alerts.Rules() {
			if !raised[rule] {
				t.Errorf("no agent shows %s at the end", rule)
			}
		}
	})
}

func TestASmallStudy(t *testing.T) {
	var out strings.Builder
	if err := (study{out: &out, seed: 1, agents: 5}).run(); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{`all +10 `, `a DELETE every 4 s +runaway_loop +100.00% .* 100.00% +[67] min`, `in every hour +5 +100.00% +\d+ min`} {
		if !regexp.MustCompile(`(?m)^` + line).MatchString(out.String()) {
			t.Errorf("no line like %q in:\n%s", line, &out)
		}
	}
}
