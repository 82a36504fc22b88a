package format

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/mcpspec"
)

// agentgateway reads the bodies of MCP requests, so its log names the tool whichever revision the client speaks.
func agentgateway() layout {
	return layout{
		name:  "agentgateway",
		marks: [][]string{{"http.path", "src.addr"}, {"http.path", "http.status"}},
		keys: keys{
			request.Method:     {"http.method"},
			request.Path:       {"http.path"},
			request.Status:     {"http.status"},
			request.GRPCStatus: {"grpc.status"},
			request.Duration:   {"duration"},
			request.TraceID:    {"trace.id"},
			request.SpanID:     {"span.id"},
			request.Principal:  {"jwt.sub"},
			request.Address:    {"src.addr"},
			request.MCPSession: {"mcp.session.id"},
			request.MCPMethod:  {"mcp.method.name", "mcp.method"},
			request.MCPName:    {"gen_ai.tool.name", "gen_ai.prompt.name", "mcp.resource.uri", "mcp.resource.name"},
		},
		adjust: adjustAgentgateway,
		extra:  []string{"protocol", "mcp.error.code", "mcp.tool.is_error"},
		advice: advice{
			where: "config.logging.fields.add",
			header: func(h request.Header) string {
				return fmt.Sprintf(`%s: '%s.headers["%s"]'`, flatKey(h, "req_", "res_"),
					byDirection(h, "request", "response"), strings.ToLower(h.Name))
			},
		},
	}
}

func adjustAgentgateway(e *entry, d *request.Draft) bool {
	f := &d.Fields
	f[request.Route] = "" // its "route" names a rule of its own
	f[request.Status] = cmp.Or(f[request.Status], "0")
	d.MCPEndpoint = e.first("protocol") == "mcp"
	failure := e.first("mcp.error.code")
	if failure == "" && e.first("mcp.tool.is_error") == "true" {
		failure = mcpspec.ToolError
	}
	if f[request.ErrorCode] = cmp.Or(f[request.ErrorCode], failure); failure != "" && f[request.Status] == "200" {
		code, _ := strconv.Atoi(failure)
		if status := mcpspec.Status(code); status != http.StatusOK {
			f[request.Status] = strconv.Itoa(status)
		} else {
			f[request.OutcomeField] = request.Failed.String()
		}
	}
	return true
}

// scanAgentgateway collects the values of its text format: a time, a level, "request", and name=value pairs.
func (e *entry) scanAgentgateway(line string) bool {
	if !startsWithISOTime(line) {
		return false
	}
	var head [3]string
	for i := range head {
		end := strings.IndexAny(line, " \t")
		if end < 0 {
			return false
		}
		head[i], line = line[:end], strings.TrimLeft(line[end:], " \t")
	}
	if head[2] != "request" {
		return false
	}
	e.put("time", head[0])
	for w := (words{rest: line}); w.rest != ""; {
		name, rest, _ := strings.Cut(w.rest, "=")
		var value string
		if w = (words{rest: rest}); w.startsWith('"') {
			if value = e.unescaped(w.quoted()); w.failed {
				return false
			}
		} else {
			value = w.word()
		}
		// A tool's name is not quoted, so it could pose as a field. The gateway's own come first.
		if name = name[strings.LastIndexByte(name, ' ')+1:]; !e.has(name) {
			e.put(name, value)
		}
	}
	return e.has("http.path") && e.has("duration")
}
