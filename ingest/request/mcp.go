package request

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/agentvitals/agentvitals/internal/mcpspec"
)

// readMCP names the operation of an MCP message: its tool, or else its method.
func (b *Builder) readMCP(a *action) {
	fields := &b.Draft.Fields
	// Anyone can send the headers anywhere, and must not pass a REST call off as a ping that way.
	isClaim := b.derived&(1<<MCPMethod) != 0
	if isClaim && (a.method != http.MethodPost || !b.rules.mayServeMCP(a)) {
		return
	}
	a.endpoint = mcpEndpoint
	method, name := fields[MCPMethod], mcpHeaderText(fields[MCPName])
	if method == mcpspec.CallTool {
		a.operation = name
		return
	}
	a.operation, a.target = method, name
	if mcpspec.Reads(method) {
		a.stated = cmp.Or(a.stated, Read)
	}
}

// mayServeMCP reports whether a path is an MCP endpoint, or one of several such as /mcp/github, or
// whether the service's own configuration asks for the header.
func (r *rules) mayServeMCP(a *action) bool {
	parent, name := cutLastSegment(a.path)
	return a.endpoint == mcpEndpoint || r.servesMCP || strings.HasSuffix(parent, "/mcp") && EffectOfName(name) == 0
}

// mcpHeaderText undoes the encoding that MCP gives a header's value when it is not plain ASCII.
func mcpHeaderText(value string) string {
	if encoded, ok := strings.CutPrefix(value, "=?base64?"); ok {
		if text, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?=")); err == nil {
			return string(text)
		}
	}
	return value
}
