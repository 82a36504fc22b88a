package web_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const notVisible = "not visible"

// everyCount returns what some surface shows for each count of the catalogue.
func everyCount(shown func(metrics.Count) string) map[string]string {
	all := map[string]string{}
	for _, c := range metrics.AllCounts() {
		all[c.String()] = strings.ReplaceAll(shown(c), ",", "")
	}
	return all
}

func ofNumbers(n metrics.Numbers) map[string]string {
	return everyCount(func(c metrics.Count) string {
		if !n.Visible(c) {
			return notVisible
		}
		return wording.Number(n.Counts[c])
	})
}

func TestPagesAPIReportCSVAndViewsAgreeOnEveryCountAndItsVisibility(t *testing.T) {
	needs.Long(t)
	const week = "from=2026-12-07&to=2026-12-13"
	s := servertest.Start(t, time.Date(2026, 12, 14, 0, 0, 0, 0, time.UTC))
	// One agent does a bit of everything. On each other service, the log lacks one field.
	var whole string
	for line := range strings.Lines(servertest.Gunzip(t, "../../testdata/cases/chaotic.ndjson.gz")) {
		if strings.Contains(line, `"agent-4"`) {
			whole += line
		}
	}
	log := whole +
		`{"time":"2026-12-08T00:00:00Z","service":"no-operation","agent_id":"a","method":"POST","path":"/mcp","status":200}` + "\n"
	for _, field := range []string{"token_issued", "confirmation_token", "idempotency_key", "body_hash"} {
		log += strings.NewReplacer(`"api-0"`, `"no-`+field+`"`, `"`+field+`"`, `"unlogged"`).Replace(whole)
	}
	s.Post(log)
	s.Refresh()

	var list api.AgentsPage
	var report reports.Report
	s.Get("/v1/agents?"+week, &list)
	s.Get("/v1/reports/weekly", &report)
	sheet, err := csv.NewReader(strings.NewReader(s.Do(http.MethodGet, "/v1/reports/weekly?format=csv", "").Body)).
		ReadAll()
	if err != nil || len(list.Agents) != 6 {
		t.Fatalf("%d agents; %v", len(list.Agents), err)
	}
	for i, a := range list.Agents {
		want, figures := ofNumbers(a.Numbers), open(t, s, agentPath(a.Service, a.AgentID)+"&"+week).
			all("#counts", "div")
		if a.Service == "no-token_issued" &&
			(want["failed_foreign"] != notVisible || want["failed_expired"] == notVisible) {
			t.Errorf("without token_issued the API gives %v", want)
		}
		for surface, got := range map[string]map[string]string{
			"the report": ofNumbers(report.Agents[i].Numbers),
			"the CSV": everyCount(func(c metrics.Count) string {
				return sheet[i+1][slices.Index(sheet[0], c.String())]
			}),
			"the page": everyCount(func(c metrics.Count) string {
				return strings.TrimPrefix(figures[c].text(), c.Title())
			}),
			"the view": ofView(t, s, a.Service, list.Range),
		} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s (-the API +%s):\n%s", a.Service, surface, diff)
			}
		}
	}
}

// ofView reads agent_numbers, from which Grafana's panels take their counts.
func ofView(t *testing.T, s *servertest.Service, service string, over metrics.Range) map[string]string {
	var columns, row []string
	for _, c := range metrics.AllCounts() {
		columns = append(columns, fmt.Sprintf("ifNull(toString(%s), '%s')", c, notVisible))
	}
	query := fmt.Sprintf("SELECT [%s] FROM agent_numbers(from = %d, to = %d) WHERE service = '%s'",
		strings.Join(columns, ", "), over.From.Unix(), over.To.Unix(), service)
	if err := s.DB.QueryRow(t.Context(), query).Scan(&row); err != nil {
		t.Fatal(err)
	}
	return everyCount(func(c metrics.Count) string { return row[c] })
}
