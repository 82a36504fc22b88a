package middleware_test

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/ginvitals"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// archive takes two steps. Its token travels in bodies, and its dry run in a header of its own.
func archive(w http.ResponseWriter, r *http.Request) {
	var input struct{ Confirm string }
	_ = json.NewDecoder(r.Body).Decode(&input)
	call := middleware.From(r.Context())
	call.SetConfirmationToken(input.Confirm)
	switch {
	case r.Header.Get("X-Preview") != "":
	case input.Confirm == "":
		call.SetTokenIssued("481516")
		w.WriteHeader(http.StatusAccepted)
	case input.Confirm != "481516":
		w.Header().Set("X-Error-Code", "token_expired")
		w.WriteHeader(http.StatusGone)
	}
}

// losesFirstReply delivers every batch, but the first one's sender never learns so.
type losesFirstReply struct{ posts int }

func (l *losesFirstReply) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := http.DefaultTransport.RoundTrip(r)
	if l.posts++; l.posts == 1 && err == nil {
		reply.Body.Close()
		return nil, errors.New("connection reset")
	}
	return reply, err
}

func TestDrivesARunningService(t *testing.T) {
	service := servertest.Start(t, time.Now(), servertest.Config(`
tokens:
  - {name: api, secret: 0123456789abcdef, scopes: [ingest]}
services:
  "*":
    headers: {dry_run: X-Preview}
`))
	for name, wrap := range map[string]func(*middleware.Recorder) http.Handler{
		"net-http": func(vitals *middleware.Recorder) http.Handler {
			mux := http.NewServeMux()
			mux.HandleFunc("POST /projects/{name}/archive", archive)
			return vitals.Wrap(mux)
		},
		"gin": func(vitals *middleware.Recorder) http.Handler {
			gin.SetMode(gin.TestMode)
			router := gin.New()
			router.Use(ginvitals.Middleware(vitals), gin.Recovery())
			router.POST("/projects/:name/archive", gin.WrapF(archive))
			return router
		},
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			transport := &losesFirstReply{}
			vitals, err := middleware.New(middleware.Config{
				Server: service.URL, Token: "0123456789abcdef", Service: name, Headers: []string{"X-Preview"},
				Transport: transport, Logger: slog.New(slog.NewTextHandler(&log, nil)),
			})
			if err != nil {
				t.Fatal(err)
			}
			api := httptest.NewServer(wrap(vitals))
			post := func(agent, body, preview string) {
				r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, api.URL+"/projects/apollo/archive",
					strings.NewReader(body))
				r.Header.Set("X-Agent-ID", agent)
				r.Header.Set("X-Preview", preview)
				reply, err := api.Client().Do(r)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, reply.Body)
				reply.Body.Close()
			}
			post("", `{}`, "")
			post("bot", `{}`, "true")
			post("bot", `{}`, "")
			post("bot", `{"confirm":"481516"}`, "")
			post("bot", `{"confirm":"000000"}`, "")
			post("bot", `{"confirm":"000000"}`, "")
			api.Close()
			if err := vitals.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}

			if stats := vitals.Stats(); stats != (middleware.Stats{Sent: 5, Skipped: 1}) || transport.posts < 2 ||
				strings.Contains(log.String(), "found fault") {
				t.Errorf("after %d posts the stats are %+v, and the log says:\n%s", transport.posts, stats, &log)
			}
			want := map[metrics.Count]uint64{
				metrics.Requests: 5, metrics.Writes: 5, metrics.DryRuns: 1, metrics.WritesWithoutKey: 4,
				metrics.ClientErrors: 2,
				metrics.TokensIssued: 1, metrics.Confirmations: 3, metrics.TokensConsumed: 1,
				metrics.ConfirmationFailures: 2, metrics.AgentFailures: 1, metrics.FailedExpired: 2,
				metrics.Retries: 1, metrics.InferredRetries: 1, metrics.FutileRetries: 1,
				metrics.WithTokenIssued: 5, metrics.WithConfirmationToken: 5, metrics.WithIdempotencyKey: 5,
				metrics.WithBodyHash: 5,
			}
			got := service.Totals()[metrics.AgentKey{Service: name, AgentID: "bot"}]
			for count, n := range want {
				if got[count] != n {
					t.Errorf("%s is %d, want %d", count, got[count], n)
				}
			}
			var routes []string
			row := service.DB.QueryRow(t.Context(),
				"SELECT groupUniqArray(toString(route)) FROM requests WHERE service = ?", name)
			if err := row.Scan(&routes); err != nil || len(routes) != 1 || routes[0] != "/projects/{name}/archive" {
				t.Errorf("the routes are %q: %v", routes, err)
			}
		})
	}
}
