package main

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/simulate"
)

func TestDemoShowsEachFaultThenLiveTrafficAndLeavesNothing(t *testing.T) {
	needs.Long(t)
	scratch, address := t.TempDir(), needs.FreeAddress(t)
	t.Setenv("TMPDIR", scratch)
	const token = "the-reader-secret-0"
	var elapsed atomic.Int64
	elapsed.Store(123_456_789) // a real clock is between two seconds
	var stdout strings.Builder
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	exited := make(chan int, 1)
	go func() {
		exited <- run(ctx, []string{"demo", "--listen", address, "--read-token", token},
			&console{nil, &stdout, t.Output(), func() time.Time { return today.Add(time.Duration(elapsed.Load())) }})
	}()
	service, err := client.New("http://"+address, token)
	if err != nil {
		t.Fatal(err)
	}

	// The port is taken first, and the first call is answered once the history is in.
	var history api.AlertsPage
	needs.Eventually(t, "the demo to answer", func() bool {
		return service.JSON(ctx, http.MethodGet, "/v1/alerts", url.Values{"from": {"9d"}}, nil, &history) == nil
	})
	for _, agent := range simulate.Demo(today).Agents {
		for _, fault := range agent.Faults {
			if !slices.ContainsFunc(history.Alerts, func(a alerts.Alert) bool {
				return a.AgentID == agent.ID && string(a.Rule) == fault.Rule &&
					(a.State == alerts.Firing) == fault.ActiveAt(today)
			}) {
				t.Errorf("the alerts lack %s of %s", fault.Rule, agent.ID)
			}
		}
	}

	reply, err := service.Do(ctx, client.Request{Method: http.MethodGet, Path: "/"})
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if page, _ := io.ReadAll(reply.Body); !strings.Contains(string(page), "Simulated traffic") {
		t.Error("the first page does not say that its traffic is simulated")
	}

	elapsed.Store(int64(time.Minute))
	needs.Eventually(t, "live traffic", func() bool {
		var live api.RequestsPage
		err := service.JSON(ctx, http.MethodGet, "/v1/requests", url.Values{"from": {today.Format(time.RFC3339)}},
			nil, &live)
		return err == nil && len(live.Requests) > 0
	})

	needs.Eventually(t, "the brake holds a loop", func() bool {
		elapsed.Add(int64(time.Second))
		var refused api.RequestsPage
		query := url.Values{"agent_id": {heldInTheDemo}, "only": {"brake_refusals"}}
		return service.JSON(ctx, http.MethodGet, "/v1/requests", query, nil, &refused) == nil &&
			len(refused.Requests) > 0
	})

	stop()
	outcome{t: t, code: <-exited, stdout: stdout.String()}.want(0, "simulated", "http://"+address+"/alerts")
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("it left %v (%v)", left, err)
	}
}
