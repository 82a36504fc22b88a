package notify

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
)

// outwait lets the hours pass until nothing is pending.
func (s *service) outwait() {
	s.t.Helper()
	needs.Eventually(s.t, "nothing is pending", func() bool {
		s.elapsed.Add(int64(10 * time.Hour))
		return len(s.deliveries(DeliveryQuery{Status: Pending})) == 0
	})
}

func (s *service) titles(status string) (titles []string) {
	for _, d := range slices.Backward(s.deliveries(DeliveryQuery{Status: status})) {
		titles = append(titles, d.Title)
	}
	return titles
}

func TestASilenceStopsWhatIsQueuedButForTheResolutionOfWhatWasSent(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	sent, unsent, other := firing("acme/sent", warning), firing("acme/unsent", critical), firing("other", warning)
	s.deliver(sent)

	h.always(http.StatusServiceUnavailable)
	s.enqueue(then(sent, Escalated), unsent, other)
	s.enqueue(then(then(sent, Escalated), Resolved), then(unsent, Resolved))
	s.enqueue(then(other, Escalated))
	s.waitForAttempts(2)
	s.stop()
	s.silenced.Store("acme/*")
	h.always(http.StatusOK)
	s.restart(h.named("ops"))
	s.settle()

	h.wantTaken(t, "acme/sent warning", "other warning", "other critical, acme/sent resolved")
	same(t, []string{"3 alerts on projects-api: 2 critical, 1 warning"}, s.titles(Silenced))
}

func TestWhatASilenceWithheldArrivesAsAFiringAfterIt(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	s.silenced.Store("a")
	s.deliver(firing("a", critical))
	h.wantTaken(t)

	s.silenced.Store("")
	s.deliver(firing("a", critical)) // the evaluator may hand one over twice
	s.deliver(then(firing("a", critical), Repeated))

	same(t, []string{"Critical: retry_storm, a on projects-api"}, s.titles(Delivered))
}

func TestAnIncidentThatMayHaveOpenedIsResolvedDespiteASilence(t *testing.T) {
	t.Parallel()
	pager := newPagerDuty(t)
	s := start(t, pager.receiver())
	takes := pager.answer
	pager.answers(func(w http.ResponseWriter, body []byte) int {
		takes(w, body)
		s.silenced.Store("*")
		pager.answer = takes
		panic(http.ErrAbortHandler) // its answer is lost
	})

	s.deliver(firing("a", critical))
	pager.want(t, 1, 1)
	s.deliver(then(firing("a", critical), Resolved))
	pager.want(t, 1, 0)
}

func TestASilenceOnPartOfAQueuedIncidentLeavesNoneOpen(t *testing.T) {
	t.Parallel()
	pager := newPagerDuty(t)
	s := start(t, pager.receiver())
	s.stop()
	over, silenced, open := firing("over", critical), firing("silenced", critical), firing("open", critical)
	s.enqueue(over, silenced, open)
	s.enqueue(then(over, Resolved))

	s.silenced.Store("silenced")
	s.restart(pager.receiver())
	s.settle()
	pager.want(t, 1, 1)
	s.deliver(then(open, Resolved))
	pager.want(t, 1, 0)
}

func TestAMessageThatWasRefusedOnceArrivesSoonAfterEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	h.always(http.StatusBadRequest)
	s := start(t, h.named("ops"))
	s.enqueue(firing("a", critical))
	s.waitForAttempts(1)

	h.always(http.StatusOK)
	s.restart(h.named("ops"))
	s.enqueue(firing("b", warning))
	s.waitForStatus(Delivered, 1)
	s.elapsed.Store(int64(5 * time.Second))
	s.settle()

	h.wantTaken(t, "b warning", "a critical")
}

func TestAfterARefusalTheNextNotificationGoesAtOnceAndAsAFiring(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	h.answers(failOn(`"warning"`, http.StatusBadRequest))
	s := start(t, h.named("ops"))

	s.enqueue(firing("a", warning))
	s.waitForAttempts(1)
	s.deliver(then(firing("a", warning), Escalated))

	same(t, []string{"Critical: retry_storm, a on projects-api"}, s.titles(Delivered))
	same(t, []Delivery{{
		ID: h.received()[0].header.Get("webhook-id"), Receiver: "ops", Type: "webhook",
		Title: "Warning: retry_storm, a on projects-api", AlertIDs: []string{"alert-of-a"}, CreatedAt: noon,
		Status: Failed, Attempts: 2, LastAttemptAt: &noon, HTTPStatus: 400, Error: "it answered 400 Bad Request",
	}}, s.deliveries(DeliveryQuery{Status: Failed}))
}

