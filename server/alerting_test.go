package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// loopsBegin is 30 seconds before a clock hour, so that a loop straddles two.
var loopsBegin = time.Date(2026, 3, 10, 2, 59, 30, 0, time.UTC)

// deleting returns the calls numbered from first to last of an agent that deletes one project after another.
func deleting(agent string, begin time.Time, gap time.Duration, first, last int) string {
	var log strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&log,
			`{"time":%q,"service":"projects-api","agent_id":%q,"request_id":"call-%d","method":"DELETE","path":"/projects/%[3]d","status":204}`+"\n",
			begin.Add(time.Duration(n-1)*gap).Format(time.RFC3339Nano), agent, n)
	}
	return log.String()
}

// stillLogging shows that the log is alive, without which nothing resolves.
const stillLogging = `{"service":"projects-api","agent_id":"poller","method":"GET","path":"/","status":200}`

// A pager is a webhook that takes only critical alerts.
type pager struct {
	t     *testing.T
	pages chan pagedAlert
}

type pagedAlert struct {
	Status              string
	Labels, Annotations map[string]string
}

// startPaged runs a service with a pager, on which each of the agents is nine days old.
func startPaged(t *testing.T, agents ...string) (*servertest.Service, pager) {
	p := pager{t, make(chan pagedAlert, 100)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Alerts []pagedAlert }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		for _, alert := range body.Alerts {
			p.pages <- alert
		}
	}))
	t.Cleanup(receiver.Close)
	service := servertest.Start(t, loopsBegin,
		servertest.Config(fmt.Sprintf("receivers: [{name: pager, url: %q, min_severity: critical}]", receiver.URL)))
	for _, agent := range agents {
		service.Post(deleting(agent, loopsBegin.AddDate(0, 0, -9), 0, 1, 1))
	}
	return service, p
}

// want checks the next page, and returns its annotations.
func (p pager) want(status, agent string) map[string]string {
	p.t.Helper()
	select {
	case page := <-p.pages:
		if page.Status != status || page.Labels["agent_id"] != agent || page.Labels["alertname"] != "runaway_loop" {
			p.t.Fatalf("got the page %+v, want runaway_loop %s for %s", page, status, agent)
		}
		return page.Annotations
	case <-time.After(time.Minute):
		p.t.Fatalf("no page came for %s", agent)
		return nil
	}
}

func openAlertsOf(service *servertest.Service, query string) []alerts.Alert {
	var page api.AlertsPage
	service.Get("/v1/alerts"+query, &page)
	return page.Alerts
}

func TestALoopOf400DeletesPages(t *testing.T) {
	for name, c := range map[string]struct {
		gap    time.Duration
		pageBy int // the call
	}{
		"three a second":         {time.Second / 3, 60},
		"one every four seconds": {4 * time.Second, 55},
	} {
		t.Run(name, func(t *testing.T) {
			needs.Long(t)
			t.Parallel()
			service, pager := startPaged(t, "cleanup-bot")
			// The log arrives, and is evaluated, every ten seconds. To save time, its first calls come at once.
			sent, elapsed := 0, (45 * c.gap).Truncate(10*time.Second)
			for ; sent < 400 && len(openAlertsOf(service, "?severity=critical")) == 0; elapsed += 10 * time.Second {
				made := int((elapsed-time.Millisecond)/c.gap) + 1
				service.SetNow(loopsBegin.Add(elapsed))
				service.Post(deleting("cleanup-bot", loopsBegin, c.gap, sent+1, made))
				service.Evaluate(service.Now())
				sent = made
			}
			if t.Logf("paged after %d calls", sent); sent < 50 || sent > c.pageBy {
				t.Errorf("want a page between call 50 and call %d", c.pageBy)
			}
			page := fmt.Sprint(pager.want("firing", "cleanup-bot"))
			for _, want := range []string{"%d destructive writes in 1 h", "DELETE /projects/{id} (%d)", "call-%d"} {
				if want = fmt.Sprintf(want, sent); !strings.Contains(page, want) {
					t.Errorf("%q is not in %s", want, page)
				}
			}

			end := loopsBegin.Add(400 * c.gap)
			service.SetNow(end)
			service.Post(deleting("cleanup-bot", loopsBegin, c.gap, sent+1, 400))
			service.Evaluate(end)
			if again := pager.want("firing", "cleanup-bot")["summary"]; !strings.Contains(again, "400 destructive") {
				t.Errorf("once the damage has tripled, the page says %q", again)
			}
			for _, later := range []time.Duration{time.Hour, 75 * time.Minute} {
				service.SetNow(end.Add(later))
				service.Post(stillLogging)
				service.Evaluate(service.Now())
			}
			pager.want("resolved", "cleanup-bot")
			if past := openAlertsOf(service, "?from=1d&rule=runaway_loop"); len(past) != 1 {
				t.Errorf("the history is %+v, want one alert", past)
			}
		})
	}
}

