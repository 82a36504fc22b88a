package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// decisive returns the counts that the rules decide by.
func decisive(c *metrics.Counts) (only metrics.Counts) {
	for _, count := range rules.CountsRead(rules.AboutAgent | rules.AboutService) {
		only[count] = c[count]
	}
	return only
}

func TestTheDemoFleetThroughTheRealPipeline(t *testing.T) {
	needs.Long(t)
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
		simulated, withoutDigests := map[minute]metrics.Counts{}, map[string]bool{}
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
		err := metrics.NewReader(service.DB).Series(t.Context(), metrics.Filter{}, history, time.Minute,
			func(p *metrics.Point) error {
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

	t.Run("every fault raises its alert, and no healthy agent is ever warned about", func(t *testing.T) {
		all, err := monitor.Backtest(t.Context(), alerts.BacktestQuery{Range: metrics.Range{To: end}})
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(all, func(a alerts.Alert) bool { return a.Rule == rules.IngestSilent }) {
			t.Error("a service went silent")
		}
		for _, agent := range fleet.Agents {
			own := slices.DeleteFunc(slices.Clone(all), func(a alerts.Alert) bool { return a.AgentKey != keyOf(agent) })
			own = slices.DeleteFunc(own, (&trial{agent: agent}).isFirstBulkDeletion)
			if agent.Healthy() && delay(own, "", rules.Warning, history) != never {
				t.Errorf("%s is healthy, and has %+v", agent.ID, own)
			}
			for _, fault := range agent.Faults {
				rule := rules.Name(fault.Rule)
				pages := slices.DeleteFunc(slices.Clone(own), func(a alerts.Alert) bool {
					return a.Rule != rule || a.CriticalAt == nil
				})
				if len(pages) > 1 {
					t.Errorf("one fault of %s paged %d times under %s", agent.ID, len(pages), rule)
				}
				ever := delay(own, rule, rules.Warning, metrics.Range{From: fault.From, To: end})
				atTheEnd := delay(own, rule, rules.Notice, metrics.Window(end.Add(-time.Second), time.Minute))
				if ever == never || (atTheEnd != never) != fault.ActiveAt(end) {
					t.Errorf("%s has a fault for %s from %s until %s, and the alerts %+v",
						agent.ID, rule, fault.From, fault.Until, own)
				}
			}
		}
	})
}

func TestASmallStudy(t *testing.T) {
	needs.Long(t)
	var out strings.Builder
	study{out: &out, seed: 1, agents: 1, faulty: 1}.run()
	for _, line := range []string{
		`all +\d\d +0.00% `, `a DELETE every 4 s +runaway_loop +100.00% .* 100.00% +[34] min`,
		`in every hour +5 +100.00% +\d+ min`,
	} {
		if !regexp.MustCompile(`(?m)^` + line).MatchString(out.String()) {
			t.Errorf("no line like %q in:\n%s", line, &out)
		}
	}
}
