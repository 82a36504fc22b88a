package notify

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/agentvitals/agentvitals/internal/secret"
)

const routingKey = "routing0key0only0for0the0tests00"

// fakePagerDuty keeps incidents as the Events API v2 does, and refuses what its documentation rules out.
type fakePagerDuty struct {
	*hook
	pages []string // the summary of each incident that was opened
	open  map[string]bool
}

func newPagerDuty(t *testing.T) *fakePagerDuty {
	f := &fakePagerDuty{hook: newHook(t), open: map[string]bool{}}
	var first time.Time
	var events int
	f.answers(func(_ http.ResponseWriter, body []byte) int {
		if first.IsZero() {
			first = time.Now()
		}
		if events++; events > 2+int(2*time.Since(first)/second) {
			t.Error("PagerDuty got events faster than 120 a minute")
			return http.StatusTooManyRequests
		}
		e := decode[struct {
			RoutingKey string `json:"routing_key"`
			Action     string `json:"event_action"`
			DedupKey   string `json:"dedup_key"`
			Payload    struct{ Summary, Source, Severity string }
		}](t, body)
		addressed := e.RoutingKey == routingKey && e.DedupKey != "" && len(e.DedupKey) <= 255 && len(body) <= 512_000
		complete := e.Payload.Summary != "" && utf8.RuneCountInString(e.Payload.Summary) <= 1024 &&
			e.Payload.Source != "" &&
			slices.Contains([]string{"critical", "error", "warning", "info"}, e.Payload.Severity)
		switch {
		case addressed && e.Action == "resolve":
			delete(f.open, e.DedupKey)
		case addressed && e.Action == "trigger" && complete:
			if !f.open[e.DedupKey] {
				f.pages, f.open[e.DedupKey] = append(f.pages, e.Payload.Summary), true
			}
		default:
			t.Errorf("PagerDuty would not take this: %s", body)
			return http.StatusBadRequest
		}
		return http.StatusAccepted
	})
	return f
}

func (f *fakePagerDuty) receiver() Receiver {
	return Receiver{Name: "pager", Type: "pagerduty", URL: secret.New(f.URL), RoutingKey: secret.New(routingKey)}
}

func (f *fakePagerDuty) want(t *testing.T, pages, open int) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pages) != pages || len(f.open) != open {
		t.Errorf("%d pages and %d open incidents, want %d and %d", len(f.pages), len(f.open), pages, open)
	}
}

func TestPagerDutyPagesOnceWhenAnAlertBecomesCritical(t *testing.T) {
	t.Parallel()
	pager := newPagerDuty(t)
	s := start(t, pager.receiver())
	fired := firing("acme/sync", warning)
	fired.Text = strings.Repeat("é", 2000)
	escalated := then(fired, Escalated)
	repeated := then(escalated, Repeated)

	s.deliver(fired)
	pager.want(t, 0, 0)
	s.deliver(escalated)
	s.deliver(repeated)
	pager.want(t, 1, 1)
	s.deliver(then(repeated, Resolved))
	pager.want(t, 1, 0)

	details := decode[pagerDutyEvent](t, pager.received()[0].body).Payload.Details.Alerts[0]
	same(t, []string{"team-billing", "Acme", "r1, r2"},
		[]string{details["owner"], details["vendor"], details["request_ids"]})
}

func TestAnOutageIsOneIncidentThatResolvesWithItsLastAlert(t *testing.T) {
	t.Parallel()
	pager := newPagerDuty(t)
	s := start(t, pager.receiver())
	alerts := outage(200)
	var resolutions []Notification
	for _, n := range alerts {
		resolutions = append(resolutions, then(n, Resolved))
	}

	s.deliver(alerts...)
	pager.want(t, 1, 1)
	s.deliver(append(resolutions[:150:150], firing("latecomer", critical))...)
	pager.want(t, 2, 2)

	renamed := pager.receiver()
	renamed.Name = "on-call"
	s.restart(renamed)
	s.deliver(resolutions[:199]...)
	pager.want(t, 2, 2)
	s.deliver(resolutions[199])
	pager.want(t, 2, 1)

	same(t, "200 alerts on projects-api: 200 critical. "+alerts[0].Summary(), pager.pages[0])
	same(t, 3, len(s.deliveries(DeliveryQuery{})))
}
