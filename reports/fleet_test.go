package reports_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

var writeSample = flag.Bool("write-sample", false, "write the documentation's sample report")

const fleetConfig = `
labels:
  - {service: billing-api, owner: team-payments}
  - {service: projects-api, owner: team-platform}
  - {agent_id: "tinderbox/*", vendor: Tinderbox}
alerts:
  overrides:
    - {agent_id: "deploy-*", bands: {steady: {high: 0.15}}}
`

func TestTheSimulatedFleet(t *testing.T) {
	needs.Long(t)
	fleet := simulate.Demo(nextMonday)
	s := service{
		servertest.Start(t, nextMonday.Add(-10*time.Hour), servertest.Config(fleetConfig),
			func(_ testing.TB, o *server.Options) { o.Simulated = true }), t,
	}
	s.JSON(http.MethodPost, "/v1/silences",
		`{"agent_id": "migration-*", "rule": "dry_run_high", "until": "2026-12-30T00:00:00Z",
		"comment": "rehearsing the move off cost-optimizer"}`, nil)
	s.JSON(http.MethodPut, "/v1/phases", `{"agent_id": "status-*", "phase": "steady", "comment": "older than the log"}`,
		nil)
	s.SetNow(nextMonday.Add(6 * time.Hour))
	for body := range fleet.Bodies(nextMonday.Add(-simulate.DemoHistory), nextMonday.Add(time.Hour), 50_000) {
		s.Post(string(body))
	}
	s.Refresh()
	r := s.report("")

	t.Run("the counts are those of /v1/agents", func(t *testing.T) {
		for zone, r := range map[string]*report{"UTC": r, "Asia/Kolkata": s.in(t).report("tz=Asia/Kolkata")} {
			var page api.AgentsPage
			s.Get("/v1/agents?from="+r.From.Format(time.RFC3339)+"&to="+r.To.Format(time.RFC3339), &page)
			var agents []alerts.Agent
			for _, a := range r.Agents {
				agents = append(agents, a.Agent)
				var dryRuns, destructive uint64
				for _, day := range a.Days {
					dryRuns += day.DryRuns
				}
				for _, route := range r.Destructive {
					if route.AgentKey == a.AgentKey {
						destructive += route.Writes
					}
				}
				if dryRuns != a.Counts[metrics.DryRuns] || destructive != a.Counts[metrics.DestructiveWrites] {
					t.Errorf("%s: its days have %d of %d dry runs, and its routes %d of %d writes", a.AgentID,
						dryRuns, a.Counts[metrics.DryRuns], destructive, a.Counts[metrics.DestructiveWrites])
				}
			}
			if diff := cmp.Diff(page.Agents, agents); diff != "" || len(agents) != len(fleet.Agents) {
				t.Errorf("%s: %d agents\n%s", zone, len(agents), diff)
			}
		}
	})

	t.Run("each planted fault is a finding, and no healthy agent has a critical one", func(t *testing.T) {
		r := report{r.Report, t}
		for _, agent := range fleet.Agents {
			for _, fault := range agent.Faults {
				f := r.finding(agent.ID, rules.Name(fault.Rule))
				if (f.State == reports.Resolved) == fault.Until.IsZero() || len(f.Evidence) != 5 ||
					f.Evidence[0].Time.Before(fault.From) {
					t.Errorf("the fault was from %s to %s, and the finding is %+v", fault.From, fault.Until, f)
				}
			}
			if agent.Healthy() && slices.ContainsFunc(r.Findings, func(f reports.Finding) bool {
				return f.AgentID == agent.ID && f.Severity == rules.Critical
			}) {
				t.Errorf("%s is healthy, and has a critical finding", agent.ID)
			}
		}
		if !slices.IsSortedFunc(r.Findings, func(a, b reports.Finding) int { return int(b.Severity - a.Severity) }) {
			t.Error("a warning outranks a critical finding")
		}
		if f := r.finding("migration-copilot", rules.DryRunHigh); !f.Silenced || f.Owner != "team-platform" ||
			r.finding("cleanup-bot", rules.RunawayLoop).Silenced {
			t.Errorf("got %+v", f)
		}
	})

	t.Run("the episodes are the alerts of a backtest over all history", func(t *testing.T) {
		all, err := alerts.NewMonitor(s.DB, parseConfig(t, fleetConfig).Alerts).
			Backtest(t.Context(), alerts.BacktestQuery{Range: metrics.Range{To: nextMonday}})
		if err != nil {
			t.Fatal(err)
		}
		var want, got []string
		for _, a := range all {
			if a.FiredAt.After(monday) {
				want = append(want, fmt.Sprint(a.AgentKey, a.Rule, a.Severity, a.FiredAt, a.ResolvedAt))
			}
		}
		for _, f := range r.Findings {
			for _, e := range f.Episodes {
				if e.FiredAt != nil {
					got = append(got, fmt.Sprint(f.AgentKey, f.Rule, e.Severity, *e.FiredAt, e.ResolvedAt))
				}
			}
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("the evidence is what /v1/requests gives", func(t *testing.T) {
		for _, f := range r.Findings[:4] {
			over := f.Requests()
			only, _ := metrics.ParseCount(f.Only)
			want, _, err := metrics.NewReader(s.DB).Requests(t.Context(), metrics.RequestQuery{
				Filter: metrics.Filter(f.AgentKey), Range: over, Only: only, Limit: 5,
			})
			if err != nil || !slices.EqualFunc(want, f.Evidence, func(r metrics.Request, e reports.Evidence) bool {
				return r.RequestID == e.RequestID
			}) {
				t.Errorf("%s: got %v, want %v (%v)", f.Summary, f.Evidence, want, err)
			}
		}
	})

	t.Run("a vendor's report has its agent's findings, and nothing of the others", func(t *testing.T) {
		const id = "migration-copilot"
		others := []string{
			"billing-api", "support-api", "team-platform", "acct_", "migration-*", "rehearsing", "status-*", "deploy-*",
			"older than the log",
		}
		for _, agent := range fleet.Agents {
			if agent.ID != id {
				others = append(others, agent.ID)
			}
		}
		own := s.in(t).report("agent_id=" + id)
		for _, format := range reports.Formats() {
			wantTexts(t, own.text(format), id, "silenced")
			wantNoTexts(t, own.text(format), others...)
		}
		got, want := own.finding(id, rules.DryRunHigh), r.finding(id, rules.DryRunHigh)
		want.Rank, want.Ownership, want.SilenceIDs = 1, reports.Ownership{}, []string{}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if total := own.Summary.Headlines[1]; *total.Value != r.agent(id).Counts[metrics.Requests] ||
			*total.Previous != r.agent(id).Previous.Counts[metrics.Requests] || len(own.Coverage.Services) > 0 {
			t.Errorf("its totals are %+v, and its coverage %+v", total, own.Coverage)
		}
	})

	t.Run("a service's report has no other service", func(t *testing.T) {
		wantNoTexts(t, s.in(t).text("service=support-api", reports.JSON), "billing-api", "projects-api")
	})

	t.Run("Chromium prints it, with its style", func(t *testing.T) {
		chromium, pdftotext := needs.Program(t, "chromium", "google-chrome"), needs.Program(t, "pdftotext")
		pdf := filepath.Join(t.TempDir(), "report.pdf")
		args := []string{"--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
			"--disable-component-update",
			"--disable-sync", "--disable-quic", "--user-data-dir=" + t.TempDir(), "--no-pdf-header-footer",
			"--print-to-pdf=" + pdf}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		if out, err := exec.CommandContext(t.Context(), chromium,
			append(args, s.URL+"/v1/reports/weekly?format=html")...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		text, err := exec.CommandContext(t.Context(), pdftotext, pdf, "-").Output()
		if err != nil {
			t.Fatal(err)
		}
		// Only the style sheet numbers the pages, so the content security policy has let it through.
		wantTexts(t, string(text), "Page 1 of", "simulated traffic", "Runaway loop: cleanup-bot",
			"9. Changes and method")
	})

	if *writeSample {
		if err := os.WriteFile("../docs/samples/report.html", []byte(r.text(reports.HTML)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
