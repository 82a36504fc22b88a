package request_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// agentOf returns who a request counts under, or "" for nobody.
func agentOf(t *testing.T, by request.IdentifyBy, stated fields) string {
	t.Helper()
	conventions, err := request.NewConventions(map[string]request.ServiceConfig{"*": {IdentifyBy: by}})
	if err != nil {
		t.Fatal(err)
	}
	b := conventions.NewBuilder()
	b.Use(request.NewSecrets([16]byte{}))
	b.Draft.Gateway = true
	b.Draft.Fields[request.Service], b.Draft.Fields[request.Path], b.Draft.Fields[request.Status] = "api", "GET /",
		"200"
	for field, value := range stated {
		b.Draft.Fields[field] = value
	}
	if fault := b.Build(); fault != nil && fault != request.ErrNoAgent {
		t.Fatal(fault.Message)
	}
	return b.Record.AgentID
}

func TestAUserAgentGivesItsAgentMarkerOrElseItsProduct(t *testing.T) {
	const chrome = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0 Safari/537.36"
	for userAgent, agent := range map[string]string{
		"claude-code/2.1.204 (cli)": "claude-code",
		"python-httpx/0.28.1":       "python-httpx",
		"node":                      "node",
		"Stripe/v1 GoBindings/84.1.0 AIAgent/codex_cli":              "codex_cli",
		"GitHub CLI 2.90.0 Agent/claude-code_2-1-308_agent":          "claude-code",
		"hf_hub/1.4; python/3.12; agent/cursor; torch/2":             "cursor",
		"aws-cli/2.36.1 md/awscrt#0.29 ua/2.1 m/b,AN,Z cfg/retry#v2": "claude-code",
		"[aws-cli/2.17.0 Python/3.11]":                               "aws-cli",
		"Boto3/1.40 m/AN":                                            "Boto3",
		"Datadog Agent/7.50.1":                                       "Datadog",
		"@acme/janitor/3.0":                                          "@acme/janitor",
		"janitor-v1.4.2":                                             "janitor",
		"worker-2":                                                   "worker-2",
		"정리봇/1.0":                                                    "정리봇",
		"bad\x1b[31m\xff/1":                                          "bad\uFFFD[31m\uFFFD",
		"Mozilla/5.0 (compatible; GPTBot/1.2; +https://a.example)":   "GPTBot",
		strings.Replace(chrome, "Chrome", "HeadlessChrome", 1):       "HeadlessChrome",
		chrome: "",
		"Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1)": "",
	} {
		want(t, userAgent, agentOf(t, request.IdentifyBy{request.ByUserAgent}, fields{request.UserAgent: userAgent}),
			agent)
	}
	long := agentOf(t, request.IdentifyBy{request.ByUserAgent}, fields{request.UserAgent: strings.Repeat("봇", 200)})
	want(t, "a long one is kept", long != "" && request.CheckName(long) == nil, true)
}

func TestTheFirstIdentifierThatALineHasCounts(t *testing.T) {
	all := fields{
		request.AgentID: "bot", request.UserAgent: "curl/8", request.Principal: "ann", request.Address: "192.0.2.7:80",
	}
	for _, tc := range []struct {
		by     string
		stated fields
		agent  string
	}{
		{"agent-id,user-agent", all, "bot"},
		{"user-agent, agent-id", all, "curl (ann)"},
		{"principal", all, "ann"},
		{"address", all, "192.0.2.7"},
		{"agent-id", fields{request.UserAgent: "curl/8"}, ""},
		{"user-agent,address", fields{request.Address: "[2001:db8::1]:443"}, "2001:db8::1"},
		{"user-agent,address", fields{request.Address: "2001:db8::1, 10.0.0.1"}, "2001:db8::1"},
		{
			"user-agent,address", fields{
				request.UserAgent: "Mozilla/5.0 (X11) Firefox/140", request.Address: "192.0.2.7",
			}, "",
		},
		{"address", fields{request.Address: "192.0.2.7", request.Path: "\x16\x03\x01"}, ""},
	} {
		var by request.IdentifyBy
		if err := by.UnmarshalText([]byte(tc.by)); err != nil {
			t.Fatal(err)
		}
		want(t, tc, agentOf(t, by, tc.stated), tc.agent)
	}
}

func TestAGatewayThatAsksVouchesOnlyForTheLastAddress(t *testing.T) {
	conventions, _ := request.NewConventions(map[string]request.ServiceConfig{
		"*": {IdentifyBy: request.IdentifyBy{request.ByAddress}},
	})
	b := conventions.NewBuilder()
	b.Use(request.NewSecrets([16]byte{}))
	fault := b.Ask("api", "DELETE", "/a/1", http.Header{"X-Forwarded-For": {"203.0.113.1", "203.0.113.2, 192.0.2.7"}})
	want(t, fault, b.Record.AgentID, "192.0.2.7")
}

func TestAHeaderThatWasSentTwiceIsOneValue(t *testing.T) {
	r := call{
		sent: headers{
			"X-Agent-ID": "bot-1, bot-1,bot-1", "Idempotency-Key": `"k", "k"`, "X-Confirmation-Token": "a, b",
		},
	}.build(t)
	want(t, "joined", []string{r.AgentID, r.IdempotencyKey, r.ConfirmationToken}, []string{"bot-1", "k", "a, b"})
}

func TestMCPHeadersNameTheOperationOnlyAtAnMCPEndpoint(t *testing.T) {
	for _, tc := range []struct {
		line, method, name string
		operation, target  string
		effect             request.Effect
	}{
		{"POST /mcp", "tools/call", "delete_project", "delete_project", "", destructive},
		{"POST /", "tools/call", "list_projects", "list_projects", "", read},
		{"POST /mcp/github", "tools/call", "=?base64?7IKt7KCc?=", "삭제", "", write},
		{"POST /mcp", "tools/call", "", "", "", unknown},
		{"POST /mcp", "initialize", "", "initialize", "", read},
		{"POST /mcp", "resources/read", "file:///a.txt", "resources/read", "file:///a.txt", read},
		{"POST /mcp", "tasks/cancel", "", "tasks/cancel", "", write},
		{"POST /projects/7/purge", "ping", "", "", "", destructive},
		{"POST /mcp/purge", "ping", "", "", "", destructive},
		{"POST /rpc", "ping", "", "", "", write},
		{"DELETE /mcp/servers/7", "tools/call", "list_projects", "", "", destructive},
	} {
		r := call{line: tc.line, sent: headers{"Mcp-Method": tc.method, "Mcp-Name": tc.name}}.build(t)
		want(t, tc, []any{r.Operation, r.Target, r.Effect}, []any{tc.operation, tc.target, tc.effect})
	}
	mirrored := headers{"Mcp-Method": "tools/call", "Mcp-Name": "delete_project", "Mcp-Param-Dry-Run": "true"}
	want(t, "a mirrored argument", call{line: "POST /mcp", sent: mirrored}.build(t).DryRun, true)
	configured := call{services: "api: {headers: {mcp_method: Mcp-Method}}", line: "POST /rpc", sent: mirrored}
	want(t, "a service that asks for the header", configured.build(t).Operation, "delete_project")
	parsed := call{
		line: "POST /rpc", stated: fields{request.MCPMethod: "tools/call", request.MCPName: "delete_project"},
	}
	want(t, "a gateway that read the body", parsed.build(t).Effect, destructive)
}
