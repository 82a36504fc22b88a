package server_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// All that is not the vendor's has "rival" in its name.
const scopedTokens = `
tokens:
  - {name: root, secret: the-token-of-an-admin, scopes: [admin]}
  - {name: vendor, secret: the-token-of-a-vendor, scopes: [read, ingest], agent_id: acme/*}
  - {name: itself, secret: the-token-of-an-agent, scopes: [read], service: projects-api, agent_id: acme/bot}
  - {name: team, secret: the-token-of-a-service, scopes: [ingest], service: projects-*}
labels: [{agent_id: "*", owner: rival-team}]
alerts: {overrides: [{agent_id: rival-bot, min_writes: 5}]}`

func bearer(whose string) []string { return []string{"Authorization", "Bearer the-token-of-" + whose} }

func TestAScopedTokenFindsNothingOfAnotherAgentOnAnyRoute(t *testing.T) {
	needs.Long(t)
	s := servertest.Start(t, loopsBegin.Add(time.Minute), servertest.Config(scopedTokens))
	admin := bearer("an-admin")
	shared := func(log string) string { return strings.ReplaceAll(log, `"method"`, `"principal":"shared","method"`) }
	rivals := strings.ReplaceAll(deleting("rival-bot", loopsBegin, time.Millisecond, 1, 100), "/projects/", "/rival/")
	s.Post(shared(deleting("acme/bot", loopsBegin, time.Millisecond, 1, 100)+rivals)+
		strings.ReplaceAll(rivals, "projects-api", "rival-api")+
		twoSteps("rival-bot", "acme/bot"),
		admin...)
	for _, change := range [][3]string{
		{http.MethodPost, "/v1/silences", `{"agent_id":"*","until":"2h","comment":"for the rival's purge"}`},
		{http.MethodPut, "/v1/phases", `{"agent_id":"*","phase":"steady","comment":"like the rival"}`},
		{http.MethodPost, "/v1/holds", `{"service":"projects-api","agent_id":"rival-bot","until":"2h"}`},
	} {
		s.JSON(change[0], change[1], change[2], nil, admin...)
	}
	s.Server.Health().Report("test", health.Problem{Cause: health.CountingStalled, Summary: "rival-bot stalls."})
	s.Evaluate(loopsBegin.Add(2 * time.Minute))
	s.Watch(20 * time.Second)
	alertOf := func(agent string) alerts.Alert {
		var page api.AlertsPage
		s.JSON(http.MethodGet, "/v1/alerts?rule=runaway_loop&service=projects-api&agent_id="+agent, "", &page, admin...)
		return page.Alerts[0]
	}
	own, others := alertOf("acme/bot"), alertOf("rival-bot")
	at := url.QueryEscape(metrics.Cursor{Time: loopsBegin}.String())

	// Each route that a scoped token may use, with a query that shows its own agent. Every other must refuse it.
	const ownAgent = "service=projects-api&agent_id=acme/bot"
	open := map[string]string{
		"GET /": "", "GET /v1/agents": "", "GET /alerts": "", "GET /v1/alerts": "", "GET /alert": "id=" + own.ID,
		"GET /agent": ownAgent, "GET /requests": ownAgent, "GET /request": ownAgent + "&at=" + at,
		"GET /v1/conduct": ownAgent, "GET /v1/requests": ownAgent, "GET /v1/requests/export": ownAgent,
		"GET /report": ownAgent + "&from=1d", "GET /v1/reports/weekly": ownAgent + "&from=1d",
	}
	nameless := []string{
		"GET /v1/retries", "GET /v1/unresolved", "GET /openapi.json", "GET /runbook", "POST /time-zone",
		"GET /use-token", "GET /healthz", "GET /readyz", "GET /oidc/callback",
	}
	ownWith := func(more string) string { return ownAgent + "&" + more }
	further := map[string][]string{
		"GET /alerts": {"tab=history", "tab=silences", "tab=changes", "tab=deliveries"},
		"GET /alert":  {"id=" + others.ID}, "GET /v1/alerts": {"id=" + others.ID},
		"GET /requests":          {"principal=shared", ownWith("principal=shared")},
		"GET /v1/requests":       {ownWith("principal=shared")},
		"GET /v1/reports/weekly": {ownWith("from=1d&agents=*")},
	}
	for _, route := range s.Server.MountedRoutes() {
		name := route.Method + " " + route.Path
		ownQuery, shows := open[name]
		ask := func(query string) servertest.Reply {
			return s.Do(route.Method, route.Path+"?"+query, "", bearer("a-vendor")...)
		}
		if takesLogs := strings.Contains(route.Handler, "/ingest."); !shows && !slices.Contains(nameless, name) {
			if reply := ask(ownAgent); !takesLogs && reply.Status != http.StatusForbidden {
				t.Errorf("%s answers a scoped token with %d, so this test must walk it", name, reply.Status)
			}
			continue
		}
		const rival = "service=projects-api&agent_id=rival-bot"
		for i, query := range slices.Compact(append([]string{ownQuery, "", rival}, further[name]...)) {
			reply := ask(query)
			if i == 0 && shows && (reply.Status != http.StatusOK || !strings.Contains(reply.Body, "acme/bot")) {
				t.Errorf("%s does not show the agent itself: %d %.300s", name, reply.Status, reply.Body)
			}
			shown := reply.Body
			if query == rival { // a page repeats what it was asked, but no alert's text and no request's path
				shown = strings.NewReplacer("rival-bot on", "a rival", "rival-bot", "").Replace(shown)
			}
			if at := strings.Index(shown, "rival"); at >= 0 || reply.Status >= http.StatusInternalServerError {
				t.Errorf("%s?%s gives %d …%.200s", name, query, reply.Status, shown[max(0, at-100):])
			}
		}
	}

	var mine, all api.AgentsPage
	s.JSON(http.MethodGet, "/v1/agents", "", &mine, bearer("a-vendor")...)
	s.JSON(http.MethodGet, "/v1/agents?agent_id=acme/bot", "", &all, admin...)
	if fmt.Sprint(mine.Total, mine.Agents[0].Status, len(mine.Agents[0].Flags)) !=
		fmt.Sprint(1, all.Agents[0].Status, len(all.Agents[0].Flags)) {
		t.Errorf("the vendor sees %+v, and the owner %+v", mine, all)
	}
	itself := s.Do(http.MethodGet, "/v1/requests", "", bearer("an-agent")...)
	if !strings.Contains(itself.Body, "acme/bot") || strings.Contains(itself.Body, "rival") {
		t.Errorf("an agent that does not name itself gets %.300s", itself.Body)
	}
	verdict := s.Do(http.MethodDelete, "/v1/verdict/projects-api", "", "X-Agentvitals-Token", "the-token-of-a-vendor",
		"X-Forwarded-Method", "DELETE", "X-Forwarded-Uri", "/x", "X-Agent-ID", "rival-bot")
	if got := verdict.Header.Get("X-Agentvitals-Verdict"); got != "unauthorized" {
		t.Errorf("a verdict on another agent is %q", got)
	}
}

