package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const signingSecret = "whsec_b25seSBmb3IgdGhlIHRlc3RzIG9mIHRoaXMgZmlsZQ=="

// signedReceiver takes only webhooks whose signature verifies, and returns what it has been told.
func signedReceiver(t *testing.T) (url string, heard func() []string) {
	verifier, err := standardwebhooks.NewWebhook(signingSecret)
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var news []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var message struct {
			Alerts []struct {
				Status string
				Labels map[string]string
			}
		}
		if err := verifier.Verify(body, r.Header); err != nil || json.Unmarshal(body, &message) != nil {
			t.Errorf("%v: %s", err, body)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, a := range message.Alerts {
			news = append(news, fmt.Sprintf("%s %s %s %s", a.Status, a.Labels["severity"], a.Labels["alertname"],
				a.Labels["agent_id"]))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return append([]string{}, news...)
	}
}

// confirmingAPI deletes a project in two steps.
func confirmingAPI(w http.ResponseWriter, r *http.Request) {
	switch token := "ct-for-" + r.URL.Path; r.Header.Get("X-Confirmation-Token") {
	case "":
		w.Header().Set("X-Confirmation-Token", token)
		w.WriteHeader(http.StatusAccepted)
	case token:
		w.WriteHeader(http.StatusNoContent)
	default:
		w.WriteHeader(http.StatusConflict)
	}
}

func TestFromNginxToASignedWebhook(t *testing.T) {
	needs.Long(t)
	gateway := needs.Nginx(t, confirmingAPI, sourceSnippet(t, "nginx"), "access_log agents.log agentvitals;")
	call := func(agent string, project int, token string) string {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete,
			fmt.Sprint(gateway.URL, "/projects/", project), nil)
		req.Header.Set("X-Agent-ID", agent)
		req.Header.Set("X-Confirmation-Token", token)
		reply, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		return reply.Header.Get("X-Confirmation-Token")
	}
	for project := range 4 {
		call("careful-bot", project, call("careful-bot", project, ""))
		call("garbling-bot", 100+project, strings.ToUpper(call("garbling-bot", 100+project, "")))
	}
	log := gateway.Log("\n", 16)

	receiver, heard := signedReceiver(t)
	start := time.Now() // nginx has stamped the log with the real clock
	service := servertest.Start(t, start, servertest.Config(fmt.Sprintf(`
receivers: [{name: owner, url: %q, secret: %q}]
alerts: {repeat_every: 7d}`, receiver, signingSecret)))
	wantHeard := func(want ...string) {
		t.Helper()
		needs.Eventually(t, "the receiver has heard "+want[len(want)-1], func() bool {
			return len(heard()) >= len(want)
		})
		if diff := cmp.Diff(want, heard()); diff != "" {
			t.Fatal(diff)
		}
	}
	const fired, resolved = "firing critical confirmation_failures garbling-bot", "resolved critical " +
		"confirmation_failures garbling-bot"

	service.Post(log, "X-Service", "projects-api")
	service.Evaluate(start)
	wantHeard(fired)

	service.Restart()
	service.Post(log, "X-Service", "projects-api")
	service.Evaluate(start.Add(time.Minute))

	// An alert's notices arrive in order, so a second firing would come before this.
	for _, later := range []time.Duration{25 * time.Hour, 25*time.Hour + 16*time.Minute} {
		service.SetNow(start.Add(later))
		service.Post(`{"service":"projects-api","agent_id":"careful-bot","method":"GET","path":"/","status":200}`)
		service.Evaluate(start.Add(later))
	}
	wantHeard(fired, resolved)
}
