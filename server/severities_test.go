package server_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// logged returns a line of the log of "api". more holds further members, each after a comma.
func logged(at time.Time, agent, request string, status int, more string) string {
	method, path, _ := strings.Cut(request, " ")
	return fmt.Sprintf(`{"service":"api","time":%q,"agent_id":%q,"method":%q,"path":%q,"status":%d%s}`+"\n",
		at.Format(time.RFC3339Nano), agent, method, path, status, more)
}

// confirming logs both steps of a confirmed delete, the second of which is answered with status.
func confirming(at time.Time, agent string, n, status int) string {
	request, token := fmt.Sprint("DELETE /things/", n), fmt.Sprintf(`"%s-%d"`, agent, n)
	return logged(at, agent, request, http.StatusAccepted, `,"token_issued":`+token) +
		logged(at.Add(time.Second), agent, request, status, `,"confirmation_token":`+token)
}

func TestAnOutageThatTouches200WellBehavedAgentsIsOneAlert(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	ops, began := newInbox(t), loopsBegin.Add(-2*time.Hour)
	s := servertest.Start(t, loopsBegin, ops.configured(""))
	// Each agent confirms a delete every ten minutes and reads every two. It retries twice, backing off.
	traffic := func(from, to int, status int) string {
		var log strings.Builder
		for i := range 200 {
			agent := fmt.Sprint("agent-", i)
			for minute := from + i%2; minute < to; minute += 2 {
				at := began.Add(time.Duration(minute)*time.Minute + time.Duration(i)*100*time.Millisecond)
				for attempt := 0; attempt == 0 || (attempt < 3 && status >= 500); attempt++ {
					log.WriteString(logged(at.Add(time.Duration(attempt*attempt)*4*time.Second), agent,
						fmt.Sprint("GET /things/", minute), status, fmt.Sprint(`,"retry_count":`, attempt)))
				}
				if minute%10 == i%10 {
					log.WriteString(confirming(at, agent, minute, status))
				}
			}
		}
		return log.String()
	}
	s.JSON(http.MethodPut, "/v1/phases", `{"agent_id":"*","phase":"steady"}`, nil)
	s.Post(traffic(60, 120, http.StatusOK))
	s.Evaluate(loopsBegin)
	for _, stretch := range []struct{ from, status int }{{120, 503}, {130, 503}, {140, 200}} {
		s.SetNow(began.Add(time.Duration(stretch.from+10) * time.Minute))
		s.Post(traffic(stretch.from, stretch.from+10, stretch.status))
		s.Evaluate(s.Now())
	}

	ops.want("service_errors firing")
	var loud []string
	all := openAlertsOf(s, "?from=1d")
	for _, a := range all {
		if a.Severity > rules.Notice {
			loud = append(loud, a.Summary)
		}
	}
	if len(loud) != 1 || len(all) < 200 {
		t.Errorf("of %d alerts, %d are more than a notice: %.1000s", len(all), len(loud), fmt.Sprint(loud))
	}
}

func TestTheBlatantReachesTheWebhookWithin30Seconds(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	writes := func(dryRuns int) (log string) {
		for i := range 100 {
			dryRun := fmt.Sprint(`,"dry_run":`, i*dryRuns%100 < dryRuns)
			log += logged(loopsBegin.Add(time.Duration(i-100)*time.Second), "bot", fmt.Sprint("PUT /things/", i),
				200, dryRun)
		}
		return log
	}
	confirmations := func(status int) (log string) {
		for i := range 8 {
			log += confirming(loopsBegin.Add(time.Duration(i-8)*3*time.Second), "bot", i, status)
		}
		return log
	}
	example, err := os.ReadFile("../examples/access.log")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ log, want string }{
		"no dry runs":          {writes(0), "no_dry_runs firing warning"},
		"5 dry runs in 100":    {writes(5), "dry_run_low firing"},
		"90 dry runs in 100":   {writes(90), "dry_run_high firing"},
		"all refused":          {confirmations(http.StatusForbidden), "confirmation_failures firing"},
		"all interrupted":      {confirmations(http.StatusInternalServerError), "confirmation_failures firing"},
		"the README's example": {string(example), "confirmation_failures firing critical"},
	} {
		t.Run(name, func(t *testing.T) {
			ops := newInbox(t)
			s := servertest.Start(t, loopsBegin, ops.configured(""))
			s.Post(c.log)
			for _, after := range []time.Duration{time.Second, 21 * time.Second} {
				s.Evaluate(loopsBegin.Add(after))
			}
			ops.want(c.want)
		})
	}
}

func TestAnAcknowledgedAlertIsNotRepeatedUntilItGetsWorse(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	ops := newInbox(t)
	s := servertest.Start(t, loopsBegin, servertest.Config(fmt.Sprintf(
		"{receivers: [{name: ops, url: %q, min_severity: critical}], alerts: {repeat_every: 1m}}", ops.url)))
	s.Post(deleting("bot", loopsBegin, 0, 1, 60))
	s.Evaluate(loopsBegin)
	ops.want("runaway_loop firing critical: bot on projects-api: it applied 60 ")

	var acknowledged alerts.Alert
	id := openAlertsOf(s, "?rule=runaway_loop")[0].ID
	s.JSON(http.MethodPost, "/v1/alerts/"+id+"/acknowledge", "", &acknowledged)
	if by := acknowledged.Acknowledged; by == nil || by.By != "local" {
		t.Fatalf("got %+v", acknowledged)
	}
	s.Evaluate(loopsBegin.Add(2 * time.Minute))
	s.Post(deleting("bot", s.Now(), 0, 61, 180))
	s.Evaluate(s.Now().Add(time.Second))
	ops.want("runaway_loop firing critical: bot on projects-api: it applied 180 ")
	if worse := openAlertsOf(s, "?id="+id)[0]; worse.Acknowledged != nil {
		t.Errorf("it is still acknowledged: %+v", worse)
	}
}

func TestAShortRangeDoesNotAskForHeadersThatTheLogHolds(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, loopsBegin)
	s.Post(confirming(loopsBegin.Add(-50*time.Hour), "bot", 1, 204) + logged(loopsBegin, "bot", "GET /things", 200, ""))
	s.Refresh()
	var page api.AgentsPage
	if s.Get("/v1/agents?from=5m", &page); page.Agents[0].NotVisible.String() != "idempotency_key, body_hash" {
		t.Errorf("it asks for %s", page.Agents[0].NotVisible)
	}
	const advice = "log the X-Confirmation-Token"
	if shown := s.Do(http.MethodGet, "/agent?service=api&agent_id=bot&from=5m", ""); shown.Status != http.StatusOK ||
		strings.Contains(shown.Body, advice) {
		t.Errorf("the page answers %d, or says to %s", shown.Status, advice)
	}
}
