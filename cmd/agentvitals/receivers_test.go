package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// withTwoReceivers starts a service whose receiver "ops" takes everything, and whose "retired" takes nothing.
func withTwoReceivers(t *testing.T) *servertest.Service {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/retired" {
			w.WriteHeader(http.StatusGone)
		}
	}))
	t.Cleanup(receiver.Close)
	return servertest.Start(t, today, servertest.Config(fmt.Sprintf(
		"receivers: [{name: ops, url: '%s'}, {name: retired, url: '%[1]s/retired'}]", receiver.URL)))
}

func TestAlertsTestSaysWhichReceiversWork(t *testing.T) {
	service := withTwoReceivers(t)

	agentvitals(t, "alerts", "test", "--server", service.URL).want(1,
		"ops       webhook  delivered\n", "retired   webhook  failed     it answered 410 Gone\n")
	agentvitals(t, "alerts", "test", "ops", "--json", "--server", service.URL).want(0, `"status": "delivered"`)
	agentvitals(t, "alerts", "test", "opps", "--server", service.URL).want(2, `no receiver is named "opps"`)
}

func TestAlertsTestWithoutReceiversIsNoSuccess(t *testing.T) {
	agentvitals(t, "alerts", "test", "--server", servertest.Start(t, today).URL).
		want(2, "alerts reach nobody", "--webhook")
}

func TestAlertsDeliveriesShowsWhatBecameOfAnAlert(t *testing.T) {
	service := withTwoReceivers(t)
	deliveries := func(flags ...string) outcome {
		return agentvitals(t, append([]string{"alerts", "deliveries", "--server", service.URL}, flags...)...)
	}
	deliveries().want(0, "No such deliveries.")

	service.Post(strings.Repeat(`{"agent_id":"cleanup-bot","method":"DELETE","path":"/projects/7","status":204}`+"\n",
		400))
	service.Evaluate(today.Add(time.Minute))
	needs.Eventually(t, "nothing is pending", func() bool {
		if strings.Contains(deliveries("--receiver", "ops").stdout, "delivered") {
			service.SetNow(service.Now().Add(time.Hour)) // between the tries of what is refused
		}
		return deliveries("--status", "pending").stdout == "No such deliveries.\n"
	})

	deliveries("--receiver", "ops").want(0, "2026-12-31 12:01:00", "delivered", "critical")
	deliveries("--status", "failed").want(0, "retired", "it answered 410 Gone")
	deliveries("--limit", "1").want(0, "There are more")
	deliveries("--status", "lost").want(2, "pending, delivered, failed, silenced")
}