func TestAnAlertThatIsAlwaysRefusedCostsOnlyItselfAndFiresWhenItRepeats(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	h.answers(failOn("bot-00002", http.StatusUnprocessableEntity))
	s := start(t, h.named("ops"))
	alerts := outage(4)

	s.enqueue(alerts...)
	s.outwait()
	same(t, []string{"bot-00000 critical, bot-00001 critical", "bot-00003 critical"}, h.taken(t))
	same(t, 2+1+len(refusalPauses), len(h.received()))

	h.always(http.StatusOK)
	s.deliver(then(alerts[2], Repeated))
	same(t, "Critical: retry_storm, bot-00002 on projects-api", s.titles(Delivered)[2])
}

func TestARefusedResolutionIsSentAgain(t *testing.T) {
	t.Parallel()
	pager := newPagerDuty(t)
	s := start(t, pager.receiver())
	s.deliver(outage(2)...)
	takes := pager.answer
	pager.answers(func(w http.ResponseWriter, body []byte) int {
		if len(pager.calls) < 3 {
			return http.StatusBadRequest
		}
		return takes(w, body)
	})

	s.enqueue(then(outage(2)[0], Resolved), then(outage(2)[1], Resolved))
	s.outwait()

	pager.want(t, 1, 0)
}

func TestNoIncidentOutlivesItsAlertsThroughRandomRefusalsAndSilences(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		script, faults := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
		pager := newPagerDuty(t)
		takes, faulty := pager.answer, true
		pager.answers(func(w http.ResponseWriter, body []byte) int {
			switch fault := faults.IntN(6); {
			case faulty && fault == 0:
				return http.StatusBadRequest
			case faulty && fault == 1:
				return http.StatusServiceUnavailable
			case faulty && fault == 2:
				takes(w, body)
				return http.StatusGatewayTimeout
			}
			return takes(w, body)
		})
		s := start(t, pager.receiver())
		latest, resolved := outage(6), map[int]bool{}
		s.enqueue(latest...)
		for step := 0; len(resolved) < len(latest); step++ {
			s.silenced.Store(fmt.Sprint("*", script.IntN(8)))
			s.elapsed.Add(int64(time.Minute))
			var batch []Notification
			for i := range latest {
				if kind := []Kind{"", "", Repeated, Resolved}[script.IntN(4)]; kind != "" && !resolved[i] {
					latest[i] = then(latest[i], kind)
					if batch = append(batch, latest[i]); kind == Resolved {
						resolved[i] = true
					}
				}
			}
			s.enqueue(batch...)
		}
		pager.mu.Lock()
		faulty = false
		pager.mu.Unlock()
		s.outwait()
		s.stop()
		if len(pager.open) > 0 {
			rows, _ := read[message](t.Context(), s.db, "SELECT * FROM outbox FINAL ORDER BY position")
			for _, m := range rows {
				t.Log(m.Incident, m.Status, m.Attempts, m.MaybeReceived, m.AlertIDs, m.Sequences, m.Kinds)
			}
			t.Fatalf("seed %d leaves open %v", seed, pager.open)
		}
	}
}

var seeds = flag.Int("seeds", 2, "how many seeds the random tests try")

func TestAPanicInAnAttemptFailsRunAndLosesNothing(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	s.stop()
	s.enqueue(firing("a", critical))

	s.stored.Silences = func(context.Context) Silences { panic("a bug") }
	if err := s.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "a bug") {
		t.Fatalf("Run returned %v", err)
	}
	s.stored.Silences = nil
	ctx, stop := context.WithCancel(t.Context())
	h.answers(func(http.ResponseWriter, []byte) int { stop(); return http.StatusOK })
	if err := s.Run(ctx); err != nil {
		t.Fatal(err)
	}

	h.wantTaken(t, "a critical")
}
