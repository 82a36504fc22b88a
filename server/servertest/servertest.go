// Package servertest runs the whole service for a test, on a real ClickHouse and a
// real port, with a clock that the test sets. Nothing is refreshed or evaluated
// until the test says so. Call storetest.Main from TestMain.
package servertest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/config"
)

// Service is a running service.
type Service struct {
	URL    string
	DB     *store.DB
	Server *server.Server

	t       testing.TB
	options server.Options
	now     atomic.Pointer[time.Time]
	stop    func()

	logMu sync.Mutex
	log   bytes.Buffer
}

// An Option changes how the service is started.
type Option func(testing.TB, *server.Options)

// Config gives the service a configuration file's text.
func Config(yaml string) Option {
	return func(t testing.TB, o *server.Options) {
		t.Helper()
		var err error
		if o.Config, err = config.Parse("test.yml", []byte(yaml), func(*config.File) {}); err != nil {
			t.Fatal(err)
		}
	}
}

// On puts the service on a database of the test's choosing, in place of a new one.
func On(db *store.DB) Option {
	return func(_ testing.TB, o *server.Options) { o.DB = db }
}

// Start runs a service whose clock stands at now until SetNow. It stops when the test ends.
func Start(t testing.TB, now time.Time, options ...Option) *Service {
	t.Helper()
	s := &Service{t: t, URL: "http://127.0.0.1:0"}
	s.SetNow(now)
	s.options = server.Options{
		Config: config.Default(), StateDir: t.TempDir(), SpoolDir: t.TempDir(), SpoolBytes: 64 << 20, Manual: true,
		Now: s.Now, Log: slog.New(slog.NewTextHandler(logWriter{s}, nil)),
	}
	for _, option := range options {
		option(t, &s.options)
	}
	if s.options.DB == nil {
		s.options.DB = storetest.New(t, metrics.Views()...)
	}
	s.DB = s.options.DB
	s.start()
	t.Cleanup(func() {
		s.Stop()
		if t.Failed() {
			t.Logf("the service's log:\n%s", s.Log())
		}
	})
	return s
}

func (s *Service) start() {
	s.t.Helper()
	var err error
	if s.options.Listener, err = net.Listen("tcp", strings.TrimPrefix(s.URL, "http://")); err != nil {
		s.t.Fatal(err)
	}
	s.options.PublicURL = &url.URL{Scheme: "http", Host: s.options.Listener.Addr().String()}
	s.URL = s.options.PublicURL.String()
	if s.Server, err = server.New(s.t.Context(), s.options); err != nil {
		s.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.t.Context()))
	done := make(chan error)
	go func() { done <- s.Server.Run(ctx) }()
	s.stop = sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections() // the server would wait for those that were never used
		cancel()
		if err := <-done; err != nil {
			s.t.Error(err)
		}
	})
}

// Stop shuts the service down as SIGTERM does.
func (s *Service) Stop() { s.stop() }

// Restart stops the service, if it runs, and starts a new one on the same database, spool and port.
func (s *Service) Restart() {
	s.t.Helper()
	s.Stop()
	s.start()
}

// Now reads the service's clock.
func (s *Service) Now() time.Time { return *s.now.Load() }

// SetNow sets the service's clock.
func (s *Service) SetNow(now time.Time) { s.now.Store(&now) }

// Refresh brings the counts up to date.
func (s *Service) Refresh() {
	s.t.Helper()
	if err := s.Server.Refresh(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

// Evaluate sets the clock, refreshes, and applies the rules.
func (s *Service) Evaluate(at time.Time) {
	s.t.Helper()
	s.SetNow(at)
	s.Refresh()
	if err := s.Server.Evaluate(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

// AwaitSpool returns once all that waited in the spool is in ClickHouse.
func (s *Service) AwaitSpool() {
	s.t.Helper()
	needs.Eventually(s.t, "the spool is empty", func() bool {
		return strings.Contains(s.Do(http.MethodGet, "/metrics", "").Body, "\nagentvitals_spool_bytes 0\n")
	})
}

// Watch lets some time pass on the clock, and looks at the service's health each second of it.
func (s *Service) Watch(length time.Duration) {
	s.t.Helper()
	if err := s.Server.Probe(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	for end := s.Now().Add(length); s.Now().Before(end); {
		s.SetNow(s.Now().Add(time.Second))
		if err := s.Server.CheckHealth(s.t.Context()); err != nil {
			s.t.Fatal(err)
		}
	}
}

// Totals refreshes, and returns every agent's counts over the past year.
func (s *Service) Totals() map[metrics.AgentKey]*metrics.Counts {
	s.t.Helper()
	s.Refresh()
	totals, err := metrics.NewReader(s.DB).
		Totals(s.t.Context(), metrics.Filter{}, metrics.Window(s.Now().AddDate(0, 0, 1), 366*24*time.Hour))
	if err != nil {
		s.t.Fatal(err)
	}
	return totals
}

// Reply is an answer that has been read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Do makes a request. headers are names and values in turn.
func (s *Service) Do(method, path, body string, headers ...string) Reply {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return Reply{reply.StatusCode, reply.Header, string(text)}
}

// JSON makes a request that must succeed, and decodes its reply into out, unless nil.
func (s *Service) JSON(method, path, body string, out any, headers ...string) {
	s.t.Helper()
	reply := s.Do(method, path, body, headers...)
	if reply.Status/100 != 2 {
		s.t.Fatalf("%s %s: %d %s", method, path, reply.Status, reply.Body)
	}
	if out == nil {
		return
	}
	if err := json.Unmarshal([]byte(reply.Body), out); err != nil {
		s.t.Fatalf("%s %s: %v in %s", method, path, err, reply.Body)
	}
}

// Get is JSON for a GET.
func (s *Service) Get(path string, out any) {
	s.t.Helper()
	s.JSON(http.MethodGet, path, "", out)
}

// Post posts a log, which must be answered with 200.
func (s *Service) Post(log string, headers ...string) (result ingest.Result) {
	s.t.Helper()
	s.JSON(http.MethodPost, "/v1/requests", log, &result, headers...)
	return result
}

// Log returns what the service has logged.
func (s *Service) Log() string {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	return s.log.String()
}

type logWriter struct{ *Service }

func (w logWriter) Write(p []byte) (int, error) {
	w.logMu.Lock()
	defer w.logMu.Unlock()
	return w.log.Write(p)
}
