package dashboards_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/dashboards/dashboardtest"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

const (
	obrien     = `o'brien\`
	notVisible = -1.0
)

var (
	noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	// Grafana's ranges end at any millisecond.
	lastDay = dashboardtest.Selection{
		From: noon.Add(-24*time.Hour - 7*time.Minute - 23*time.Second),
		To:   noon.Add(-time.Minute + 500*time.Millisecond),
	}
	// Each of these agents makes one request more than the one before.
	awkwardNames = []string{
		obrien, "o'brien", `o'brien\\`, "a+b c,d", "100%25", "') OR 1=1 --", "$__toTime ${service}", "<b>é</b>/?&#",
	}
)

const configuration = `
alerts:
  pins:
    - {service: billing-api, phase: steady}
  overrides:
    - {agent_id: preview-env-reaper, dry_run_basis: destructive}
    - {agent_id: deploy-assistant, dry_run_basis: all}
`

func of(service, agent string) dashboardtest.Selection {
	s := lastDay
	s.Service, s.AgentID = service, agent
	return s
}

// stage is a service with a simulated day of the demo fleet, and Grafana looking at its database.
type stage struct {
	grafana
	service *servertest.Service
}

func TestQueries(t *testing.T) {
	needs.Long(t)
	db, g := database(t)
	t.Run("before any request", func(t *testing.T) {
		for _, q := range queries(t, of("projects-api", "cleanup-bot")) {
			for _, row := range g.run(t, q).rows {
				for column, value := range row {
					if value != nil {
						t.Errorf("%s shows %s = %v, which would pass for a finding", q.Name(), column, value)
					}
				}
			}
		}
	})

	s := stage{g, servertest.Start(t, noon, servertest.On(db), servertest.Config(configuration))}
	for body := range simulate.Demo(noon).Bodies(noon.Add(-26*time.Hour), noon, 50_000) {
		s.service.Post(string(body))
	}
	var log strings.Builder
	for i, name := range awkwardNames {
		quoted, _ := json.Marshal(name)
		log.WriteString(strings.Repeat(fmt.Sprintf(
			`{"service":"it's\\","agent_id":%s,"method":"POST","path":"/a","status":200,"time":%d}`+"\n",
			quoted, noon.Add(-time.Hour).Unix()), i+1))
	}
	s.service.Post(log.String())
	s.service.Post(
		fmt.Sprintf(`{"msec":"%d.5","request_method":"DELETE","request_uri":"/a","status":"204","http_x_agent_id":""}`,
			noon.Add(-time.Hour).Unix()), "X-Service", "projects-api")
	s.service.SetNow(noon.Add(-time.Hour))
	s.service.JSON("POST", "/v1/silences", `{"agent_id":"cost-optimizer","until":"2h","comment":"known"}`, nil)
	s.service.Evaluate(lastDay.To)
	s.service.Evaluate(lastDay.To.Add(30 * time.Second)) // by when the agents that were just posted are at rest

	t.Run("each has the shape that its panel needs", s.shapes)
	t.Run("the fleet's numbers and order are those of the API", s.fleetAgreesWithAPI)
	t.Run("an agent's numbers are those of the API", s.agentAgreesWithAPI)
	t.Run("charts add up at every step", s.chartsAddUp)
	t.Run("awkward names filter exactly", s.awkwardNames)
	t.Run("what a log cannot show is not zero", s.notVisible)
	t.Run("alerts lead to their requests", s.alertsLeadToRequests)
	t.Run("the manual's SQL is sound", s.manual)
	t.Run("the user can neither write nor read the hash key", s.readOnly)
}

// ClickHouse can skip data that starts in the last second before a bound, as package store explains.
func TestPanelsShowTheLastSecondOfTheirRange(t *testing.T) {
	needs.Long(t)
	db, g := database(t)
	at := noon.Add(-500 * time.Millisecond)
	service := servertest.Start(t, at, servertest.On(db))
	service.Post(`{"service":"api","agent_id":"bot","method":"DELETE","path":"/a","status":409,"error_code":"locked"}`)
	for range 2 {
		service.JSON("POST", "/v1/silences", `{"agent_id":"bot","until":"2h","comment":"known"}`, nil)
	}
	storetest.OnEachShard(t, db, "OPTIMIZE TABLE changes FINAL")
	service.Evaluate(at)

	rows := func(to time.Time) map[string]int {
		found := map[string]int{}
		for _, q := range queries(t, dashboardtest.Selection{
			From: noon.Add(-time.Hour), To: to, Service: "api", AgentID: "bot",
		}) {
			if q.Kind == "table" {
				found[q.Name()] = len(g.run(t, q).rows)
			}
		}
		return found
	}
	want := rows(noon.Add(time.Minute))
	if diff := cmp.Diff(want, rows(noon)); diff != "" || want["agent/Top operations"] != 1 {
		t.Errorf("of %v:\n%s", want, diff)
	}
}

