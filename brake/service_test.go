package brake_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const day, enforce = 24 * time.Hour, "brake: {mode: enforce}\n"

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// A service is asked for verdicts about projects-api, as a gateway would ask.
type service struct {
	*servertest.Service
	t    *testing.T
	sent int
	// log has a line for each request since it was last shipped.
	log strings.Builder
}

func start(t *testing.T, config string, options ...servertest.Option) *service {
	return &service{Service: servertest.Start(t, noon, append(options, servertest.Config(config))...), t: t}
}

// work runs the brake's jobs.
func (s *service) work() {
	s.t.Helper()
	b := s.Server.Brake()
	for _, err := range []error{b.SyncHolds(s.t.Context()), b.Learn(s.t.Context())} {
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *service) ask(method, uri string, headers ...string) servertest.Reply {
	s.t.Helper()
	return s.Do(http.MethodGet, "/v1/verdict/projects-api", "",
		append(headers, "X-Forwarded-Method", method, "X-Forwarded-Uri", uri)...)
}

// wantPassed asks about some DELETEs, 10 ms apart, and logs each with a status unless it is refused.
func (s *service) wantPassed(want, of int, agent string, status int) {
	s.t.Helper()
	passed := 0
	for range of {
		s.sent++
		s.SetNow(s.Now().Add(10 * time.Millisecond))
		reply := s.ask("DELETE", fmt.Sprint("/projects/", s.sent), "X-Agent-ID", agent)
		if reply.Status == http.StatusOK {
			passed, reply.Status = passed+1, status
		}
		s.logDelete(s.Now(), agent, reply.Status, reply.Header.Get("X-Error-Code"))
	}
	if passed != want {
		s.t.Fatalf("%d of %s's %d passed, want %d", passed, agent, of, want)
	}
}

func (s *service) logDelete(at time.Time, agent string, status int, code string) {
	s.sent++
	fmt.Fprintf(&s.log,
		`{"time":%q,"agent_id":%q,"method":"DELETE","path":"/projects/%d","status":%d,"error_code":%q}`+"\n",
		at.Format(time.RFC3339Nano), agent, s.sent, status, code)
}

func (s *service) ship() {
	s.t.Helper()
	s.Post(s.log.String(), "X-Service", "projects-api")
	s.log.Reset()
	s.Refresh()
}

func (s *service) holds(query string) []rules.Hold {
	s.t.Helper()
	var list api.HoldList
	s.Get("/v1/holds"+query, &list)
	return list.Holds
}

func (s *service) order(fields string) (h rules.Hold) {
	s.t.Helper()
	s.JSON(http.MethodPost, "/v1/holds", `{"service":"projects-api",`+fields+`}`, &h)
	return h
}

// wantOpen lets a while pass, evaluates, and checks the open alerts of the brake and about loops.
func (s *service) wantOpen(after time.Duration, want ...string) {
	s.t.Helper()
	s.Evaluate(s.Now().Add(after))
	var page api.AlertsPage
	s.Get("/v1/alerts", &page)
	var got []string
	for _, a := range page.Alerts {
		if a.State == alerts.Firing && (a.Rule == rules.AgentHeld || a.Rule == rules.RunawayLoop) {
			got = append(got, fmt.Sprint(a.Severity, " ", a.Rule, " ", a.AgentID+a.Principal))
		}
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("open alerts (-want +got):\n%s", diff)
	}
}

func TestALoopIsHeldAlertsAtOnceAndIsReleased(t *testing.T) {
	needs.Long(t)
	s := start(t, enforce)
	const held, loop = "critical agent_held bot", "critical runaway_loop bot"
	s.wantPassed(50, 400, "bot", 204)
	s.work()
	s.wantOpen(time.Second, held) // no line of its log has come

	s.Restart()
	s.wantPassed(0, 1, "bot", 204)
	s.work()
	s.wantOpen(time.Second, held)
	s.ship()
	s.wantOpen(time.Second, held, loop)
	counts := s.Totals()[metrics.AgentKey{Service: "projects-api", AgentID: "bot"}]
	for count, want := range map[metrics.Count]uint64{
		metrics.Requests: 401, metrics.BrakeRefusals: 351, metrics.Writes: 50, metrics.DestructiveWrites: 50,
		metrics.DestructiveApplied: 50, metrics.ClientErrors: 0, metrics.Retries: 0,
	} {
		if counts[count] != want {
			t.Errorf("%s is %d, want %d", count, counts[count], want)
		}
	}

	for range 2 { // its 50 leave the window, but it keeps trying
		s.SetNow(s.Now().Add(65 * time.Minute))
		s.wantPassed(0, 3, "bot", 204)
		s.ship()
		s.wantOpen(time.Second, held, loop)
	}

	s.JSON(http.MethodDelete, "/v1/holds/"+s.holds("")[0].ID+"?comment=fixed", "", nil)
	s.wantOpen(time.Second, loop)
	s.wantPassed(50, 60, "bot", 204)
	s.work()
	s.wantOpen(time.Second, held, loop)
	s.SetNow(s.Now().Add(6 * time.Hour))
	s.wantPassed(3, 3, "bot", 204)
	s.wantOpen(time.Second, loop)

	var log api.ChangeList
	s.Get("/v1/changes", &log)
	var changes []string
	for _, c := range log.Changes {
		changes = append(changes, fmt.Sprint(c.By, " ", c.Action, " ", c.AgentID))
	}
	want := []string{"the brake hold_tripped bot", "local hold_released bot", "the brake hold_tripped bot"}
	if diff := cmp.Diff(want, changes); diff != "" || len(s.holds("")) != 0 || len(s.holds("?from=1d")) != 2 {
		t.Errorf("%s\n%+v", diff, s.holds("?from=1d"))
	}
}

func TestByDefaultItObservesAndOnlyAnOperatorsHoldRefuses(t *testing.T) {
	s := start(t, "")
	other := start(t, "", servertest.On(s.DB), func(_ testing.TB, o *server.Options) { o.NoEvaluate = true })
	s.wantPassed(60, 60, "bot", 204)
	verdict := s.ask("DELETE", "/projects/1", "X-Agent-ID", "bot").Header.Get(brake.VerdictHeader)
	if verdict != "would_refuse" {
		t.Error(verdict)
	}
	s.work()
	s.wantOpen(time.Second, "notice agent_held bot")

	placed := s.order(`"agent_id":"bot","until":"1h","comment":"a private remark"`)
	s.wantPassed(0, 1, "bot", 204)
	s.wantOpen(time.Second, "warning agent_held bot")
	other.work()
	other.wantPassed(0, 1, "bot", 204)
	if body := s.ask("DELETE", "/projects/1", "X-Agent-ID", "bot").Body; strings.Contains(body, "private") {
		t.Errorf("the agent is told %s", body)
	}

	s.JSON(http.MethodDelete, "/v1/holds/"+placed.ID, "", nil)
	s.wantOpen(time.Second)
	other.SetNow(s.Now())
	other.work()
	other.wantPassed(1, 1, "bot", 204)
	scraped := s.Do(http.MethodGet, "/metrics", "").Body
	if !strings.Contains(scraped, `_verdicts_total{verdict="would_refuse"} 11`) {
		t.Error("the metrics do not count what would have been refused")
	}
}

func TestBudgetsComeFromThePastAndFromOperators(t *testing.T) {
	needs.Long(t)
	s := start(t, enforce)
	for i := range 40 {
		s.logDelete(noon.Add(-2*day+time.Duration(i)*time.Second), "janitor/1.0", 204, "")
	}
	s.ship()
	s.SetNow(noon.Add(10 * time.Minute))
	s.work()
	s.wantPassed(121, 150, "janitor/1.0", 204)
	s.wantPassed(121, 150, "janitor/1.1", 204)

	s.wantPassed(50, 51, "migrator", 204)
	s.order(`"agent_id":"migrator","budget":300,"until":"1h"`)
	s.wantPassed(200, 200, "migrator", 204)
	s.ship()
	s.wantOpen(time.Second, "critical agent_held janitor/1.0", "critical agent_held janitor/1.1",
		"critical runaway_loop janitor/1.0", "critical runaway_loop janitor/1.1")
	s.wantPassed(100, 150, "migrator", 204)

	// Failures stop counting once they are logged.
	s.wantPassed(45, 45, "prober", 404)
	s.ship()
	s.work()
	s.wantPassed(50, 60, "prober", 204)

	// A restart gives no fresh budget.
	s.wantPassed(40, 40, "slow", 204)
	s.ship()
	s.SetNow(s.Now().Add(2 * time.Minute))
	s.Restart()
	s.wantPassed(1, 1, "slow", 204)
	s.ship()
	s.work()
	s.wantPassed(9, 20, "slow", 204)

	t.Run("the stored requests show what it would have held", func(t *testing.T) {
		holds, err := brake.Rehearse(t.Context(), s.DB, alerts.NewMonitor(s.DB, alerts.DefaultConfig()),
			brake.DefaultConfig(), metrics.Window(s.Now(), 7*day))
		var got []string
		for _, h := range holds {
			got = append(got, fmt.Sprint(h.AgentID, " ", h.Budget, " ", h.Refused))
		}
		// It knows of no grant, and the log of the prober's failures comes too late within the minute.
		if diff := cmp.Diff([]string{"migrator 50 300", "prober 50 45"}, got); diff != "" || err != nil {
			t.Error(diff, err)
		}
	})
}

func TestVerdictsGoOnWhileClickHouseIsAway(t *testing.T) {
	db, line := storetest.BehindProxy(t)
	s := start(t, enforce, servertest.On(db))
	line.Cut()
	s.wantPassed(50, 60, "bot", 204)
	if s.Server.Brake().SyncHolds(t.Context()) == nil {
		t.Fatal("the hold was stored")
	}
	s.wantPassed(0, 1, "bot", 204)
	line.Mend()
	s.work()
	s.work()
	if holds := s.holds(""); len(holds) != 1 || s.Server.Brake().Status().Unstored != 0 {
		t.Errorf("%+v", holds)
	}
}

func TestWaysOfAsking(t *testing.T) {
	const token, admin = "secret-of-the-gateway", "secret-of-the-on-call"
	s := start(t, fmt.Sprintf(`
tokens:
  - {name: gateway, secret: %s, scopes: [ingest], service: projects-*}
  - {name: on-call, secret: %s, scopes: [admin]}
aliases: [{agent_id: "run-*", as: bot}]
services: {projects-api: {headers: {principal: X-Account}, routes: {destructive: ["POST /jobs/{id}/archive"]}}}`,
		token, admin))
	for _, subject := range []string{`"agent_id":"bot"`, `"principal":"Åcme"`} {
		s.JSON(http.MethodPost, "/v1/holds", `{"service":"projects-api","until":"1h",`+subject+`}`, nil,
			"Authorization", "Bearer "+admin)
	}
	const here = "/v1/verdict/projects-api"
	forwarded := func(method, uri string, more ...string) []string {
		return append([]string{"X-Agent-ID", "bot", "X-Forwarded-Method", method, "X-Forwarded-Uri", uri}, more...)
	}
	for _, c := range []struct {
		want, method, path, body string
		headers                  []string
	}{
		{"refused", "GET", here, "", forwarded("DELETE", "/projects/1")},
		{"refused", "GET", here, "", forwarded("DELETE", "/projects/1", "X-Agent-ID", "run-17")},
		{"refused", "GET", here, "", forwarded("DELETE", "/projects/1", "X-Agent-ID", "new", "X-Account", "Åcme")},
		{"refused", "GET", here, "", forwarded("POST", "/jobs/7/archive")},
		{"refused", "GET", here, "", forwarded("POST", "/projects/1", "X-HTTP-Method-Override", "DELETE")},
		{"refused", "GET", here + "?dry_run=true", "", forwarded("DELETE", "/projects/1")},
		{"refused", "POST", here, `{"effect":"read"}`, forwarded("DELETE", "/projects/1",
			"Authorization", "Bearer theirs",
			"Origin", "https://app.example", "Sec-Fetch-Site", "cross-site",
			"Host", "api.example", "X-Error-Code", "agent_held")},
		{"refused", "DELETE", here + "/projects//a%2Fb/../1", "", []string{"X-Agent-ID", "bot"}},
		{"refused", "POST", here,
			`{"agent_id":"bot","operation":"delete_project","status":500,"service":"other"}`, nil},
		{"refused", "POST", here, `{"agent_id":"bot","operation":"tidy","effect":"destructive"}`, nil},

		{"allowed", "GET", here, "", forwarded("GET", "/projects/1")},
		{"allowed", "GET", here, "", forwarded("PATCH", "/projects/1")},
		{"allowed", "GET", here, "", forwarded("DELETE", "/projects/1?dry_run=true")},
		{"allowed", "GET", here, "", forwarded("DELETE", "/projects/1", "X-Dry-Run", "true")},
		{"allowed", "GET", here, "", forwarded("DELETE", "/projects/1", "X-Agent-ID", "")},
		{"allowed", "GET", "/v1/verdict/projects-v2", "", forwarded("DELETE", "/projects/1")},
		{"allowed", "DELETE", here + "/projects/1?dry_run=true", "", []string{"X-Agent-ID", "bot"}},
		{"allowed", "PROPFIND", here + "/", "", []string{"X-Agent-ID", "bot"}},
		{"allowed", "POST", here, `{"agent_id":"bot","operation":"delete_project","dry_run":true}`, nil},
		{"allowed", "POST", here, `{"operation":"delete_project"}`, nil},

		{"unreadable", "GET", here, "", []string{"X-Agent-ID", "bot"}},
		{"unreadable", "GET", "/v1/verdict/", "", forwarded("DELETE", "/projects/1")},
		{"unreadable", "GET", here, "",
			forwarded("DELETE", "/projects/1?secret=hunter2", "X-Agent-ID", strings.Repeat("x", 300))},
		{"unreadable", "POST", here, `[]`, nil},
		{"unreadable", "POST", here, `{"agent_id":"bot","path":"` + strings.Repeat("/", 70_000) + `"}`, nil},
		{"unauthorized", "GET", "/v1/verdict/billing", "", forwarded("DELETE", "/projects/1")},
		{"unauthorized", "GET", here, "",
			forwarded("DELETE", "/projects/1", brake.TokenHeader, "", "Authorization", "Bearer "+token)},
	} {
		s.SetNow(s.Now().Add(time.Minute)) // so that each cause is logged
		reply := s.Do(c.method, c.path, c.body, append([]string{brake.TokenHeader, token}, c.headers...)...)
		if got := reply.Header.Get(brake.VerdictHeader); got != c.want {
			t.Errorf("%s %s %.80s with %.40q: %s, want %s", c.method, c.path, c.body, c.headers, got, c.want)
		} else if c.want == "refused" {
			wantRefusal(t, reply)
			reply.Body = reply.Header.Get(brake.RefusalHeader)
			wantRefusal(t, reply)
		} else if reply.Status != http.StatusOK || reply.Body != "" {
			t.Errorf("%s is %d %s", c.want, reply.Status, reply.Body)
		}
	}
	if log := s.Log(); !strings.Contains(log, "X-Forwarded-Uri is missing") ||
		strings.Contains(log, "hunter2") || strings.Contains(log, token) {
		t.Errorf("the log is %s", log)
	}

	for _, order := range []string{
		`{"agent_id":"bot","until":"1h"}`, `{"service":"a","until":"1h"}`,
		`{"service":"a","agent_id":"b","principal":"c","until":"1h"}`,
		`{"service":"a","agent_id":"*","until":"1h"}`, `{"service":"a","agent_id":"b"}`,
		`{"service":"a","agent_id":"b","until":"2y"}`,
		`{"service":"a","agent_id":"b","until":"1h","budget":0}`,
	} {
		reply := s.Do(http.MethodPost, "/v1/holds", order, "Authorization", "Bearer "+admin)
		if reply.Status != http.StatusBadRequest {
			t.Errorf("%s gets %d", order, reply.Status)
		}
	}
}

func wantRefusal(t *testing.T, reply servertest.Reply) {
	t.Helper()
	var refusal apierror.Error
	if json.Unmarshal([]byte(reply.Body), &refusal) != nil || reply.Status != http.StatusForbidden ||
		refusal.Code != "agent_held" || !strings.Contains(refusal.Message, "is held until 20") ||
		reply.Header.Get("X-Error-Code") != "agent_held" ||
		!strings.HasPrefix(reply.Header.Get("Content-Type"), "application/json") {
		t.Errorf("the refusal is %+v", reply)
	}
}
