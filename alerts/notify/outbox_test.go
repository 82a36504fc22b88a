package notify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/agentvitals/agentvitals/internal/secret"
)

func TestAlertsArriveInOrderAfterTheReceiverWasDownAndTheServiceRestarted(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	down := h.named("ops")
	h.answers(func(http.ResponseWriter, []byte) int { panic(http.ErrAbortHandler) })
	s := start(t, down)
	fired := firing("cleanup-bot", warning)
	escalated := then(fired, Escalated)

	s.enqueue(fired)
	s.enqueue(escalated)
	s.waitForAttempts(2)
	s.restart(down)
	s.enqueue(then(escalated, Resolved))
	h.always(http.StatusOK)
	s.settle()

	h.wantTaken(t, "cleanup-bot warning", "cleanup-bot critical", "cleanup-bot resolved")
}

func TestANotificationIsSentOnceHoweverOftenItIsEnqueued(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	a, b := firing("a", warning), firing("b", warning)

	s.deliver(a, a)
	s.deliver(a)
	s.restart(h.named("ops"))
	s.deliver(a, b)
	s.deliver(then(a, Resolved), a)
	s.restart(h.named("ops"))
	s.deliver(a, b, then(a, Resolved))

	h.wantTaken(t, "a warning", "b warning", "a resolved")
}

func TestTwoLivesOfAnAlertArriveInOrder(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	first := firing("a", warning)
	second := firing("a", critical)
	second.AlertID, second.FiredAt = "second-life", noon.Add(time.Hour)

	s.deliver(second, then(first, Resolved), first)

	h.wantTaken(t, "a warning", "a resolved", "a critical")
}

// refuseWrites makes the table refuse the rows that do not meet a condition, until the function that it returns
// is called.
func (s *service) refuseWrites(unless string) (allow func()) {
	shards, err := s.db.Shards(s.t.Context())
	alter := func(change string) {
		if err == nil {
			err = shards[0].Exec(s.t.Context(), "ALTER TABLE outbox "+change)
		}
		if err != nil {
			s.t.Fatal(err)
		}
	}
	alter("ADD CONSTRAINT fault CHECK " + unless)
	return func() { alter("DROP CONSTRAINT fault") }
}

func TestAFailedEnqueueSaysSoAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))

	allow := s.refuseWrites("id = ''")
	if err := s.Enqueue(t.Context(), outage(1)); err == nil {
		t.Fatal("Enqueue reported success though nothing was stored")
	}
	h.wantTaken(t)
	allow()
	s.deliver(outage(2)...)

	h.wantTaken(t, "bot-00000 critical", "bot-00001 critical")
}

func TestADeliveryThatCannotBeRecordedIsNeitherRepeatedNorOvertaken(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))

	allow := s.refuseWrites("status = 'pending'")
	s.enqueue(firing("a", warning))
	h.waitForCalls(t, 1)
	s.enqueue(then(firing("a", warning), Resolved))
	h.wantTaken(t, "a warning")
	allow()
	s.settle()

	h.wantTaken(t, "a warning", "a resolved")
}

func TestAReceiverThatHangsDelaysNoOther(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}, 2), make(chan struct{})
	stuck := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter,
		*http.Request) {
		entered <- struct{}{}
		<-release
	}))
	defer stuck.Close()
	defer close(release)
	h := newHook(t)
	s := start(t, Receiver{Name: "stuck", URL: secret.New(stuck.URL)}, h.named("ops"))

	s.enqueue(firing("a", warning))
	<-entered
	s.enqueue(firing("b", warning))
	h.waitForCalls(t, 2)

	h.wantTaken(t, "a warning", "b warning")
	for _, d := range s.deliveries(DeliveryQuery{Receiver: "stuck"}) {
		same(t, 0, d.Attempts) // its first has not even timed out
	}
}

// failOn answers status to the bodies that hold text, and takes the others.
func failOn(text string, status int) func(http.ResponseWriter, []byte) int {
	return func(_ http.ResponseWriter, body []byte) int {
		if bytes.Contains(body, []byte(text)) {
			return status
		}
		return http.StatusOK
	}
}

func TestAMessageThatAlwaysFailsHoldsUpOnlyItsOwnAlertUntilItIsGivenUp(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	h.answers(failOn(`"warning"`, http.StatusInternalServerError))
	s := start(t, h.named("ops"))

	s.enqueue(firing("a", warning))
	s.elapsed.Store(int64(2 * time.Hour))
	s.enqueue(then(firing("a", warning), Escalated))
	s.enqueue(firing("b", critical))
	s.waitForStatus(Delivered, 1)
	h.wantTaken(t, "b critical")

	s.elapsed.Store(int64(73 * time.Hour))
	s.settle()
	h.wantTaken(t, "b critical", "a critical")
	same(t, "given up: it answered 500 Internal Server Error", s.deliveries(DeliveryQuery{Status: Failed})[0].Error)
	s.stop()
	if !strings.Contains(s.logged.String(), "a message will not be delivered") {
		t.Errorf("the log does not tell of it:\n%s", &s.logged)
	}
}