func (s stage) shapes(t *testing.T) {
	hasRows := map[string]bool{}
	for _, selection := range []dashboardtest.Selection{lastDay, of("billing-api", "refund-agent")} {
		for _, q := range queries(t, selection) {
			f := s.run(t, q)
			hasRows[q.Name()] = hasRows[q.Name()] || len(f.rows) > 0
			wantColumns, wantKinds := q.Columns, f.kinds
			switch {
			case q.Kind == "variable":
				wantColumns, wantKinds = f.columns, []string{"text"}
			case q.Kind == "annotation":
				wantColumns, wantKinds = []string{"time", "timeEnd", "text", "tags"},
					[]string{"time", "time", "text", "text"}
			case q.Kind == "timeseries" && q.Columns == nil:
				wantColumns, wantKinds = []string{"time", "service", "value"}, []string{"time", "text", "number"}
			case q.Kind == "timeseries":
				wantColumns = append([]string{"time"}, q.Columns...)
				wantKinds = append([]string{"time"}, slices.Repeat([]string{"number"}, len(q.Columns))...)
			case q.Kind == "stat" && len(f.rows) != 1:
				t.Errorf("%s has %d rows, want 1", q.Name(), len(f.rows))
			}
			if !slices.Equal(f.columns, wantColumns) || !slices.Equal(f.kinds, wantKinds) {
				t.Errorf("%s has %v %v, want %v %v", q.Name(), f.columns, f.kinds, wantColumns, wantKinds)
			}
			if q.Kind == "timeseries" && !slices.IsSortedFunc(f.column("time"), func(a, b any) int {
				return a.(time.Time).Compare(b.(time.Time))
			}) {
				t.Errorf("%s is not in time order", q.Name())
			}
		}
	}
	hasRows["agent/Not visible"] = len(s.panel(t, "agent/Not visible", of("support-api", "crm-sync")).rows) > 0
	for name, has := range hasRows {
		if !has {
			t.Errorf("%s never returned a row", name)
		}
	}
	t.Logf("%d queries", len(hasRows))
}

func (s stage) agents(selection dashboardtest.Selection) []alerts.Agent {
	var page api.AgentsPage
	s.service.Get("/v1/agents?"+url.Values{
		"service": {selection.Service}, "agent_id": {selection.AgentID},
		"from": {selection.From.Format(time.RFC3339Nano)}, "to": {selection.To.Format(time.RFC3339Nano)},
	}.Encode(), &page)
	return page.Agents
}

// threeNumbers returns an agent's ratios as a panel should hold them.
func threeNumbers(a alerts.Agent) map[string]any {
	numbers := map[string]any{
		"dry_run_share":     plain(reflect.ValueOf(a.DryRunShare)),
		"token_consumption": plain(reflect.ValueOf(a.TokenConsumption)),
		"retry_share":       plain(reflect.ValueOf(a.RetryShare)),
	}
	if !metrics.TokenConsumption.Visible(a.NotVisible) {
		numbers["token_consumption"] = notVisible
	}
	return numbers
}

func wantCells(t *testing.T, what string, row, want map[string]any) {
	t.Helper()
	for column, value := range want {
		if got, has := row[column]; !has || got != value {
			t.Errorf("%s: %s is %v, want %v", what, column, got, value)
		}
	}
}

func (s stage) fleetAgreesWithAPI(t *testing.T) {
	short := lastDay
	short.From = noon.Add(-193*time.Minute + time.Second)
	for _, selection := range []dashboardtest.Selection{lastDay, short, of("billing-api", "")} {
		agents, f := s.agents(selection), s.panel(t, "fleet/Agents, worst first", selection)
		if len(f.rows) != len(agents) || len(agents) < 5 {
			t.Fatalf("the panel has %d agents and the API %d", len(f.rows), len(agents))
		}
		statuses := map[string]any{
			"critical": 0.0, "warning": 0.0, "notice": 0.0, "too_little_data": 0.0, "healthy": 0.0,
		}
		for i, a := range agents {
			wantCells(t, a.AgentID, f.rows[i], threeNumbers(a))
			phase := string(a.Phase) + map[bool]string{true: " (pinned)"}[a.Pinned]
			wantCells(t, a.AgentID, f.rows[i], map[string]any{
				"agent_id": a.AgentID, "service": a.Service, "status": string(a.Status), "current_phase": phase,
				"band":     fmt.Sprintf("%.0f%% to %.0f%%", 100*a.Band.Low, 100*a.Band.High),
				"requests": float64(a.Counts[metrics.Requests]), "writes": float64(a.Counts[metrics.Writes]),
			})
			statuses[string(a.Status)] = statuses[string(a.Status)].(float64) + 1
		}
		wantCells(t, "statuses", s.panel(t, "fleet/Agents", selection).rows[0], statuses)
	}
}

