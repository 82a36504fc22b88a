package acceptance_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/ginvitals"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// budget is how many deletions a new agent's loop gets through.
const budget = 50

// A caller makes one request of an agent, and returns what the agent is told.
type caller func(agent string, id int, dryRun bool) string

func overHTTP(t *testing.T, method, url, body, agent string, headers ...string) string {
	r, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	reply, err := withHeaders(append(headers, "X-Agent-ID", agent)).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return fmt.Sprint(reply.StatusCode, " ", reply.Header.Get("Grpc-Status"), reply.Header.Get("Grpc-Message"),
		string(text))
}

func TestTheBrakeStopsALoopInTheFormThatItsClientUnderstands(t *testing.T) {
	needs.Long(t)
	var reached atomic.Int64 // of the requests to the plain APIs
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reached.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"data":{"deleteProject":"retired"}}`)
	})
	rest := func(t *testing.T, url string) caller {
		return func(agent string, id int, dryRun bool) string {
			return overHTTP(t, http.MethodDelete, fmt.Sprint(url, "/projects/", id), "", agent, "X-Dry-Run",
				fmt.Sprint(dryRun))
		}
	}
	type front struct {
		start   func(*testing.T, *middleware.Recorder) caller
		refusal string // how it begins
	}
	const forbidden = `403 {"error_code":"agent_held","category":"permanent","message":"This request was not carried out`
	fronts := map[string]front{
		"net-http": {
			func(t *testing.T, r *middleware.Recorder) caller { return rest(t, serve(t, r.Wrap(api))) }, forbidden,
		},
		"proxy": {
			func(t *testing.T, r *middleware.Recorder) caller {
				return rest(t, startProxy(t, r, serve(t, api)))
			}, forbidden,
		},
		"gin": {func(t *testing.T, r *middleware.Recorder) caller {
			gin.SetMode(gin.TestMode)
			router := gin.New()
			router.Use(ginvitals.Middleware(r))
			router.DELETE("/projects/:id", gin.WrapH(api))
			return rest(t, serve(t, router))
		}, forbidden},
		"grpc": {func(t *testing.T, r *middleware.Recorder) caller {
			url := serve(t, r.Wrap(api)) + "/projects.v1.Projects/DeleteProject"
			return func(agent string, id int, dryRun bool) string {
				return overHTTP(t, http.MethodPost, url, fmt.Sprint(id), agent, "Content-Type", "application/grpc",
					"X-Dry-Run", fmt.Sprint(dryRun))
			}
		}, "200 7This%20request%20was%20not"},
		"graphql": {func(t *testing.T, r *middleware.Recorder) caller {
			url := startProxy(t, r, serve(t, api)) + "/graphql"
			return func(agent string, id int, dryRun bool) string {
				return overHTTP(t, http.MethodPost,
					url, fmt.Sprintf(`{"query":"mutation { deleteProject(id: %d, dryRun: %t) }"}`, id, dryRun), agent)
			}
		}, `200 {"errors":[{"message":"This request was not carried out`},
	}
	for way, start := range ways {
		for name, e := range eras {
			fronts[way+"-mcp-"+name] = front{func(t *testing.T, r *middleware.Recorder) caller {
				url, agents := start(t, r, projectsServer(), e), map[string]agent{}
				for _, name := range []string{"looper", "other"} {
					agents[name] = connect(t, name, e.transport(url), e.version)
					agents[name].listTools()
				}
				return func(name string, id int, dryRun bool) string {
					return agents[name].call("retire_project", project{fmt.Sprint(id), dryRun})
				}
			}, "error: This request was not carried out"}
		}
	}

	service := servertest.Start(t, time.Now(), servertest.Config(`
brake: {mode: enforce}
tokens: [{name: api, secret: `+ingestToken+`, scopes: [ingest]}]`))
	if err := service.Server.Brake().Learn(t.Context()); err != nil {
		t.Fatal(err)
	}
	passed := map[string]uint64{}
	for name, f := range fronts {
		t.Run(name, func(t *testing.T) {
			call := f.start(t, newRecorder(t, middleware.Config{
				Server: service.URL, Token: ingestToken, Service: name, Brake: true,
			}))
			reached.Store(0)
			for id := range loops {
				if got := call("looper", id, false); strings.Contains(got, "retired") {
					passed[name]++
				} else if !strings.HasPrefix(got, f.refusal) {
					t.Fatalf("call %d gives %q, want %q", id, got, f.refusal)
				}
			}
			if n := passed[name]; n != budget || uint64(reached.Load()) > n {
				t.Errorf("%d passed, and %d reached the API", n, reached.Load())
			}
			if preview, other := call("looper", 0, true),
				call("other", 0, false); !strings.Contains(preview, "retired") || !strings.Contains(other, "retired") {
				t.Errorf("a dry run gives %q, and another agent's call %q", preview, other)
			}
		})
	}
	totals := service.Totals()
	for name := range fronts {
		c := totals[metrics.AgentKey{Service: name, AgentID: "looper"}]
		if c == nil || c[metrics.DestructiveWrites] != passed[name] || c[metrics.Requests] <= loops ||
			c[metrics.ClientErrors]+c[metrics.Retries] > 0 {
			t.Errorf("%s: after %d passed, the counts are %+v", name, passed[name], c)
		}
	}
}
