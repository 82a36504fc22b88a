package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var afterTheCaptures = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func sourceSample(t *testing.T, name string) string {
	return servertest.Gunzip(t, "../testdata/"+name+".gz")
}

// sourceCounts are the counts that every source must agree on.
type sourceCounts struct {
	Requests, Writes, DryRuns, Issued, Consumed, Confirmations uint64
}

func sourceCountsOf(c *metrics.Counts) sourceCounts {
	if c == nil {
		return sourceCounts{}
	}
	return sourceCounts{
		c[metrics.Requests], c[metrics.Writes], c[metrics.DryRuns], c[metrics.TokensIssued], c[metrics.TokensConsumed],
		c[metrics.Confirmations],
	}
}

func TestEveryCaptureGivesTheClientsOwnCountsEvenIfSentTwice(t *testing.T) {
	needs.Long(t)
	var truth struct {
		Agents map[string]struct {
			Requests      uint64 `json:"requests"`
			Writes        uint64 `json:"write_requests"`
			DryRuns       uint64 `json:"dry_runs"`
			Issued        uint64 `json:"tokens_issued"`
			Consumed      uint64 `json:"tokens_consumed"`
			Confirmations uint64 `json:"confirmation_attempts"`
			MarkedRetries uint64 `json:"retries_marked"`
			Retries       uint64 `json:"retries"`
		}
	}
	if err := json.Unmarshal([]byte(sourceSample(t, "logs/truth.json")), &truth); err != nil || len(truth.Agents) != 5 {
		t.Fatalf("%d agents: %v", len(truth.Agents), err)
	}
	api := servertest.Start(t, afterTheCaptures)
	var services []string
	postTwice := func(service, path, contentType, file string) {
		for range 2 {
			api.JSON(http.MethodPost, path, sourceSample(t, file), nil, "X-Service", service, "Content-Type",
				contentType)
		}
	}
	for _, gateway := range []string{"nginx", "caddy", "haproxy", "haproxy-syslog"} {
		services = append(services, gateway)
		postTwice(gateway, "/v1/requests", "", "logs/"+gateway+".access.log")
	}
	for _, capture := range []string{
		"http-0.208-default", "http-0.208-optin-http", "http-0.302-default", "http-0.302-optin-http",
	} {
		services = append(services, capture+".pb", capture+".json", capture+" as files")
		for extension, contentType := range map[string]string{
			".pb": "application/x-protobuf", ".json": "application/json",
		} {
			for _, batch := range []string{"/batch-1", "/batch-2"} {
				file := "logs/otlp/" + capture + batch + extension
				postTwice(capture+extension, "/v1/traces", contentType, file)
				api.Post(sourceSample(t, file), "X-Service", capture+" as files") // once in each encoding
			}
		}
	}

	totals := api.Totals()
	if len(totals) != len(services)*len(truth.Agents) {
		t.Errorf("%d agents in %d services", len(totals), len(services))
	}
	for _, service := range services {
		for agent, want := range truth.Agents {
			got := totals[metrics.AgentKey{Service: service, AgentID: agent}]
			if diff := cmp.Diff(sourceCounts{
				want.Requests, want.Writes, want.DryRuns, want.Issued, want.Consumed, want.Confirmations,
			}, sourceCountsOf(got)); diff != "" {
				t.Errorf("%s in %s (-want +got):\n%s", agent, service, diff)
			} else if got[metrics.Retries] < want.MarkedRetries {
				t.Errorf("%s in %s: %d retries, but it marked %d", agent, service, got[metrics.Retries],
					want.MarkedRetries)
			}
		}
	}
}