func (s stage) agentAgreesWithAPI(t *testing.T) {
	for _, selection := range []dashboardtest.Selection{
		of("billing-api", "refund-agent"), of("projects-api", "preview-env-reaper"),
	} {
		a := s.agents(selection)[0]
		wantCells(t, a.AgentID, s.panel(t, "agent/In this range", selection).rows[0], threeNumbers(a))
		wantCells(t, a.AgentID, s.panel(t, "agent/Tokens, from issued to consumed", selection).rows[0], map[string]any{
			"tokens_issued": float64(a.Counts[metrics.TokensIssued]), "tokens_consumed": float64(
				a.Counts[metrics.TokensConsumed]), "tokens_misused": float64(a.Counts[metrics.TokensMisused]),
		})
		if got := s.panel(t, "agent/Top errors", selection).
			sum("requests"); got < float64(a.Counts[metrics.ClientErrors]+a.Counts[metrics.ServerErrors]) {
			t.Errorf("%s: its top errors hold %v requests, want at least its 4xx and 5xx", a.AgentID, got)
		}

		const step = 10 * time.Minute
		chart := s.panel(t, "agent/Dry-run share against its band", selection)
		if first := chart.rows[0]["time"].(time.Time); !first.Add(step).After(selection.From) {
			t.Errorf("%s: the chart starts at %s, before its range", a.AgentID, first)
		}
		for _, row := range []map[string]any{chart.rows[0], chart.rows[len(chart.rows)-1]} {
			selection.To = row["time"].(time.Time).Add(step)
			selection.From = selection.To.Add(-24 * time.Hour)
			wantCells(t, a.AgentID, row, map[string]any{
				"over_day": *s.agents(selection)[0].DryRunShare, "band_bottom": a.Band.Low, "band_top": a.Band.High,
			})
		}
	}
}

func (s stage) chartsAddUp(t *testing.T) {
	for span, step := range map[time.Duration]time.Duration{
		2 * time.Hour: time.Minute, 24 * time.Hour: 10 * time.Minute, 7 * 24 * time.Hour: time.Hour,
		30 * 24 * time.Hour: 6 * time.Hour,
	} {
		selection := dashboardtest.Selection{
			From: noon.Add(-span), To: noon, Service: "billing-api", AgentID: "ledger-reconciler",
		}
		a, chart := s.agents(selection)[0], s.panel(t, "agent/Retries by kind", selection)
		if got := chart.sum("protected_retries") + chart.sum("declared_retries") +
			chart.sum("inferred_retries"); got != float64(a.Counts[metrics.Retries]) || got == 0 {
			t.Errorf("over %s the chart holds %v retries, want %d", span, got, a.Counts[metrics.Retries])
		}
		closest, times := span, chart.column("time")
		for i := range times[1:] {
			closest = min(closest, times[i+1].(time.Time).Sub(times[i].(time.Time)))
		}
		if closest != step {
			t.Errorf("over %s the step is %s, want %s", span, closest, step)
		}
	}
}

