package format

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/mcpspec"
)

const (
	mcpSpanMethod = "mcp.method.name"
	toolArguments = "gen_ai.tool.call.arguments"
	errorType     = "error.type"
)

// spanLayout picks the conventions of a server span. The innermost protocol says most.
func (e *entry) spanLayout() *layout {
	switch {
	case e.has(mcpSpanMethod):
		return e.mcpSpans
	case e.has("rpc.method") && e.first("rpc.system.name", "rpc.system") != "":
		return e.rpcSpans
	}
	return e.spanKeys
}

// rpcSpans is OpenTelemetry's RPC attributes, as gRPC and Connect have them: the new names, then the old.
func rpcSpans() layout {
	return layout{
		name: "OpenTelemetry RPC",
		keys: keys{
			request.UserAgent: {"user_agent.original"}, request.Principal: spanPrincipal, request.Address: spanAddress,
		},
		requestHeaders: "rpc.request.metadata", responseHeaders: "rpc.response.metadata",
		moreHeaders: [][2]string{
			{"rpc.grpc.request.metadata", "rpc.grpc.response.metadata"},
			{"rpc.connect_rpc.request.metadata", "rpc.connect_rpc.response.metadata"},
		},
		adjust: adjustRPCSpan,
		extra: append([]string{
			"rpc.system.name", "rpc.system", "rpc.service", "rpc.method", "rpc.method_original", errorType, spanAgent,
		}, rpcStatusKeys...),
		advice: captureAdvice("rpc.request.metadata.", "rpc.response.metadata."),
	}
}

var rpcStatusKeys = []string{
	"rpc.response.status_code", "rpc.status_code", "rpc.grpc.status_code",
	"rpc.connect_rpc.error_code", "rpc.jsonrpc.error_code",
}

func adjustRPCSpan(e *entry, d *request.Draft) bool {
	method := e.first("rpc.method_original", "rpc.method")
	if service := e.first("rpc.service"); service != "" && !strings.Contains(method, "/") {
		method = e.keep(append(append(append(*e.numbers, service...), '/'), method...))
	}
	if strings.HasPrefix(method, "grpc.health.") || strings.HasPrefix(method, "grpc.reflection.") {
		d.Fields[request.EffectField] = cmp.Or(d.Fields[request.EffectField], request.Read.String())
	}
	d.Fields[request.Operation], d.DefaultAgentID = cmp.Or(d.Fields[request.Operation], method), e.first(spanAgent)

	status, system := e.first(rpcStatusKeys...), e.first("rpc.system.name", "rpc.system")
	switch speaksGRPC := system == "grpc" || strings.HasPrefix(system, "connect"); {
	case speaksGRPC && request.IsGRPCCode(status):
		d.Fields[request.GRPCStatus], d.Fields[request.Status] = status, "200"
	case speaksGRPC, system == "jsonrpc":
		settleSpan(d, cmp.Or(status, e.first(errorType)))
	default:
		settleSpan(d, e.first(errorType))
	}
	return method != ""
}

// mcpSpans is OpenTelemetry's MCP attributes, and the names of their first draft.
func mcpSpans() layout {
	return layout{
		name: "OpenTelemetry MCP",
		keys: keys{
			request.MCPMethod: {mcpSpanMethod},
			request.MCPName:   {"gen_ai.tool.name", "mcp.tool.name", "gen_ai.prompt.name", "mcp.resource.uri"},
			request.BodyHash:  {toolArguments},
			request.UserAgent: {"user_agent.original"}, request.Principal: spanPrincipal, request.Address: spanAddress,
		},
		adjust: adjustMCPSpan,
		extra:  []string{errorType, spanAgent},
		advice: advice{
			where: "the attributes of the MCP server's spans",
			header: func(h request.Header) string {
				if h.Field == request.AgentID {
					return spanAgent
				}
				return h.Field.String()
			},
		},
	}
}

func adjustMCPSpan(e *entry, d *request.Draft) bool {
	method := d.Fields[request.MCPMethod]
	if method == mcpspec.CallTool && d.Fields[request.MCPName] == "" && d.Fields[request.Operation] == "" {
		d.Fields[request.Operation], d.Fields[request.EffectField] = method, request.Unknown.String()
	}
	d.DefaultAgentID = e.first(spanAgent)
	if arguments := e.first(toolArguments); d.Fields[request.DryRun] == "" && asksForDryRun(arguments) {
		d.Fields[request.DryRun] = "true"
	}
	settleSpan(d, cmp.Or(e.first(errorType), e.first(rpcStatusKeys...)))
	return method != "" && !mcpspec.IsUpkeep(method)
}

// asksForDryRun reads a tool's arguments, in JSON.
func asksForDryRun(arguments string) bool {
	for _, name := range mcpspec.DryRunArguments {
		if strings.Contains(arguments, name) && fastjson.GetBool([]byte(arguments), name) {
			return true
		}
	}
	return false
}

// settleSpan settles a call by its error: none, a JSON-RPC code, a tool's own report, or the name of an exception.
func settleSpan(d *request.Draft, failure string) {
	status, outcome := http.StatusOK, request.Failed
	switch code, err := strconv.Atoi(failure); {
	case failure == "":
		outcome = request.Succeeded
	case err == nil:
		status = mcpspec.Status(code)
	case failure != mcpspec.ToolError:
		status = http.StatusInternalServerError
	}
	if status == http.StatusInternalServerError {
		outcome = request.Uncertain
	}
	d.Fields[request.Status] = strconv.Itoa(status)
	d.Fields[request.OutcomeField] = cmp.Or(d.Fields[request.OutcomeField], outcome.String())
	d.Fields[request.ErrorCode] = cmp.Or(d.Fields[request.ErrorCode], failure)
}
