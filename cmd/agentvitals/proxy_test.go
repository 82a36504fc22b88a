package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestProxyReportsByItsFlagsAndSendsTheLastRecordsWhenItStops(t *testing.T) {
	service, address := servertest.Start(t, time.Now()), needs.FreeAddress(t)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"data":{}}`)
	}))
	defer upstream.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	exited := make(chan int, 1)
	go func() {
		exited <- run(ctx, []string{
			"proxy", "--upstream", upstream.URL, "--listen", address, "--server", service.URL, "--service", "api",
			"--graphql", "/gql", "--agent-header", "X-Bot", "--dry-run-argument", "preview",
		}, &console{nil, t.Output(), t.Output(), time.Now})
	}()
	needs.Eventually(t, "the proxy answers", func() bool {
		r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/gql",
			strings.NewReader(`{"query":"mutation { a: deleteProject(preview: true) b: deleteProject }"}`))
		r.Header.Set("X-Bot", "bot")
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		_, err = io.Copy(io.Discard, reply.Body)
		return err == nil
	})
	stop()
	code := <-exited
	got := service.Totals()[metrics.AgentKey{Service: "api", AgentID: "bot"}]
	if code != 0 || got == nil || got[metrics.DryRuns] != 1 || got[metrics.DestructiveApplied] != 1 {
		t.Errorf("it exited with %d, and the counts are %+v", code, got)
	}
}

func TestProxyRefusesFlagsThatCannotWork(t *testing.T) {
	const upstream = "--upstream=http://upstream.invalid"
	agentvitals(t, "proxy", upstream+"/mcp").want(2, "--upstream", "leave the rest out")
	agentvitals(t, "proxy", upstream, "--header", "Cookie").want(2, "--header", "credentials")
	agentvitals(t, "proxy", upstream, "--agent-header", "Authorization").want(2, "--agent-header", "secret")
	agentvitals(t, "proxy", upstream, "--body-limit", "0").want(2, "at least 1")
}