func (s stage) awkwardNames(t *testing.T) {
	const service = `it's\`
	options := s.panel(t, "agent/$agent", of(service, obrien)).column("agent_id")
	for i, name := range awkwardNames {
		if !slices.Contains(options, any(name)) || len(options) != len(awkwardNames) {
			t.Errorf("%q is not among the %d options %q", name, len(awkwardNames), options)
		}
		if f := s.panel(t, "fleet/Agents, worst first", of("", name)); len(f.rows) != 1 ||
			f.rows[0]["agent_id"] != name {
			t.Errorf("filtering by %q gives %v", name, f.column("agent_id"))
		}
		if got := len(s.panel(t, "agent/Recent requests", of(service, name)).rows); got != i+1 {
			t.Errorf("%q has %d requests, want %d", name, got, i+1)
		}
	}
	for _, q := range queries(t, of(service, obrien)) {
		if f := s.run(t, q); slices.Contains(f.columns, "requests") && len(f.rows) > 0 && f.sum("requests") != 1 {
			t.Errorf("%s holds %v requests of %s, who made one", q.Name(), f.sum("requests"), obrien)
		}
	}
}

func (s stage) notVisible(t *testing.T) {
	blind := of("support-api", "crm-sync")
	wantCells(t, "tokens", s.panel(t, "agent/Tokens, from issued to consumed", blind).rows[0], map[string]any{
		"tokens_issued": notVisible, "confirmations": notVisible, "tokens_consumed": notVisible,
		"tokens_misused": notVisible,
	})
	wantCells(t, "retries", s.panel(t, "agent/Retry safety", blind).rows[0], map[string]any{
		"duplicate_writes": notVisible, "unsafe_retries": 0.0,
	})
	wantCells(t, "security", s.panel(t, "security/In this range", blind).rows[0],
		map[string]any{"tokens_misused": notVisible})
	if f := s.panel(t, "agent/Failed confirmations", blind); len(f.rows) > 0 {
		t.Errorf("the chart draws %d steps of failures that cannot be seen", len(f.rows))
	}
	if diff := cmp.Diff([]any{"token_issued", "confirmation_token", "body_hash"},
		s.panel(t, "fleet/Not visible", blind).column("field")); diff != "" {
		t.Error(diff)
	}
	// An agent that never deletes has a true zero, since the other agents of its service show tokens.
	wantCells(t, "no tokens", s.panel(t, "agent/Tokens, from issued to consumed",
		of("billing-api", "ledger-reconciler")).rows[0], map[string]any{"tokens_misused": 0.0})
}

func (s stage) alertsLeadToRequests(t *testing.T) {
	var page api.AlertsPage
	s.service.Get("/v1/alerts", &page)
	open := s.panel(t, "fleet/Open alerts", lastDay)
	if len(open.rows) != len(page.Alerts) {
		t.Errorf("the panel has %d alerts and the API %d", len(open.rows), len(page.Alerts))
	}
	i := slices.Index(open.column("rule"), any("token_misuse"))
	if i < 0 {
		t.Fatalf("token_misuse is not among %v", open.column("rule"))
	}
	alert := open.rows[i]
	selection := of(alert["service"].(string), alert["agent_id"].(string))
	selection.Only = alert["only"].(string)
	misused := int(s.agents(selection)[0].Counts[metrics.TokensMisused])
	if got := len(s.panel(t, "agent/Recent requests", selection).rows); got != misused || got == 0 {
		t.Errorf("the Agent dashboard lists %d of its requests, want %d", got, misused)
	}
	wantCells(t, "misuse", s.panel(t, "security/Token misuse", lastDay).rows[0], map[string]any{
		"agent_id": selection.AgentID, "tokens_misused": float64(misused),
	})

	// The page takes the same parameters as the API.
	link := strings.Replace(linksOf(t, "Open alerts", "only")[0], "${pages:raw}", "/v1", 1)
	for column, value := range alert {
		link = strings.ReplaceAll(link, "${__data.fields."+column+":percentencode}", url.QueryEscape(fmt.Sprint(value)))
	}
	var behind api.RequestsPage
	if s.service.Get(link, &behind); len(behind.Requests) != misused {
		t.Errorf("%s lists %d requests, want %d", link, len(behind.Requests), misused)
	}
}

// The embedded engine cannot store a user that SQL creates, so those statements are only parsed.
func (s stage) manual(t *testing.T) {
	page, err := os.ReadFile("../docs/grafana.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```sql\n(.*?)\n```").FindAllStringSubmatch(string(page), -1)
	user, example := blocks[0][1], blocks[1][1]
	for statement := range strings.SplitSeq(strings.TrimSuffix(user, ";"), ";") {
		if err := s.Exec(t.Context(), "SELECT formatQuery(?)", statement); err != nil {
			t.Error(err)
		}
	}
	var grants []string
	for _, granted := range regexp.MustCompile(`SELECT ON (\w+)`).FindAllStringSubmatch(user, -1) {
		grants = append(grants, "GRANT SELECT ON db."+granted[1])
	}
	if diff := cmp.Diff(dashboards.Grants("db"), grants); diff != "" {
		t.Errorf("its grants are stale:\n%s", diff)
	}
	if example, err = of("billing-api", "ledger-reconciler").Expand(example); err != nil {
		t.Fatal(err)
	}
	if len(s.run(t, dashboardtest.Query{SQL: example}).rows) == 0 {
		t.Error("its example gives no rows")
	}
}

func (s stage) readOnly(t *testing.T) {
	const readOnly, denied = 164, 497
	for _, statement := range []string{
		"SELECT key FROM hash_key",
		"SELECT body FROM outbox",
		"INSERT INTO changes (id) SELECT 'x'",
		"ALTER TABLE requests DELETE WHERE 1",
		"TRUNCATE TABLE alerts",
		"DROP VIEW silences",
		"CREATE TABLE mine (a UInt8) ENGINE = Memory",
		"SELECT 1 SETTINGS readonly = 0",
	} {
		err := s.Exec(t.Context(), statement)
		if refusal, ok := errors.AsType[*clickhouse.Exception](err); !ok ||
			(refusal.Code != readOnly && refusal.Code != denied) {
			t.Errorf("%s: got %v, want a refusal", statement, err)
		}
	}
}
