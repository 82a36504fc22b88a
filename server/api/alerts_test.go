package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var judgedAt = time.Date(2026, 3, 10, 12, 0, 30, 0, time.UTC)

// startJudged runs a service with one critical agent, three with warnings and one with too little data.
func startJudged(t *testing.T) *servertest.Service {
	t.Parallel()
	service := servertest.Start(t, judgedAt)
	var log string
	for agent, deletes := range map[string]int{"team/looping": 100, "w1": 20, "w2": 20, "w3": 20, "a-few": 12} {
		log += strings.Repeat(
			fmt.Sprintf(`{"time":"2026-03-10T11:30:00Z","agent_id":%q,"method":"DELETE","path":"/p/1","status":204}`+
				"\n", agent), deletes)
	}
	service.Post(log)
	service.Evaluate(judgedAt)
	return service
}

func TestAgentsArePagedWorstFirstOverOneRange(t *testing.T) {
	needs.Long(t)
	service := startJudged(t)
	var got []string
	for cursor := new(""); cursor != nil; {
		var page api.AgentsPage
		service.Get("/v1/agents?limit=2&cursor="+*cursor, &page)
		for _, a := range page.Agents {
			got = append(got, fmt.Sprintf("%s %s of %d", a.AgentID, a.Status, page.Total))
		}
		cursor = page.Next
		service.SetNow(service.Now().AddDate(0, 0, 2))
	}
	want := []string{
		"team/looping critical of 5", "w1 warning of 5", "w2 warning of 5", "w3 warning of 5",
		"a-few too_little_data of 5",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	service.SetNow(judgedAt)
	for query, want := range map[string]string{
		"status=warning":          `"total":3`,
		"service=other":           `"agents":[]`,
		"agent_id=team%2Flooping": `"rule":"runaway_loop"`,
		"agent_id=a-few":          `"flags":[]`,
		"agent_id=w1":             `"token_consumption":null`,
		// A range that ends later today is judged as of now, and not as of when the loop will be over.
		"agent_id=team%2Flooping&to=2026-03-10T23:00:00Z": `"status":"critical"`,
	} {
		if reply := service.Do(http.MethodGet, "/v1/agents?"+query, ""); !strings.Contains(reply.Body, want) {
			t.Errorf("%s: %s is not in %s", query, want, reply.Body)
		}
	}
}

func TestAlertsAreFilteredAndPaged(t *testing.T) {
	needs.Long(t)
	service := startJudged(t)
	for query, want := range map[string]int{
		// Four agents have a loop and too few dry runs, and their service has never shown one.
		"": 9, "severity=critical": 1, "severity=notice": 4, "rule=dry_run_low": 4, "rule=monitor_degraded": 0,
		"agent_id=team%2Flooping": 2, "service=other": 0, "from=1h": 9, "to=1h": 0,
	} {
		var ids []string
		for cursor := new(""); cursor != nil; {
			var page api.AlertsPage
			service.Get("/v1/alerts?limit=2&"+query+"&cursor="+*cursor, &page)
			for _, a := range page.Alerts {
				ids = append(ids, a.ID)
			}
			cursor = page.Next
		}
		if slices.Sort(ids); len(ids) != want || len(slices.Compact(ids)) != want {
			t.Errorf("%q: got %q, want %d different alerts", query, ids, want)
		}
	}
}

func TestChangesNeedAnAdminAndAreLoggedUnderTheTokensName(t *testing.T) {
	t.Parallel()
	service := servertest.Start(t, judgedAt, servertest.Config(`tokens:
  - {name: on-call, secret: the-secret-of-the-admin, scopes: [admin]}
  - {name: viewer, secret: the-secret-of-the-viewer, scopes: [read]}`))
	admin, viewer := []string{"Authorization", "Bearer the-secret-of-the-admin"}, []string{
		"Authorization", "Bearer the-secret-of-the-viewer",
	}
	for _, c := range []struct {
		method, path, body string
		status             int
	}{
		{
			http.MethodPost, "/v1/silences",
			`{"rule":"dry_run_*","until":"2026-03-10T16:00:00+02:00","comment":"migration"}`, http.StatusCreated,
		},
		{http.MethodPut, "/v1/phases", `{"agent_id":"bot","phase":"steady","comment":"old hand"}`, http.StatusOK},
		{http.MethodDelete, "/v1/silences/unknown", "", http.StatusNotFound},
	} {
		if reply := service.Do(c.method, c.path, c.body, viewer...); reply.Status != http.StatusForbidden {
			t.Errorf("%s %s by a viewer: %d", c.method, c.path, reply.Status)
		}
		if reply := service.Do(c.method, c.path, c.body, admin...); reply.Status != c.status {
			t.Errorf("%s %s: %d %s", c.method, c.path, reply.Status, reply.Body)
		}
	}
	var log api.ChangeList
	service.JSON(http.MethodGet, "/v1/changes", "", &log, viewer...)
	if c := log.Changes; len(c) != 2 || c[0].Action != alerts.PhasePinned || c[0].By != "on-call" ||
		!c[0].At.Equal(judgedAt) ||
		c[1].Comment != "migration" || c[1].Until.Hour() != 14 {
		t.Errorf("the change log is %+v", c)
	}
}

func TestAMistakeAboutAlertsIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	service := servertest.Start(t, judgedAt)
	for call, want := range map[string]string{
		`GET /v1/agents?status=fine`: "one of critical, warning, notice, " +
			"too_little_data, healthy",
		`GET /v1/agents?cursor=nonsense`:                         "the `next` of the page before",
		`GET /v1/alerts?rule=loop`:                               "runaway_loop, token_misuse",
		`GET /v1/alerts?from=yesterday`:                          "or how long ago",
		`POST /v1/silences {"agent_id":"bot"}`:                   "give until as a time in the future",
		`POST /v1/silences {"until":"2026-03-10T11:00:00Z"}`:     "such as 2026-03-10T14:00:30Z",
		`POST /v1/silences {"until":"9999-01-01T00:00:00Z"}`:     "before 2101",
		`POST /v1/silences {"until":"1h","rule":"runaway"}`:      "or a pattern that matches some",
		`POST /v1/silences {"until":"1h","agent":"bot"}`:         `unknown field \"agent\"`,
		`PUT /v1/phases {"agent_id":"bot"}`:                      "one of exploration, settling, steady, auto",
		`PUT /v1/phases {"agent_id":"bot","phase":"production"}`: "one of exploration, settling, steady, auto",
	} {
		parts := append(strings.SplitN(call, " ", 3), "")
		if reply := service.Do(parts[0], parts[1], parts[2]); reply.Status != http.StatusBadRequest ||
			!strings.Contains(reply.Body, want) {
			t.Errorf("%s: got %d %s, want 400 with %s", call, reply.Status, reply.Body, want)
		}
	}
	if reply := service.Do(http.MethodGet, "/v1/changes", ""); reply.Body != `{"changes":[]}` {
		t.Errorf("the change log is %s", reply.Body)
	}
}
