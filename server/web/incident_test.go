package web_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// loop is the log of an agent that deletes 200 customers, the first only at its third attempt, and then 3 sessions.
func loop(agent string) string {
	var log strings.Builder
	add := func(second int, path string, status int) {
		fmt.Fprintf(&log,
			`{"service":"api","agent_id":%q,"principal":"ann","time":%d,"method":"DELETE","path":%q,"status":%d}`+"\n",
			agent, noon.Add(-10*time.Minute).Unix()+int64(second), path, status)
	}
	add(-50, "/customers/100", 429)
	add(-40, "/customers/100", 429)
	for i := range 200 {
		add(i/4, fmt.Sprint("/customers/", i), 204)
	}
	for i := range 3 {
		add(60, fmt.Sprint("/sessions/", i), 204)
	}
	return log.String()
}

func TestFromAnAlertToWhatHappened(t *testing.T) {
	needs.Long(t)
	s := servertest.Start(t, noon, servertest.Config(`labels: [{agent_id: bot, vendor: Acme}]`))
	s.Post(loop("bot"))
	s.Evaluate(noon)
	alert := open(t, s, open(t, s, "alerts?rule=runaway_loop").link("runaway_loop"))

	t.Run("the alert names the operations and targets, and when it began", func(t *testing.T) {
		alert := element{t, alert.Node}
		alert.first("#operations").says("DELETE /customers/{id}200", "DELETE /sessions/{id}3")
		alert.first("#targets").says("203 different", "/sessions/2", "And 143 more")
		alert.first(".events").says("Mar 11 11:50:30 The first of these requests", "Fired as critical")
		open(t, s, alert.first("#operations").link("3")).says("Only those that match").first("#total").says("3")
		if file := s.Do(http.MethodGet, "/"+alert.link("Export as CSV"), "").Body; strings.Count(file, "\n") != 204 {
			t.Errorf("the export has %d lines", strings.Count(file, "\n"))
		}
		open(t, s, alert.link("Runbook")).first("#runaway_loop").says("Stop it first", "critical")
		open(t, s, "alert?id=of-a-test").says("There is no such alert")
	})

	t.Run("the agent's page sums up its operations", func(t *testing.T) {
		operations := open(t, s, agentPath("api", "bot")).first("#operations")
		open(t, s, operations.link("202")).first("#total").says("202")
	})

	t.Run("a request's time leads to it, among its neighbours and earlier attempts", func(t *testing.T) {
		list := open(t, s, "requests?target=/customers/100&status=2xx&principal=ann&outcome=succeeded")
		page := open(t, s, list.first(".requests", "a").attr("href"))
		page.first("#marked").says("DELETE /customers/100")
		if got := texts(page.all("#attempts", ".http")); !slices.Equal(got, []string{"429", "429"}) {
			t.Errorf("its earlier attempts are %q", got)
		}
		if rows := page.all("#neighbours", "tbody", "tr"); len(rows) != 31 || rows[15].attr("id") != "marked" {
			t.Errorf("it is not in the middle of %d rows", len(rows))
		}
	})

	t.Run("flags about a service are on the fleet, and are no silent log", func(t *testing.T) {
		page := open(t, s, "")
		if page.first("#wider").says("no_dry_runs"); strings.Contains(page.text(), "gone silent") {
			t.Error("the page says that a log has gone silent")
		}
	})

	t.Run("a range keeps an agent that is paging, and says if it is past", func(t *testing.T) {
		open(t, s, "?from=5m").first(".fleet").says("bot", "critical")
		if today := open(t, s, "?from=2026-03-11&to=2026-03-11"); strings.Contains(today.text(), "the past") {
			t.Error("a range that ends later today is called past")
		} else {
			today.first(".fleet").says("critical")
		}
		open(t, s, "?to=2026-03-11+20:55", "Cookie", "agentvitals_tz=Asia/Seoul").
			says("This is the past", "as they were at Mar 11 20:55, 5 min ago", "Times are in Asia/Seoul")
	})

	t.Run("the report leads on, and its file leads nowhere", func(t *testing.T) {
		report := open(t, s, open(t, s, "report").says("2026-W10").link("Later")).says("2026-W11")
		open(t, s, report.link("Its requests")).first("#total").says("203")
		open(t, s, report.link("bot")).first("h1").says("bot")
		open(t, s, report.link("Acme")).says("Agent bot made 205 requests")
		open(t, s, report.link("Stored and other reports")).says("None yet")
		for _, a := range open(t, s, report.link("HTML")).all("a") {
			if !strings.HasPrefix(a.attr("href"), "#") {
				t.Errorf("the file links to %s", a.attr("href"))
			}
		}
		parse(t, s.Do(http.MethodGet, "/report?week=soon", ""), http.StatusBadRequest).says("an ISO week")
	})
}