func TestALongDowntimeOfTheServiceLosesNothing(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	s.stop()
	s.enqueue(firing("a", critical))

	s.elapsed.Store(int64(10 * 24 * time.Hour))
	hiccups := []int{http.StatusBadGateway, http.StatusTooManyRequests, http.StatusUnauthorized, http.StatusOK}
	h.answers(func(http.ResponseWriter, []byte) int { return hiccups[len(h.calls)] })
	s.restart(h.named("ops"))
	s.settle()

	h.wantTaken(t, "a critical")
}

func TestMetricsShowTheBacklogAndTheOutcomes(t *testing.T) {
	t.Parallel()
	good, busy := newHook(t), newHook(t)
	busy.answers(func(w http.ResponseWriter, _ []byte) int {
		w.Header().Set("Retry-After", "3600")
		return http.StatusTooManyRequests
	})
	s := start(t, good.named("good"), busy.named("busy"))

	s.enqueue(firing("a", warning))
	s.elapsed.Store(int64(90 * time.Second))
	s.enqueue(firing("b", warning))
	s.waitForStatus(Delivered, 2)
	s.stop()

	same(t, 1, len(busy.received()))
	if err := testutil.CollectAndCompare(s, strings.NewReader(`
		# HELP agentvitals_delivery_attempts_total Attempts to deliver to a receiver, by outcome: success or failure.
		# TYPE agentvitals_delivery_attempts_total counter
		agentvitals_delivery_attempts_total{outcome="failure",receiver="busy"} 1
		agentvitals_delivery_attempts_total{outcome="failure",receiver="good"} 0
		agentvitals_delivery_attempts_total{outcome="success",receiver="busy"} 0
		agentvitals_delivery_attempts_total{outcome="success",receiver="good"} 2
		# HELP agentvitals_delivery_backlog Messages waiting for a receiver.
		# TYPE agentvitals_delivery_backlog gauge
		agentvitals_delivery_backlog{receiver="busy"} 2
		agentvitals_delivery_backlog{receiver="good"} 0
		# HELP agentvitals_delivery_messages_total Messages that left the outbox, by outcome: delivered, or failed for good.
		# TYPE agentvitals_delivery_messages_total counter
		agentvitals_delivery_messages_total{outcome="delivered",receiver="busy"} 0
		agentvitals_delivery_messages_total{outcome="delivered",receiver="good"} 2
		agentvitals_delivery_messages_total{outcome="failed",receiver="busy"} 0
		agentvitals_delivery_messages_total{outcome="failed",receiver="good"} 0
		# HELP agentvitals_delivery_oldest_age_seconds How long a receiver's oldest message has waited; 0 with none.
		# TYPE agentvitals_delivery_oldest_age_seconds gauge
		agentvitals_delivery_oldest_age_seconds{receiver="busy"} 90
		agentvitals_delivery_oldest_age_seconds{receiver="good"} 0
	`)); err != nil {
		t.Error(err)
	}
}

func TestEveryAlertArrivesInOrderThroughRandomFaults(t *testing.T) {
	t.Parallel()
	script, faults := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, 2))
	h := newHook(t)
	h.answers(func(http.ResponseWriter, []byte) int {
		return []int{http.StatusOK, http.StatusOK, http.StatusInternalServerError,
			http.StatusTooManyRequests}[faults.IntN(4)]
	})
	s := start(t, h.named("ops"))
	latest, want := outage(8), map[string][]string{}
	for i := range latest {
		latest[i].Sequence = 0
	}
	for step := range 25 {
		var batch []Notification
		for i := range latest {
			if script.IntN(4) == 0 {
				latest[i].Sequence++
				latest[i].Text = fmt.Sprint("step ", step)
				want[latest[i].AgentID] = append(want[latest[i].AgentID], latest[i].Summary())
				batch = append(batch, latest[i])
			}
		}
		s.enqueue(batch...)
		if script.IntN(5) == 0 {
			s.restart(h.named(fmt.Sprint("renamed-", step)))
			s.enqueue(slices.Concat(batch, latest)...)
		}
	}
	s.settle()

	got := map[string][]string{}
	for _, c := range h.received() {
		for _, a := range decode[webhookBody](t, c.body).Alerts {
			if c.status == http.StatusOK {
				got[a.Labels["agent_id"]] = append(got[a.Labels["agent_id"]], a.Annotations["summary"])
			}
		}
	}
	same(t, want, got)
}

func TestOldDeliveriesAreDropped(t *testing.T) {
	t.Parallel()
	s := start(t, newHook(t).named("ops"))
	s.deliver(firing("a", warning))
	s.elapsed.Store(int64(60 * 24 * time.Hour))
	s.deliver(firing("b", warning))

	s.elapsed.Store(int64(130 * 24 * time.Hour))
	s.waitForStatus(Delivered, 1)

	same(t, []string{"alert-of-b"}, s.deliveries(DeliveryQuery{})[0].AlertIDs)
}
