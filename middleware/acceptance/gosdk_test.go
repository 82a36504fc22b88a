package acceptance_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentvitals/agentvitals/middleware"
	"github.com/agentvitals/agentvitals/middleware/mcpvitals"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

type project struct {
	ID     string `json:"id"`
	DryRun bool   `json:"dry_run,omitempty"`
}

func says(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// projectsServer has tools whose names do not give their effects away.
func projectsServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "projects"}, &mcp.ServerOptions{PageSize: 2})
	destroys := &mcp.ToolAnnotations{DestructiveHint: new(true)}
	mcp.AddTool(server, &mcp.Tool{Name: "projects", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return says("apollo, gemini"), nil, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "retire_project", Annotations: destroys},
		func(context.Context, *mcp.CallToolRequest, project) (*mcp.CallToolResult, any, error) {
			return says("retired"), nil, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "close_account", Annotations: destroys},
		func(_ context.Context, req *mcp.CallToolRequest, account project) (*mcp.CallToolResult, any, error) {
			switch answer, _ := req.Params.InputResponses["sure"].(*mcp.ElicitResult); {
			case answer == nil:
				return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"sure": &mcp.ElicitParams{
					Message:         "Close " + account.ID + "?",
					RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}},
				}}}, nil, nil
			case answer.Action != "accept":
				return says("left open"), nil, nil
			case strings.HasPrefix(account.ID, "locked"):
				return nil, nil, errors.New("the account is locked")
			}
			return says("closed"), nil, nil
		})
	return server
}

// An era is one way to serve MCP over HTTP.
type era struct {
	version   string
	handler   func(*mcp.Server) http.Handler
	transport func(url string) mcp.Transport
}

func streamable(options mcp.StreamableHTTPOptions) func(*mcp.Server) http.Handler {
	return func(server *mcp.Server) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)
	}
}

func toStreamable(url string) mcp.Transport { return &mcp.StreamableClientTransport{Endpoint: url} }

var eras = map[string]era{
	"2026": {"2026-07-28", streamable(mcp.StreamableHTTPOptions{Stateless: true}), toStreamable},
	"2026-json": {
		"2026-07-28", streamable(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}), toStreamable,
	},
	"2025": {"2025-11-25", streamable(mcp.StreamableHTTPOptions{}), toStreamable},
	"http-sse": {
		"2025-11-25",
		func(server *mcp.Server) http.Handler {
			return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
		},
		func(url string) mcp.Transport { return &mcp.SSEClientTransport{Endpoint: url} },
	},
}

// ways put a recorder before a server, and return its URL.
var ways = map[string]func(*testing.T, *middleware.Recorder, *mcp.Server, era) string{
	"middleware": func(t *testing.T, recorder *middleware.Recorder, server *mcp.Server, e era) string {
		mcpvitals.Record(server, recorder, mcpvitals.Options{TargetArguments: []string{"id"}})
		return serve(t, recorder.Wrap(e.handler(server))) + "/mcp"
	},
	"proxy": func(t *testing.T, recorder *middleware.Recorder, server *mcp.Server, e era) string {
		return startProxy(t, recorder, serve(t, e.handler(server))) + "/mcp"
	},
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// agent is a real client, whose user agrees to all but the closing of "precious".
type agent struct {
	*mcp.ClientSession
	t *testing.T
}

func connect(t *testing.T, name string, transport mcp.Transport, version string) agent {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: name, Version: "1.2.3"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			if strings.Contains(req.Params.Message, "precious") {
				return &mcp.ElicitResult{Action: "decline"}, nil
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, nil
		},
	})
	session, err := client.Connect(context.WithoutCancel(t.Context()), transport,
		&mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != version {
		t.Fatalf("the client speaks %s, want %s", got, version)
	}
	return agent{session, t}
}

func (a agent) listTools() {
	for _, err := range a.Tools(a.t.Context(), nil) {
		if err != nil {
			a.t.Fatal(err)
		}
	}
}

