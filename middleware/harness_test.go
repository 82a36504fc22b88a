package middleware

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// service stands in for agentvitals, and keeps what it is sent.
type service struct {
	mu      sync.Mutex
	bodies  []string
	keys    []string
	replies []func(http.ResponseWriter) error // for the next requests, after which it accepts everything
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bodies, s.keys = append(s.bodies, string(body)), append(s.keys, r.Header.Get("Idempotency-Key"))
	w := httptest.NewRecorder()
	if len(s.replies) > 0 {
		err, s.replies = s.replies[0](w), s.replies[1:]
	} else {
		fmt.Fprintf(w, `{"accepted":%d}`, bytes.Count(body, []byte("\n"))+1)
	}
	if err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// api is a real HTTP server behind the middleware.
type api struct {
	*httptest.Server
	t        *testing.T
	recorder *Recorder
	service  *service
	serving  sync.WaitGroup
	absent   []string // the headers that the last record left empty, which records takes out
}

func startAPI(t *testing.T, config Config, handler http.HandlerFunc) *api {
	a := &api{t: t, service: &service{}}
	config.Transport = a.service
	a.recorder = newRecorder(t, config)
	wrapped := a.recorder.Wrap(handler)
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.serving.Add(1) // Server.Close does not wait for a hijacked connection
		defer a.serving.Done()
		wrapped.ServeHTTP(w, r)
	}))
	a.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	a.Start()
	t.Cleanup(a.Close)
	return a
}

func newRecorder(t testing.TB, config Config) *Recorder {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	recorder, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return recorder
}

// request returns a request by "bot". Headers are given as name and value in turn.
func (a *api) request(methodAndPath string, body io.Reader, headers ...string) *http.Request {
	method, path, _ := strings.Cut(methodAndPath, " ")
	r, err := http.NewRequestWithContext(a.t.Context(), method, a.URL+path, body)
	if err != nil {
		a.t.Fatal(err)
	}
	r.Header.Set("X-Agent-ID", "bot")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

// do returns the response's body, or "no response".
func (a *api) do(r *http.Request) string {
	reply, err := a.Client().Do(r)
	if err != nil {
		return "no response"
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return string(body)
}

// records stops the API and returns all that it recorded.
func (a *api) records() []record {
	a.t.Helper()
	a.Close()
	a.serving.Wait()
	if err := a.recorder.Shutdown(a.t.Context()); err != nil {
		a.t.Fatal(err)
	}
	var records []record
	for line := range strings.Lines(strings.Join(a.service.bodies, "\n")) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			a.t.Fatal(err)
		}
		a.absent = nil
		for _, headers := range []map[string]string{r.RequestHeaders, r.ResponseHeaders} {
			maps.DeleteFunc(headers, func(name, value string) bool {
				if value == "" {
					a.absent = append(a.absent, name)
				}
				return value == ""
			})
		}
		if len(r.ResponseHeaders) == 0 {
			r.ResponseHeaders = nil
		}
		records = append(records, r)
	}
	return records
}

func (a *api) onlyRecord() record {
	a.t.Helper()
	records := a.records()
	if len(records) != 1 {
		a.t.Fatalf("recorded %+v, want one request", records)
	}
	return records[0]
}