func TestAScopedTokenWritesOnlyWithinItsPatterns(t *testing.T) {
	s := servertest.Start(t, loopsBegin, servertest.Config(scopedTokens))
	const line = `{"service":%q,"agent_id":%q,"method":"DELETE","path":"/x","status":200}` + "\n"
	log := fmt.Sprintf(line, "projects-api", "acme/bot") + fmt.Sprintf(line, "projects-api", "bot") +
		fmt.Sprintf(line, "billing", "bot")
	for token, accepted := range map[string]int{"a-vendor": 1, "a-service": 2} {
		var got ingest.Result
		s.JSON(http.MethodPost, "/v1/requests?service=billing", log, &got, bearer(token)...)
		if got.Accepted != accepted || got.Rejected != 3-accepted || !strings.Contains(got.Errors[0].Message, "token") {
			t.Errorf("%s: %+v", token, got)
		}
	}
	got := map[metrics.AgentKey]uint64{}
	for agent, counts := range s.Totals() {
		got[agent] = counts[metrics.Requests]
	}
	want := map[metrics.AgentKey]uint64{
		{Service: "projects-api", AgentID: "acme/bot"}: 2, {Service: "projects-api", AgentID: "bot"}: 1,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	var elsewhere uint64
	err := s.DB.QueryRow(t.Context(), "SELECT count() FROM unstored_lines WHERE service = 'billing'").Scan(&elsewhere)
	if err != nil || elsewhere > 0 {
		t.Errorf("another service has %d counts of lines that were not stored (%v)", elsewhere, err)
	}
}
