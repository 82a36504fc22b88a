package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/secret"
)

func TestAWebhookIsSignedAndTheSameOnEveryResend(t *testing.T) {
	t.Parallel()
	const newSecret = "whsec_dGhlLW5leHQtc2VjcmV0LW9ubHktZm9yLXRlc3Rz"
	h := newHook(t)
	h.always(http.StatusServiceUnavailable)
	receiver := h.named("ops")
	receiver.Secret, receiver.Token = secret.New(signingSecret+" "+newSecret), secret.New("bearer-token")
	s := start(t, receiver)

	s.enqueue(firing("cleanup-bot", critical))
	h.waitForCalls(t, 2)
	s.restart(receiver)
	h.always(http.StatusOK)
	s.settle()

	h.wantTaken(t, "cleanup-bot critical")
	calls, id := h.received(), s.deliveries(DeliveryQuery{})[0].ID
	for _, c := range calls {
		same(t, id, c.header.Get("webhook-id"))
		same(t, calls[0].body, c.body)
		same(t, "Bearer bearer-token", c.header.Get("Authorization"))
		for _, secret := range []string{signingSecret, newSecret} {
			verifier, err := standardwebhooks.NewWebhook(secret)
			if err != nil {
				t.Fatal(err)
			}
			if err := verifier.Verify(c.body, c.header); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestTheWebhookBodyIsAlertmanagersVersion4(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	fired := firing("acme/sync bot", warning)
	fired.Text, fired.SuggestedFix = "it retries.", "Make it wait."

	s.deliver(fired, then(fired, Escalated), then(then(fired, Escalated), Resolved))

	const labels = `{"alertname": "retry_storm", "severity": "warning", "service": "projects-api", "agent_id": "acme/sync bot",
		"owner": "team-billing", "vendor": "Acme"}`
	const annotations = `{"summary": "acme/sync bot on projects-api: it retries.", "suggested_fix": "Make it wait.", "alert_id": "alert-of-acme/sync bot",
		"route": "POST /projects", "error_code": "quota", "last_seen": "2025-03-03T12:00:00Z", "request_ids": "r1, r2"}`
	calls := h.received()
	first, last := decode[webhookBody](t, calls[0].body), decode[webhookBody](t, calls[2].body)
	same(t, decode[any](t, []byte(`{
		"version": "4", "status": "firing", "receiver": "ops", "truncatedAlerts": 0, "externalURL": "https://vitals.example",
		"groupKey": "{}:{agent_id=\"acme/sync bot\", alertname=\"retry_storm\", service=\"projects-api\"}",
		"groupLabels": {"alertname": "retry_storm", "service": "projects-api", "agent_id": "acme/sync bot"},
		"commonLabels": `+labels+`, "commonAnnotations": `+annotations+`,
		"alerts": [{
			"status": "firing", "labels": `+labels+`, "annotations": `+annotations+`,
			"startsAt": "2025-03-03T12:00:00Z", "endsAt": "0001-01-01T00:00:00Z",
			"generatorURL": "https://vitals.example/alert?id=alert-of-acme%2Fsync+bot",
			"fingerprint": "`+last.Alerts[0].Fingerprint+`"
		}]}`)), decode[any](t, calls[0].body))
	same(t, first.GroupKey, last.GroupKey)
	same(t, "resolved", last.Status)
	same(t, "recovered", last.Alerts[0].Annotations["resolution"])
	same(t, then(then(fired, Escalated), Resolved).At, last.Alerts[0].EndsAt)
}

// arrivals returns how many alerts each webhook that was taken held, and checks that no alert or id came twice.
func arrivals(t *testing.T, h *hook) (sizes []int) {
	seen := map[string]bool{}
	once := func(id string) {
		if seen[id] {
			t.Errorf("%s came twice", id)
		}
		seen[id] = true
	}
	for _, c := range h.received() {
		once(c.header.Get("webhook-id"))
		if c.status == http.StatusOK {
			alerts := decode[webhookBody](t, c.body).Alerts
			sizes = append(sizes, len(alerts))
			for _, a := range alerts {
				once(a.Fingerprint)
			}
		}
	}
	return sizes
}

func TestAnOutageIsOneWebhookUnlessTheReceiverCannotTakeIt(t *testing.T) {
	t.Parallel()
	roomy, capped, small := newHook(t), newHook(t), newHook(t)
	forCapped := capped.named("capped")
	forCapped.MaxAlerts = 80
	small.answers(func(_ http.ResponseWriter, body []byte) int {
		if len(body) > 50_000 {
			return http.StatusRequestEntityTooLarge
		}
		return http.StatusOK
	})
	s := start(t, roomy.named("roomy"), forCapped, small.named("small"))

	s.deliver(outage(200)...)

	same(t, []int{200}, arrivals(t, roomy))
	same(t, []int{80, 80, 40}, arrivals(t, capped))
	same(t, []int{50, 50, 50, 50}, arrivals(t, small))
	same(t, 0, len(s.deliveries(DeliveryQuery{Status: Failed})))
}

func TestAGroupsKeyDoesNotResolveWhilePartOfItIsOpen(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t, h.named("ops"))
	alerts := outage(3)

	s.deliver(alerts...)
	s.deliver(then(alerts[0], Resolved), then(alerts[1], Resolved))

	if key := decode[webhookBody](t, h.received()[0].body).GroupKey; key == decode[webhookBody](t,
		h.received()[1].body).GroupKey {
		t.Errorf("%s was resolved with an alert open", key)
	}
}

func TestTenThousandAlertsAtOnceFitEveryReceiver(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	h, chat, pager := newHook(t), newSlack(t), newPagerDuty(t)
	s := start(t, h.named("ops"), chat.receiver(), pager.receiver())
	s.stop()
	s.enqueue(outage(10_000)...)
	s.enqueue(outage(10_000)...)

	alerts := map[string]int{}
	for _, m := range s.stored.pending {
		alerts[m.Type] += len(m.AlertIDs)
		var problem error
		switch {
		case m.Type == "slack":
			_, problem = checkSlack([]byte(m.Body))
		case !json.Valid([]byte(m.Body)) ||
			len(m.Body) > map[string]int{"webhook": 1 << 20, "pagerduty": 511_000}[m.Type]:
			problem = fmt.Errorf("a body of %d bytes", len(m.Body))
		}
		if problem != nil {
			t.Errorf("%s: %v", m.Type, problem)
		}
	}
	same(t, map[string]int{"webhook": 10_000, "slack": 10_000, "pagerduty": 10_000}, alerts)
}
