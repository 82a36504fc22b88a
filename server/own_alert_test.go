package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// inbox is a webhook that gives each alert as "NAME STATUS SEVERITY: SUMMARY".
type inbox struct {
	t     *testing.T
	url   string
	lines chan string
}

func newInbox(t *testing.T) inbox {
	lines := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Alerts []pagedAlert }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		for _, a := range body.Alerts {
			lines <- fmt.Sprintf("%s %s %s: %s", a.Labels["alertname"], a.Status, a.Labels["severity"],
				a.Annotations["summary"])
		}
	}))
	t.Cleanup(receiver.Close)
	return inbox{t, receiver.URL, lines}
}

func (i inbox) configured(keys string) servertest.Option {
	return servertest.Config(fmt.Sprintf("receivers: [{name: ops, url: %q, %s}]", i.url, keys))
}

func (i inbox) want(start string) {
	i.t.Helper()
	select {
	case line := <-i.lines:
		if !strings.HasPrefix(line, start) {
			i.t.Fatalf("got  %s\nwant %s", line, start)
		}
	case <-time.After(time.Minute):
		i.t.Fatalf("nothing came; want %s", start)
	}
}

func wantSaid(t *testing.T, s *servertest.Service, texts map[string]string) {
	t.Helper()
	for path, text := range texts {
		if reply := s.Do(http.MethodGet, path, ""); !strings.Contains(reply.Body, text) {
			t.Errorf("%s lacks %q: %d %.300s", path, text, reply.Status, reply.Body)
		}
	}
}

func ownAlerts(t *testing.T, s *servertest.Service) []alerts.Alert {
	t.Helper()
	needs.Eventually(t, "the alert is stored", func() bool { return s.Server.StoreOwnAlert(t.Context()) == nil })
	var page api.AlertsPage
	s.Get("/v1/alerts?from=1d", &page)
	return page.Alerts
}

func TestAnOutageOfClickHouseIsAnnouncedWithoutItAndResolvesAfterARestart(t *testing.T) {
	t.Parallel()
	db, line := storetest.BehindProxy(t)
	ops := newInbox(t)
	s := servertest.Start(t, loopsBegin, servertest.On(db),
		ops.configured("service: billing-*, min_severity: critical"))

	line.Cut()
	s.Watch(20 * time.Second)
	ops.want("monitor_degraded firing critical: agentvitals: ClickHouse does not answer")
	wantSaid(t, s, map[string]string{
		"/":          "<b>agentvitals is degraded.</b> ClickHouse does not answer",
		"/v1/health": `{"status":"critical","problems":[{"cause":"storage_unavailable"`,
		"/metrics":   `agentvitals_problems{cause="storage_unavailable",severity="critical"} 1`,
		"/readyz":    "storage_unavailable",
	})

	s.Stop()
	line.Mend()
	s.Restart()
	s.Watch(3 * time.Minute)
	ops.want("monitor_degraded resolved critical")
	wantSaid(t, s, map[string]string{"/v1/health": `{"status":"ok","problems":[]}`, "/readyz": "ready\n"})
	if got := ownAlerts(t, s); len(got) != 1 || got[0].State != alerts.Resolved || got[0].Severity != rules.Critical ||
		!strings.Contains(got[0].Summary, "ClickHouse does not answer") {
		t.Errorf("the alerts are %+v", got)
	}
}

func TestASilenceSetJustBeforeAnOutageHoldsDuringIt(t *testing.T) {
	t.Parallel()
	db, line := storetest.BehindProxy(t)
	ops := newInbox(t)
	s := servertest.Start(t, loopsBegin, servertest.On(db), ops.configured(""))
	s.JSON(http.MethodPost, "/v1/silences", `{"rule":"*","until":"2m"}`, nil)

	line.Cut()
	s.Watch(time.Minute)
	line.Mend()
	if got := ownAlerts(t, s); len(got) != 1 || !got[0].Silenced || got[0].NotifiedAt != nil {
		t.Errorf("the alerts are %+v", got)
	}
	line.Cut()
	s.Watch(2 * time.Minute)
	ops.want("monitor_degraded firing critical")
}

func TestWhatAnotherPartReportsIsNamedAndALostAlertDoesNotStayOpen(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	ops := newInbox(t)
	var stateDir string
	s := servertest.Start(t, loopsBegin, ops.configured(""), func(_ testing.TB, o *server.Options) {
		stateDir = o.StateDir
	})
	s.Server.Health().Report("test", health.Problem{
		Cause: health.DataDamaged, Summary: "The counts of <bot> are too low.",
	})

	s.Watch(20 * time.Second)
	s.Evaluate(s.Now())
	ops.want("monitor_degraded firing warning: agentvitals: The counts of <bot> are too low.")
	if got := ownAlerts(t, s); len(got) != 1 || got[0].State != alerts.Firing {
		t.Fatalf("the alerts are %+v", got)
	}
	wantSaid(t, s, map[string]string{
		"/alerts": "The counts of &lt;bot&gt; are too low.", "/readyz": "ready, but degraded: data_damaged\n",
	})

	s.Stop()
	if err := os.RemoveAll(stateDir); err != nil {
		t.Fatal(err)
	}
	s.Restart()
	s.Evaluate(s.Now())
	if got := ownAlerts(t, s); len(got) != 1 || got[0].State != alerts.Resolved {
		t.Errorf("the alerts are %+v", got)
	}
}

func TestRequestsThatClickHouseRefusesAreAProblemThoughItAnswers(t *testing.T) {
	t.Parallel()
	ops := newInbox(t)
	s := servertest.Start(t, loopsBegin, ops.configured(""))
	storetest.OnEachShard(t, s.DB, "ALTER TABLE requests ADD CONSTRAINT fault CHECK status = 999")

	s.Post(deleting("bot", loopsBegin, 0, 1, 1))
	s.Watch(20 * time.Second)

	ops.want("monitor_degraded firing critical")
	wantSaid(t, s, map[string]string{"/v1/health": "wait in the spool, uncounted"})
}

func TestADamagedSpoolFileIsAProblemUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	ops := newInbox(t)
	var file string
	s := servertest.Start(t, loopsBegin, ops.configured(""), func(t testing.TB, o *server.Options) {
		file = filepath.Join(o.SpoolDir, "old.v1.damaged")
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	})

	s.Watch(20 * time.Second)
	ops.want("monitor_degraded firing warning: agentvitals: 1 spool file could not be read back")
	os.Remove(file)
	s.Watch(3 * time.Minute)
	ops.want("monitor_degraded resolved")
}

func TestAQueuedAlertStaysUnsentOnceItIsSilenced(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer down.Close()
	s := servertest.Start(t, loopsBegin, inbox{url: down.URL}.configured("min_severity: critical"))
	s.Post(deleting("bot", loopsBegin, 0, 1, 400))
	s.Evaluate(loopsBegin.Add(time.Second))

	s.JSON(http.MethodPost, "/v1/silences", `{"agent_id":"bot","until":"1h"}`, nil)

	needs.Eventually(t, "the message is withdrawn", func() bool {
		var page api.DeliveriesPage
		s.Get("/v1/deliveries", &page)
		return len(page.Deliveries) == 1 && page.Deliveries[0].Status == "silenced"
	})
}
