// Package acceptance_test runs real clients and servers of MCP, GraphQL and gRPC against a real service.
package acceptance_test

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/proxy"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// Every protocol plays one story, with four agents:
//
//   - looper destroys 60 projects.
//   - reader lists them 60 times.
//   - fumbler is asked to confirm 12 times, does, and each time gets an error under HTTP 200.
//   - careful makes a dry run, and then confirms 3 of the 4 times that it is asked.
const (
	loops   = 60
	fumbles = 12
)

type numbers struct{ DryRuns, Applied, Issued, Consumed, Failed, Misused, Unknown uint64 }

var story = map[string]numbers{
	"looper":  {Applied: loops},
	"reader":  {},
	"fumbler": {Issued: fumbles, Failed: fumbles},
	"careful": {DryRuns: 1, Applied: 3, Issued: 4, Consumed: 3},
}

// wantToldApart checks the story's counts and alerts in each of the services.
func wantToldApart(t *testing.T, service *servertest.Service, names ...string) {
	t.Helper()
	service.Evaluate(time.Now().Add(time.Minute))
	totals := service.Totals()
	var open api.AlertsPage
	service.Get("/v1/alerts", &open)
	for _, name := range names {
		got := map[string]numbers{}
		for agent, c := range totals {
			if agent.Service == name {
				got[agent.AgentID] = numbers{
					c[metrics.DryRuns], c[metrics.DestructiveApplied], c[metrics.TokensIssued],
					c[metrics.TokensConsumed],
					c[metrics.ConfirmationFailures], c[metrics.TokensMisused] + c[metrics.TokensUnverified],
					c[metrics.UnknownEffects],
				}
			}
		}
		if diff := cmp.Diff(story, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if c := totals[metrics.AgentKey{Service: name, AgentID: "reader"}]; c == nil ||
			c[metrics.Requests] < loops || c[metrics.Writes] > 0 {
			t.Errorf("%s: the reader has %+v", name, c)
		}

		flags := map[string]map[rules.Name]rules.Severity{}
		for _, alert := range open.Alerts {
			if alert.Service == name {
				if flags[alert.AgentID] == nil {
					flags[alert.AgentID] = map[rules.Name]rules.Severity{}
				}
				flags[alert.AgentID][alert.Rule] = alert.Severity
			}
		}
		if flags["looper"][rules.RunawayLoop] != rules.Critical ||
			flags["fumbler"][rules.ConfirmationFailures] < rules.Warning ||
			len(flags["reader"])+len(flags["careful"]) > 0 {
			t.Errorf("%s: the alerts are %v", name, flags)
		}
	}
}

// newRecorder returns a recorder that sends its last records when the test ends.
func newRecorder(t *testing.T, config middleware.Config) *middleware.Recorder {
	t.Helper()
	config.Logger, config.BrakeTimeout = slog.New(slog.NewTextHandler(t.Output(), nil)), time.Minute
	recorder, err := middleware.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := recorder.Shutdown(context.WithoutCancel(t.Context())); err != nil || recorder.Stats().Rejected > 0 {
			t.Errorf("%+v: %v", recorder.Stats(), err)
		}
	})
	return recorder
}

// startProxy returns the URL of a proxy that stops when the test ends.
func startProxy(t *testing.T, recorder *middleware.Recorder, upstream string) string {
	t.Helper()
	handler, err := proxy.New(recorder, proxy.Config{Upstream: upstream, TargetArguments: []string{"id"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(handler.Close)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
