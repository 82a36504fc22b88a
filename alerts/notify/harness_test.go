package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/internal/secret"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var noon = time.Date(2025, 3, 3, 12, 0, 0, 0, time.UTC)

// second is what the outbox under test takes for one.
const second = 4 * time.Millisecond

const signingSecret = "whsec_c2lnbmluZy1zZWNyZXQtb25seS1mb3ItdGVzdHM="

func firing(agent, severity string) Notification {
	return Notification{
		AlertID: "alert-of-" + agent, Sequence: 1, Kind: Fired, At: noon, FiredAt: noon,
		Subject: Subject{Service: "projects-api", AgentID: agent}, Rule: "retry_storm", Severity: severity,
		Text:         "120 of 200 requests in 1 h were retries; a healthy agent stays under 20%.",
		SuggestedFix: "The agent's maker must act: wait longer after each failure, and give up after a few attempts.",
		Evidence: Evidence{Route: "POST /projects", ErrorCode: "quota", LastSeen: noon,
			RequestIDs: []string{"r1", "r2"}},
	}
}

// then returns an alert's next notification.
func then(n Notification, kind Kind) Notification {
	n.Sequence, n.Kind, n.At = n.Sequence+1, kind, n.At.Add(time.Minute)
	switch kind {
	case Escalated:
		n.Severity = critical
	case Resolved:
		n.Resolution = "recovered"
	}
	return n
}

func outage(agents int) (notifications []Notification) {
	for i := range agents {
		notifications = append(notifications, firing(fmt.Sprintf("bot-%05d", i), critical))
	}
	return notifications
}

// service is a running outbox with a clock that the test moves.
type service struct {
	*Outbox
	t        *testing.T
	db       *store.DB
	file     string
	silenced atomic.Value // a pattern of agent ids
	elapsed  atomic.Int64
	logged   bytes.Buffer // read it after stop
	stop     func()
}

func start(t *testing.T, receivers ...Receiver) *service {
	return startOn(t, storetest.New(t), receivers...)
}

func startOn(t *testing.T, db *store.DB, receivers ...Receiver) *service {
	s := &service{t: t, db: db, file: filepath.Join(t.TempDir(), "outbox.json"), stop: func() {}}
	s.restart(receivers...)
	return s
}

func configWith(t *testing.T, receivers ...Receiver) Config {
	t.Helper()
	config := DefaultConfig()
	config.Receivers = receivers
	config.Labels = []Label{{AgentID: "acme/*", Owner: "team-billing", Vendor: "Acme"}}
	if err := config.Validate(); err != nil {
		t.Fatal(err)
	}
	return config
}

func (s *service) restart(receivers ...Receiver) {
	s.stop()
	now := func() time.Time { return noon.Add(time.Duration(s.elapsed.Load())) }
	outbox := NewOutbox(configWith(s.t, receivers...), Options{
		DB: s.db, File: s.file, PublicURL: "https://vitals.example/", Second: second, Now: now,
		Log: slog.New(slog.NewTextHandler(&s.logged, nil)), Silences: s.silences,
	})
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := outbox.Run(ctx); err != nil {
			s.t.Error(err)
		}
	})
	s.Outbox, s.stop = outbox, func() { cancel(); running.Wait() }
	s.t.Cleanup(s.stop)
}

func (s *service) silences(context.Context) Silences {
	agents, _ := s.silenced.Load().(string)
	return func(subject Subject, _ string) bool { return agents != "" && pattern.Match(agents, subject.AgentID) }
}

func (s *service) enqueue(notifications ...Notification) {
	s.t.Helper()
	if err := s.Enqueue(s.t.Context(), notifications); err != nil {
		s.t.Fatal(err)
	}
}

func (s *service) deliveries(q DeliveryQuery) []Delivery {
	s.t.Helper()
	q.From, q.To = noon, noon.AddDate(1, 0, 0)
	page, _, err := Deliveries(s.t.Context(), s.db, q)
	if err != nil {
		s.t.Fatal(err)
	}
	return page
}

// settle waits until nothing is pending, so that what has not arrived never will.
func (s *service) settle() {
	s.t.Helper()
	s.waitForStatus(Pending, 0)
}

func (s *service) waitForStatus(status string, n int) {
	s.t.Helper()
	needs.Eventually(s.t, fmt.Sprint(n, " deliveries are ", status),
		func() bool { return len(s.deliveries(DeliveryQuery{Status: status})) == n })
}

func (s *service) waitForAttempts(n int) {
	s.t.Helper()
	needs.Eventually(s.t, fmt.Sprint("a message has been tried ", n, " times"), func() bool {
		return slices.ContainsFunc(s.deliveries(DeliveryQuery{}), func(d Delivery) bool { return d.Attempts >= n })
	})
}

func (s *service) deliver(notifications ...Notification) {
	s.t.Helper()
	s.enqueue(notifications...)
	s.settle()
}

// hook is a receiver on loopback that keeps what it is sent.
type hook struct {
	*httptest.Server
	mu     sync.Mutex
	answer func(w http.ResponseWriter, body []byte) (status int)
	calls  []call
}

type call struct {
	header http.Header
	body   []byte
	status int
}

func newHook(t *testing.T) *hook {
	h := &hook{}
	h.always(http.StatusOK)
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.mu.Lock()
		defer h.mu.Unlock()
		status := h.answer(w, body)
		h.calls = append(h.calls, call{r.Header, body, status})
		w.WriteHeader(status)
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hook) named(name string) Receiver { return Receiver{Name: name, URL: secret.New(h.URL)} }

func (h *hook) answers(answer func(http.ResponseWriter, []byte) int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

func (h *hook) always(status int) { h.answers(func(http.ResponseWriter, []byte) int { return status }) }

func (h *hook) received() []call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}

func (h *hook) waitForCalls(t *testing.T, n int) {
	t.Helper()
	needs.Eventually(t, fmt.Sprint("the receiver has had ", n, " requests"),
		func() bool { return len(h.received()) >= n })
}

// taken lists the webhooks that were answered with 200, each as "AGENT STATE, AGENT STATE".
func (h *hook) taken(t *testing.T) (messages []string) {
	for _, c := range h.received() {
		if c.status != http.StatusOK {
			continue
		}
		var alerts []string
		for _, a := range decode[webhookBody](t, c.body).Alerts {
			alerts = append(alerts,
				a.Labels["agent_id"]+" "+strings.Replace(a.Status, "firing", a.Labels["severity"], 1))
		}
		messages = append(messages, strings.Join(alerts, ", "))
	}
	return messages
}

func (h *hook) wantTaken(t *testing.T, messages ...string) {
	t.Helper()
	same(t, messages, h.taken(t))
}

func decode[T any](t *testing.T, body []byte) (decoded T) {
	t.Helper()
	if err := json.Unmarshal(body, &decoded); err != nil {
		t.Errorf("%v in %s", err, body)
	}
	return decoded
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
