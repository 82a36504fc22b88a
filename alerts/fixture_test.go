package alerts

import (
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
	"go.yaml.in/yaml/v3"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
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
	if text != "" {
		decoder := yaml.NewDecoder(strings.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&config); err != nil {
			return config, err
		}
	}
	return config, config.Validate()
}

// A call is a stored request.
type call struct {
	service, agent string
	at             time.Time
	method         string
	status         uint16
	dryRun         bool
	token          uint64
	errorCode      string
}

// calls returns n requests to projects-api, each gap after the last.
func calls(agent, method string, n int, first time.Time, gap time.Duration) []call {
	made := make([]call, n)
	for i := range made {
		made[i] = call{service: "projects-api", agent: agent, method: method, status: 200, at: first.Add(time.Duration(i) * gap)}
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

// established makes an agent steady by noon.
func established(agent string) []call { return writes(agent, 1, 0, noon.Add(-9*day)) }

// loop returns enough DELETEs to page, which leave the short window an hour after at.
func loop(agent string, at time.Time) []call {
	return calls(agent, "DELETE", 120, at, time.Millisecond)
}

// fakeOutbox takes each notice once, as the real one does.
type fakeOutbox struct {
	notices []notify.Notification
	seen    int // how many of them the test has looked at
	open    []notify.Notification
	// failBefore and failAfter make Enqueue fail, without or with having taken the notices.
	failBefore, failAfter bool
}

func (f *fakeOutbox) Enqueue(_ context.Context, notices []notify.Notification) error {
	if f.failBefore {
		return errors.New("the outbox is away")
	}
	for _, n := range notices {
		if !slices.ContainsFunc(f.notices, func(had notify.Notification) bool { return had.AlertID == n.AlertID && had.Sequence == n.Sequence }) {
			f.notices = append(f.notices, n)
		}
	}
	if f.failAfter {
		return errors.New("the outbox's answer was lost")
	}
	return nil
}

func (f *fakeOutbox) SetOpen(notices []notify.Notification) { f.open = notices }

// A site is a database with a refresher and an evaluator, driven by hand.
type site struct {
	*Monitor
	t         testing.TB
	evaluator *Evaluator
	outbox    *fakeOutbox
	stored    int
}

func start(t testing.TB, config string) *site {
	s := &site{t: t, Monitor: NewMonitor(storetest.New(t), configured(t, config)), outbox: &fakeOutbox{}}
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
	s.must(s.db.Insert(s.t.Context(), "requests (service, agent_id, time, identity, method, path, route, status, request_id, "+
		"is_write, is_destructive, is_dry_run, confirmation_token, error_code)", func(batch store.Batch) error {
		for _, c := range slices.Concat(batches...) {
			s.stored++
			services, agents, times = append(services, c.service), append(agents, c.agent), append(times, uint32(c.at.Unix()))
			if err := batch.Append(c.service, c.agent, c.at, rand.Uint64(), c.method, fmt.Sprint("/projects/", s.stored), "/projects/{id}", c.status,
				fmt.Sprint("req-", s.stored), c.method != "GET", c.method == "DELETE", c.dryRun, c.token, c.errorCode); err != nil {
				return err
			}
		}
		return nil
	}))
	s.must(s.db.Insert(s.t.Context(), "marks (id, state, services, agent_ids, firsts, lasts)", func(batch store.Batch) error {
		return batch.Append(uuid.New(), "written", services, agents, times, times)
	}))
}

func (s *site) refresh() {
	s.t.Helper()
	s.must(metrics.NewRefresher(s.db, metrics.DefaultConfig()).Refresh(s.t.Context()))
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
	s.must(s.evaluator.Evaluate(s.t.Context(), noon.Add(afterNoon)))
	news := s.outbox.notices[s.outbox.seen:]
	s.outbox.seen = len(s.outbox.notices)
	var got []string
	for _, n := range news {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(n.Kind, " ", n.Severity, " ", n.Rule, " ", n.AgentID, " ", n.Resolution)), " "))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Fatalf("notices %s after noon (-want +got):\n%s", afterNoon, diff)
	}
	return news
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
	agents, err := s.Agents(s.t.Context(), q)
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