func TestANightlyCleanUpThatHasRunAllWeekDoesNotPage(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	service, pager := startPaged(t, "nightly", "looping")
	end := loopsBegin.Add(30 * time.Minute)
	service.SetNow(end)
	log := deleting("looping", loopsBegin, 4*time.Second, 1, 400)
	for night := range 8 {
		log += deleting("nightly", loopsBegin.AddDate(0, 0, -night), 4*time.Second, 1, 400)
	}
	service.Post(log)
	service.Evaluate(end)
	pager.want("firing", "looping")
	if open := openAlertsOf(service, "?agent_id=nightly"); len(open) != 0 {
		t.Errorf("the clean-up has the alerts %+v", open)
	}
}

func TestASilenceOnOneAgentLeavesTheOthersAlertsAlone(t *testing.T) {
	t.Parallel()
	service, pager := startPaged(t, "planned", "planned-too")
	// The silence is made on an instance that does not evaluate.
	replica := servertest.Start(t, loopsBegin, servertest.On(service.DB), func(_ testing.TB, o *server.Options) {
		o.NoEvaluate = true
	})
	var silence alerts.Silence
	replica.JSON(http.MethodPost, "/v1/silences", `{"agent_id":"planned","until":"2h"}`, &silence)

	service.Post(deleting("planned", loopsBegin, time.Millisecond, 1, 400) + deleting("planned-too", loopsBegin,
		time.Millisecond, 1, 400))
	service.Evaluate(loopsBegin.Add(time.Minute))
	pager.want("firing", "planned-too")
	open := openAlertsOf(replica, "")
	if len(open) != 2 {
		t.Fatalf("the open alerts are %+v, want both", open)
	}
	for _, alert := range open {
		if silenced := alert.AgentID == "planned"; alert.Silenced != silenced || (alert.NotifiedAt == nil) != silenced {
			t.Errorf("%s: silenced is %v and notified_at is %v", alert.AgentID, alert.Silenced, alert.NotifiedAt)
		}
	}

	replica.JSON(http.MethodDelete, "/v1/silences/"+silence.ID, "", nil)
	service.Evaluate(loopsBegin.Add(2 * time.Minute))
	pager.want("firing", "planned")
}

func TestAReloadChangesTheThresholds(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	service, _ := startPaged(t, "bot")
	service.Post(deleting("bot", loopsBegin, time.Millisecond, 1, 30))
	reload := func(text string) error {
		return service.Server.Reload(func() (config.File, error) {
			return config.Parse("new.yml", []byte(text), func(*config.File) {})
		})
	}
	if err := reload(
		"alerts: {overrides: [{agent_id: bot, rules: {runaway_loop: {min_destructive_writes: 30}}}]}"); err != nil {
		t.Fatal(err)
	}
	if err := reload("alerts:\n  overrides:\n    - rules: {runaway: {}}"); err == nil ||
		!strings.Contains(err.Error(), `new.yml:3: alerts.overrides[0].rules: unknown key "runaway"`) {
		t.Errorf("a misspelt rule gave %v", err)
	}
	service.Evaluate(loopsBegin.Add(time.Minute))
	if open := openAlertsOf(service, "?rule=runaway_loop"); len(open) != 1 {
		t.Errorf("the open alerts are %+v, want one by the lower threshold", open)
	}
}
