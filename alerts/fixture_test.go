package alerts

import (
	stdcmp "cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/internal/strictyaml"
	"github.com/agentvitals/agentvitals/metrics"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * time.Hour
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// configured returns the defaults with text on top, as the loader would.
func configured(t testing.TB, text string) Config {
	t.Helper()
	config, err := parseConfig(text)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func parseConfig(text string) (Config, error) {
	config := DefaultConfig()
	if err := strictyaml.Unmarshal("test", []byte(text), &config); err != nil {
		return config, err
	}
	return config, config.Validate()
}

// A call is a stored request.
type call struct {
	service, agent   string
	at               time.Time
	method           string
	status           uint16
	dryRun           bool
	route, principal string
	// sameAs, unless zero, makes it a repeat of the others with that number.
	sameAs        int
	issued, token uint64
	retryCount    uint32
	errorCode     string
	ahead         time.Duration // of its arrival
}

// calls returns n requests to projects-api, each gap after the last.
func calls(agent, method string, n int, first time.Time, gap time.Duration) []call {
	made := make([]call, n)
	for i := range made {
		made[i] = call{
			service: "projects-api", agent: agent, method: method, route: "/projects/{id}", status: 200,
			at: first.Add(time.Duration(i) * gap),
		}
	}
	return made
}

// writes returns n writes in the minute of at, of which some are dry runs.
func writes(agent string, n, dryRuns int, at time.Time) []call {
	made := calls(agent, "POST", n, at, time.Millisecond)
	for i := range dryRuns {
		made[i].dryRun = true
	}
	return made
}

// established makes an agent steady by noon, and its kind of deletion nothing new.
func established(agent string) []call { return calls(agent, "DELETE", 1, noon.Add(-9*day), 0) }

// spread returns n writes over the 20 hours before at, five at a time, with their dry runs evenly among them.
func spread(agent string, n, dryRuns int, at time.Time) (made []call) {
	for i := 0; i < n; i += 5 {
		made = append(made, writes(agent, 5, (i+5)*dryRuns/n-i*dryRuns/n,
			at.Add(-20*hour/time.Duration(n)*time.Duration(n-i)))...)
	}
	return made
}

// keepsLogging shows that the service's log is alive for as long as any test lasts.
func keepsLogging() []call { return calls("reader", "GET", 1, noon.Add(9*day), 0) }

func each(made []call, change func(i int, c *call)) []call {
	for i := range made {
		change(i, &made[i])
	}
	return made
}

// loop returns enough DELETEs to page, which leave the short window an hour after at.
func loop(agent string, at time.Time) []call {
	return calls(agent, "DELETE", 120, at, time.Millisecond)
}

// fakeOutbox takes each notification once, as the real one does.
type fakeOutbox struct {
	notifications []notify.Notification
	seen          int // how many of them the test has looked at
	open          []notify.Notification
	// failBefore and failAfter make Enqueue fail, without or with having taken the notifications.
	failBefore, failAfter bool
}

func (f *fakeOutbox) Enqueue(_ context.Context, notifications []notify.Notification) error {
	if f.failBefore {
		return errors.New("the outbox is away")
	}
	for _, n := range notifications {
		if !slices.ContainsFunc(f.notifications, func(had notify.Notification) bool {
			return had.AlertID == n.AlertID && had.Sequence == n.Sequence
		}) {
			f.notifications = append(f.notifications, n)
		}
	}
	if f.failAfter {
		return errors.New("the outbox's answer was lost")
	}
	return nil
}

func (f *fakeOutbox) SetOpen(notifications []notify.Notification) { f.open = notifications }

// A site is a database with a refresher and an evaluator, driven by hand.
type site struct {
	*Monitor
	t         testing.TB
	refresher *metrics.Refresher
	evaluator *Evaluator
	outbox    *fakeOutbox
	stored    int
}

func start(t testing.TB, config string) *site {
	needs.Long(t)
	s := &site{t: t, Monitor: NewMonitor(storetest.New(t), configured(t, config)), outbox: &fakeOutbox{}}
	s.refresher = metrics.NewRefresher(s.db, metrics.DefaultConfig())
	s.refresher.OnChange(func(changes []metrics.Change) { s.evaluator.Changed(changes) })
	s.restart()
	return s
}

func (s *site) restart() { s.evaluator = NewEvaluator(s.Monitor, s.outbox) }

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// store writes requests and their mark, and leaves them uncounted.
func (s *site) store(batches ...[]call) {
	s.t.Helper()
	var services, agents []string
	var times []uint32
	s.must(s.db.Insert(s.t.Context(),
		"requests (service, agent_id, time, identity, method, path, route, status, request_id, "+
			"is_write, is_destructive, is_dry_run, token_issued, confirmation_token, retry_count, error_code, "+
			"principal, ahead_s)", func(batch store.Batch) error {
			for _, c := range slices.Concat(batches...) {
				s.stored++
				services, agents, times = append(services, c.service), append(agents, c.agent),
					append(times, uint32(c.at.Unix()))
				if err := batch.Append(c.service, c.agent, c.at, rand.Uint64(), c.method,
					fmt.Sprint("/projects/", stdcmp.Or(-c.sameAs, s.stored)), c.route, c.status,
					fmt.Sprint("req-", s.stored), c.method != "GET", c.method == "DELETE", c.dryRun, c.issued, c.token,
					c.retryCount, c.errorCode,
					c.principal, uint32(c.ahead.Seconds())); err != nil {
					return err
				}
			}
			return nil
		}))
	s.must(s.db.Insert(s.t.Context(), "marks (id, state, services, agent_ids, firsts, lasts)",
		func(batch store.Batch) error {
			return batch.Append(uuid.New(), "written", services, agents, times, times)
		}))
}

func (s *site) refresh() {
	s.t.Helper()
	s.must(s.refresher.Refresh(s.t.Context()))
}

// send stores requests and counts them.
func (s *site) send(batches ...[]call) {
	s.t.Helper()
	s.store(batches...)
	s.refresh()
}

// evaluate evaluates at some time after noon, and checks what receivers were told since the last check.
func (s *site) evaluate(afterNoon time.Duration, want ...string) []notify.Notification {
	s.t.Helper()
	s.must(s.evaluator.Evaluate(s.t.Context(), noon.Add(afterNoon), Coverage{}))
	told := s.outbox.notifications[s.outbox.seen:]
	s.outbox.seen = len(s.outbox.notifications)
	var got []string
	for _, n := range told {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(n.Kind, " ", n.Severity, " ", n.Rule, " ", n.AgentID,
			n.Principal, " ", n.Resolution)), " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("notifications %s after noon (-want +got):\n%s", afterNoon, diff)
	}
	return told
}

func (s *site) alerts(q AlertQuery, afterNoon time.Duration) []Alert {
	s.t.Helper()
	alerts, err := s.Alerts(s.t.Context(), q, noon.Add(afterNoon))
	s.must(err)
	return alerts
}

func (s *site) agents(q AgentQuery) []Agent {
	s.t.Helper()
	if q.To.IsZero() {
		q.Range = metrics.Window(noon, day)
	}
	agents, _, err := s.Agents(s.t.Context(), q)
	s.must(err)
	return agents
}

func (s *site) silence(afterNoon, length time.Duration, silence Silence) Silence {
	s.t.Helper()
	silence.Until = noon.Add(afterNoon + length)
	silence, err := s.CreateSilence(s.t.Context(), Author{"ops", noon.Add(afterNoon)}, silence)
	s.must(err)
	return silence
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Alert{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
