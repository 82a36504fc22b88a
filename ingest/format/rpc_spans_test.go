package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
)

// rpcSpans gives, for the attributes of a server span, what is stored.
var rpcSpans = []struct{ attributes, want string }{
	{
		"rpc.system.name=grpc rpc.method=a.B/DeleteC rpc.response.status_code=OK rpc.request.metadata.x-dry-run=true",
		"a.B/DeleteC destructive succeeded 200 dry-run",
	},
	{"rpc.system=grpc rpc.service=a.B rpc.method=GetC rpc.grpc.status_code=5", "a.B/GetC read failed 404 NOT_FOUND"},
	{
		"rpc.system=grpc rpc.service=a.B rpc.method=C rpc.grpc.status_code=4 rpc.grpc.request.metadata.x-dry-run=1",
		"a.B/C write uncertain 504 DEADLINE_EXCEEDED dry-run",
	},
	{
		"rpc.system.name=grpc rpc.method=_OTHER rpc.method_original=a.B/Vanish rpc.status_code=UNIMPLEMENTED",
		"a.B/Vanish write uncertain 501 UNIMPLEMENTED",
	},
	{"rpc.system.name=grpc rpc.method=grpc.health.v1.Health/Check", "grpc.health.v1.Health/Check read succeeded 200"},
	{
		"rpc.system=connect_rpc rpc.service=a.B rpc.method=C rpc.connect_rpc.request.metadata.x_dry_run=true",
		"a.B/C write succeeded 200 dry-run",
	},
	{
		"rpc.system=connect_rpc rpc.service=a.B rpc.method=C rpc.connect_rpc.error_code=already_exists",
		"a.B/C write failed 409 ALREADY_EXISTS",
	},
	{
		"rpc.system.name=connectrpc rpc.method=a.B/C rpc.response.status_code=code_99",
		"a.B/C write uncertain 500 code_99",
	},
	{"rpc.system.name=jsonrpc rpc.method=wipe rpc.response.status_code=-32601", "wipe destructive failed 404 -32601"},
	{
		"http.request.method=POST url.path=/a.B/C http.response.status_code=200 grpc.status_code=7",
		"a.B/C write failed 403 PERMISSION_DENIED",
	},

	{
		"mcp.method.name=tools/call gen_ai.tool.name=delete_project http.request.method=POST",
		"delete_project destructive succeeded 200",
	},
	{"mcp.method.name=tools/call mcp.tool.name=pay error.type=tool_error", "pay write failed 200 tool_error"},
	{"mcp.method.name=tools/call gen_ai.tool.name=pay error.type=-32603", "pay write uncertain 500 -32603"},
	{"mcp.method.name=tools/call gen_ai.tool.name=pay error.type=TimeoutError", "pay write uncertain 500 TimeoutError"},
	{
		`mcp.method.name=tools/call gen_ai.tool.name=pay gen_ai.tool.call.arguments={"dry_run":true}`,
		"pay write succeeded 200 dry-run",
	},
	{
		`mcp.method.name=tools/call gen_ai.tool.name=pay gen_ai.tool.call.arguments={"a":{"dry_run":true}}`,
		"pay write succeeded 200",
	},
	{"mcp.method.name=tools/call gen_ai.tool.name=retire effect=destructive", "retire destructive succeeded 200"},
	{"mcp.method.name=tools/call", "tools/call unknown succeeded 200"},
	{"mcp.method.name=resources/read mcp.resource.uri=file:///a", "resources/read read succeeded 200 file:///a"},
}

func serverSpanOf(attributes string) string {
	pairs := strings.FieldsFunc("gen_ai.agent.id=bot "+attributes, func(c rune) bool { return c == ' ' || c == '=' })
	return span("2", pairs...)
}

func TestSpansOfRPCAndMCP(t *testing.T) {
	for _, test := range rpcSpans {
		o := decode(t, otlpSpans(serverSpanOf(test.attributes)))
		r := o.only(t)
		got := fmt.Sprintln(r.Operation, r.Effect, r.Outcome, r.Status, r.ErrorCode,
			r.Target, map[bool]string{true: "dry-run"}[r.DryRun])
		if got = strings.Join(strings.Fields(got), " "); got != test.want || r.AgentID != "bot" {
			t.Errorf("%s gives %q of %q, want %q", test.attributes, got, r.AgentID, test.want)
		}
		o.wantWarnings(t)
	}
	decode(t, otlpSpans(serverSpanOf("mcp.method.name=notifications/initialized"))).wantStory(t, "1:skipped")
}

func TestSpansWithNoAgentAreToldWhatToAdd(t *testing.T) {
	for advice, pairs := range map[string][]string{
		"add gen_ai.agent.id":                 {"mcp.method.name", "tools/list"},
		"add rpc.request.metadata.x-agent-id": {"rpc.system.name", "grpc", "rpc.method", "a.B/C"},
	} {
		decode(t, otlpSpans(strings.Repeat(span("2", pairs...)+",", 99)+span("2", pairs...))).wantWarnings(t, advice)
	}
}

func allRPCSpans() string {
	var spans []string
	for _, test := range rpcSpans {
		spans = append(spans, serverSpanOf(test.attributes))
	}
	return otlpSpans(strings.Join(spans, ","))
}

func FuzzRPCSpans(f *testing.F) {
	var seeds []string
	for _, test := range rpcSpans {
		seeds = append(seeds, tracesToProtobuf(f, otlpSpans(serverSpanOf(test.attributes))))
	}
	fuzzLogs(f, seeds...)
}

func BenchmarkRPCSpans(b *testing.B) {
	payload := []byte(strings.Repeat(tracesToProtobuf(b, allRPCSpans()), 100))
	decoder, sink := newDecoder(b, ""), &counter{}
	b.ReportAllocs()
	for b.Loop() {
		if err := decoder.DecodeOTLP(payload, false, format.Defaults{}, sink); err != nil || sink.others > 0 {
			b.Fatal(err, sink)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(sink.accepted), "ns/record")
}
