// Package mcpspec says what the Model Context Protocol's methods and error codes
// mean for a request, so that logs, spans, the middleware and the proxy agree.
package mcpspec

import (
	"net/http"
	"strings"
)

// CallTool is the one method whose operation is the name of its tool.
const CallTool = "tools/call"

// ToolError is the error code of a result with isError, as OpenTelemetry spells it.
const ToolError = "tool_error"

// DryRunArguments are the usual names of the argument that asks a tool for a preview. MCP itself has none.
var DryRunArguments = []string{"dry_run", "dryRun", "validate_only", "validateOnly"}

// IsUpkeep reports whether a method only opens or maintains a connection, and so asks nothing of the API.
func IsUpkeep(method string) bool {
	switch method {
	case "initialize", "server/discover", "ping", "logging/setLevel",
		"subscriptions/listen", "resources/subscribe", "resources/unsubscribe":
		return true
	}
	return strings.HasPrefix(method, "notifications/")
}

// Reads reports whether a method is known to change nothing.
func Reads(method string) bool {
	switch method {
	case "tools/list", "prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read",
		"completion/complete", "tasks/get", "tasks/list", "tasks/result":
		return true
	}
	return IsUpkeep(method)
}

// Status returns the HTTP equivalent of a JSON-RPC error code. A server's own code says only that the call failed.
func Status(code int) int {
	switch code {
	case -32601, -32002: // no such method; no such resource
		return http.StatusNotFound
	case -32603: // an internal error, before or after the call was applied
		return http.StatusInternalServerError
	case -32700, -32600, -32602, -32020, -32021, -32022:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