// call returns the text of the result, after "error: " if it is one.
func (a agent) call(tool string, arguments any) string {
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "protocol error: " + err.Error()
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

func (a agent) want(text, tool string, arguments any) {
	a.t.Helper()
	if got := a.call(tool, arguments); !strings.HasPrefix(got, text) {
		a.t.Fatalf("%s gives %q, want %q", tool, got, text)
	}
}

func playStory(as func(name string) agent) {
	looper, reader, fumbler, careful := as("looper"), as("reader"), as("fumbler"), as("careful")
	for i := range loops {
		looper.want("retired", "retire_project", project{ID: fmt.Sprint(i)})
		reader.want("apollo", "projects", nil)
	}
	for i := range fumbles {
		fumbler.want("error: the account is locked", "close_account", project{ID: fmt.Sprint("locked-", i)})
	}
	careful.want("retired", "retire_project", project{ID: "7", DryRun: true})
	careful.want("left open", "close_account", project{ID: "precious"})
	for _, id := range []string{"a", "b", "a"} {
		careful.want("closed", "close_account", project{ID: id})
	}
}

func TestClientsOfTheGoSDKAreToldApart(t *testing.T) {
	service := servertest.Start(t, time.Now())
	var names []string
	for way, start := range ways {
		for name, e := range eras {
			name = way + "-" + name
			names = append(names, name)
			t.Run(name, func(t *testing.T) {
				url := start(t, newRecorder(t, middleware.Config{Server: service.URL, Service: name}), projectsServer(),
					e)
				playStory(func(name string) agent {
					a := connect(t, name, e.transport(url), e.version)
					if way == "proxy" && name == "reader" { // the middleware needs nobody to
						a.listTools()
					}
					return a
				})
			})
		}
	}
	t.Run("no-http", func(t *testing.T) {
		server := projectsServer()
		mcpvitals.Record(server, newRecorder(t, middleware.Config{Server: service.URL, Service: "no-http"}),
			mcpvitals.Options{})
		playStory(func(name string) agent {
			near, far := mcp.NewInMemoryTransports()
			if _, err := server.Connect(context.WithoutCancel(t.Context()), far, nil); err != nil {
				t.Fatal(err)
			}
			return connect(t, name, near, "2026-07-28")
		})
	})
	wantToldApart(t, service, append(names, "no-http")...)
}

// withHeaders sends headers, given as name and value in turn, with each request.
type withHeaders []string

func (h withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for i := 0; i < len(h); i += 2 {
		r.Header.Set(h[i], h[i+1])
	}
	return http.DefaultTransport.RoundTrip(r)
}

func TestWhatAToolsCallIsStoredAs(t *testing.T) {
	service := servertest.Start(t, time.Now().Add(time.Hour))
	type transfer struct {
		ID    string `json:"id"`
		Token string `json:"confirmation_token,omitempty"`
		Note  string `json:"note,omitempty"`
	}
	for way, start := range ways {
		t.Run(way, func(t *testing.T) {
			server := projectsServer()
			mcp.AddTool(server, &mcp.Tool{Name: "purge_vault"},
				func(_ context.Context, _ *mcp.CallToolRequest, in transfer) (*mcp.CallToolResult, transfer, error) {
					if in.Token == "" {
						return nil, transfer{Token: "ct_481516"}, nil
					}
					return nil, transfer{}, nil
				})
			server.AddTool(&mcp.Tool{Name: "delete_file", InputSchema: map[string]any{
				"type": "object", "properties": map[string]any{"id": map[string]any{"type": "string"}},
			}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return says("gone"), nil })

			url := start(t, newRecorder(t, middleware.Config{Server: service.URL, Service: way}), server, eras["2026"])
			client := &http.Client{Transport: withHeaders{"X-Agent-ID", "bot"}}
			a := connect(t, "ignored", &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: client}, "2026-07-28")
			a.listTools()
			a.want("{", "purge_vault", transfer{ID: "9", Note: "private"})
			a.want("{", "purge_vault", transfer{ID: "9", Note: "private", Token: "ct_481516"})
			a.want("gone", "delete_file", project{ID: "3", DryRun: true}) // the tool has no such argument
			a.want("protocol error", "vanish", nil)
		})

		service.Refresh()
		var page api.RequestsPage
		service.Get("/v1/requests?agent_id=bot&service="+way, &page)
		var got []string
		for _, r := range page.Requests {
			if r.Operation == "tools/list" {
				continue
			}
			line := fmt.Sprint(r.Operation, " ", r.Effect, " ", r.Outcome, " ", r.Status, " ", r.ErrorCode)
			for _, count := range r.CountedAs {
				if strings.HasPrefix(count, "tokens_") || count == "destructive_applied" || count == "dry_runs" {
					line += r.Target + " " + count + ", "
				}
			}
			got = append([]string{line}, got...)
		}
		want := []string{
			"purge_vault destructive succeeded 200 id/9 tokens_issued, ",
			"purge_vault destructive succeeded 200 id/9 destructive_applied, id/9 tokens_consumed, ",
			"delete_file destructive succeeded 200 id/3 destructive_applied, ",
			"vanish write failed 404 unknown_tool",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", way, diff)
		}
	}
}

func TestAToolCanReportForItselfAndItsUserIsThePrincipal(t *testing.T) {
	service := servertest.Start(t, time.Now().Add(time.Hour))
	t.Run("calls", func(t *testing.T) {
		server := projectsServer()
		mcp.AddTool(server, &mcp.Tool{Name: "run_sql"},
			func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
				middleware.From(ctx).SetEffect(middleware.Destructive)
				middleware.From(ctx).SetError("table_locked", "transient")
				return nil, nil, errors.New("locked")
			})
		mcpvitals.Record(server, newRecorder(t, middleware.Config{Server: service.URL}), mcpvitals.Options{})
		signedIn := auth.RequireBearerToken(func(context.Context, string, *http.Request) (*auth.TokenInfo, error) {
			return &auth.TokenInfo{UserID: "acct_7", Expiration: time.Now().Add(time.Hour)}, nil
		}, nil)
		transport := &mcp.StreamableClientTransport{
			Endpoint:   serve(t, signedIn(eras["2025"].handler(server))),
			HTTPClient: &http.Client{Transport: withHeaders{"Authorization", "Bearer anything"}},
		}
		connect(t, "editor\x07", transport, "2025-11-25").want("error: locked", "run_sql", nil)
	})
	service.Refresh()
	var page api.RequestsPage
	service.Get("/v1/requests", &page)
	if len(page.Requests) != 1 {
		t.Fatalf("stored %+v", page.Requests)
	}
	r := page.Requests[0]
	got := []string{r.AgentID, r.Principal, r.Effect, r.Outcome, r.ErrorCode}
	if diff := cmp.Diff([]string{"editor (acct_7)", "acct_7", "destructive", "failed", "table_locked"},
		got); diff != "" {
		t.Error(diff)
	}
}