func TestANaiveNginxLogLosesOnlyItsBrokenLineAndIsToldWhatToAdd(t *testing.T) {
	api := servertest.Start(t, afterTheCaptures)
	result := api.Post(sourceSample(t, "logs/nginx-naive.access.log"))
	if result.Accepted != 198 || result.Skipped != 1 || result.Rejected != 1 ||
		result.Errors[0].Line != 160 || !strings.Contains(result.Errors[0].Message,
		"upstream_response_time is an unquoted list") {
		t.Errorf("%+v", result)
	}
	if warnings := strings.Join(result.Warnings, "\n"); !strings.Contains(warnings,
		`add "http_x_confirmation_token":"$http_x_confirmation_token"`) {
		t.Errorf("warnings: %s", warnings)
	}
}

func TestEveryAwkwardFileTellsTheSameStory(t *testing.T) {
	var expected struct {
		Numbers      metrics.Numbers `json:"every_file"`
		FirstRequest time.Time       `json:"first_request"`
		Files        map[string]struct{ Rejected, Skipped int }
	}
	if err := json.Unmarshal([]byte(sourceSample(t, "awkward/expected.json")), &expected); err != nil ||
		len(expected.Files) != 15 {
		t.Fatalf("%d files: %v", len(expected.Files), err)
	}
	api := servertest.Start(t, afterTheCaptures)
	for file, want := range expected.Files {
		if got := api.Post(sourceSample(t, "awkward/"+file), "X-Service", file); got.Rejected != want.Rejected ||
			got.Skipped != want.Skipped {
			t.Errorf("%s: %+v, want %+v", file, got, want)
		}
	}
	api.Refresh()
	// Every wrapper's time is on the next day.
	totals, err := metrics.NewReader(api.DB).
		Totals(t.Context(), metrics.Filter{}, metrics.Window(expected.FirstRequest, time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	for file := range expected.Files {
		got, want := totals[metrics.AgentKey{Service: file, AgentID: "정리-bot"}], &expected.Numbers.Counts
		if sourceCountsOf(got) != sourceCountsOf(want) ||
			got[metrics.ConfirmationFailures] != want[metrics.ConfirmationFailures] ||
			got[metrics.Retries] != want[metrics.Retries] {
			t.Errorf("%s: %+v", file, got)
		}
	}
}

// twoStepAPI asks for a confirmation of each real DELETE, and turns away each first POST.
func twoStepAPI(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodDelete && !r.URL.Query().Has("dry_run") && r.Header.Get("X-Confirmation-Token") == "":
		w.Header().Set("X-Confirmation-Token", "ct_9f2")
		w.WriteHeader(http.StatusAccepted)
	case r.Header.Get("X-Confirmation-Token") == "ct_old":
		w.Header().Set("X-Error-Code", "token_expired")
		w.WriteHeader(http.StatusGone)
	case r.Header.Get("X-Stainless-Retry-Count") == "0":
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

const (
	callingAgent = `정리 "bot", 🤖`
	callsMade    = 8
)

func callTwoStepAPI(t *testing.T, url string) {
	for _, call := range [callsMade][]string{
		{"GET", "/projects"}, // a person
		{"DELETE", "/projects/7?reason=" + strings.Repeat("x", 1500) + "&dry_run=true", "X-Agent-ID", callingAgent},
		{"DELETE", "/projects/7", "X-Agent-ID", callingAgent},
		{
			"DELETE", "/projects/7", "X-Agent-ID", callingAgent, "X-Confirmation-Token", "ct_9f2", "Idempotency-Key",
			`"k1"`,
		},
		{"DELETE", "/projects/8", "X-Agent-ID", callingAgent, "X-Confirmation-Token", "ct_old"},
		{"POST", "/projects", "X-Agent-ID", callingAgent, "X-Stainless-Retry-Count", "0"},
		{"POST", "/projects", "X-Agent-ID", callingAgent, "X-Stainless-Retry-Count", "1"},
		{"PATCH", "/projects/9", "X-Agent-ID", callingAgent, "X-Dry-Run", "true"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), call[0], url+call[1], nil)
		if err != nil {
			t.Fatal(err)
		}
		for i := 2; i < len(call); i += 2 {
			req.Header.Set(call[i], call[i+1])
		}
		reply, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, reply.Body)
		reply.Body.Close()
	}
}

func wantTheCallsCounted(t *testing.T, api *servertest.Service) {
	t.Helper()
	totals := api.Totals()
	got := totals[metrics.AgentKey{Service: "projects-api", AgentID: callingAgent}]
	want := sourceCounts{Requests: 7, Writes: 7, DryRuns: 2, Issued: 1, Consumed: 1, Confirmations: 2}
	if len(totals) != 1 || sourceCountsOf(got) != want ||
		got[metrics.FailedExpired] != 1 || got[metrics.DeclaredRetries] != 1 || got[metrics.EarlyRetries] != 1 ||
		got[metrics.WritesWithoutKey] != 4 {
		t.Errorf("got %+v among %v", got, totals)
	}
}

// postTheCalls posts a gateway's log twice, as a shipper may.
func postTheCalls(t *testing.T, api *servertest.Service, log string) {
	t.Helper()
	for range 2 {
		if result := api.Post(log, "X-Service", "projects-api"); result.Rejected > 0 || len(result.Warnings) > 0 {
			t.Errorf("%+v", result)
		}
	}
	wantTheCallsCounted(t, api)
}

// sourceSnippet returns the first block of a source's page.
func sourceSnippet(t *testing.T, source string) string {
	page, err := os.ReadFile("../docs/sources/" + source + ".md")
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindStringSubmatch(string(page))[1]
}

func postWhatTheGatewayLogs(t *testing.T, gateway *needs.Gateway) {
	callTwoStepAPI(t, gateway.URL)
	postTheCalls(t, servertest.Start(t, time.Now()), gateway.Log("/projects", callsMade))
}

func TestCaddyWithTheDocsConfiguration(t *testing.T) {
	postWhatTheGatewayLogs(t, needs.Caddy(t, twoStepAPI, sourceSnippet(t, "caddy")+"reverse_proxy BACKEND"))
}

func TestHAProxyWithTheDocsConfiguration(t *testing.T) {
	postWhatTheGatewayLogs(t, needs.HAProxy(t, twoStepAPI, sourceSnippet(t, "haproxy")))
}

func TestApacheWithTheDocsConfiguration(t *testing.T) {
	postWhatTheGatewayLogs(t, needs.Apache(t, twoStepAPI, sourceSnippet(t, "apache")))
}

// Traefik 3.7.1 wrote this log of callTwoStepAPI, with the docs' configuration.
func TestTraefiksLog(t *testing.T) {
	postTheCalls(t, servertest.Start(t, afterTheCaptures), sourceSample(t, "logs/traefik.access.log"))
}

func TestTheOpenTelemetryGoExporter(t *testing.T) {
	api := servertest.Start(t, time.Now())
	exporter, err := otlptracehttp.New(t.Context(),
		otlptracehttp.WithEndpointURL(api.URL+"/v1/traces"),
		otlptracehttp.WithCompression(otlptracehttp.GzipCompression))
	if err != nil {
		t.Fatal(err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter),
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "projects-api"))))
	backend := httptest.NewServer(otelhttp.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, work := provider.Tracer("api").Start(r.Context(), "work") // no request
		twoStepAPI(w, r)
		work.End()
		span := trace.SpanFromContext(r.Context())
		span.SetAttributes(attribute.String("url.query", r.URL.RawQuery))
		for prefix, headers := range map[string]http.Header{
			"http.request.header.": r.Header, "http.response.header.": w.Header(),
		} {
			for name, values := range headers {
				span.SetAttributes(attribute.StringSlice(prefix+strings.ToLower(name), values))
			}
		}
	}), "api", otelhttp.WithTracerProvider(provider)))

	callTwoStepAPI(t, backend.URL)
	backend.Close()
	if err := provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantTheCallsCounted(t, api)
}
