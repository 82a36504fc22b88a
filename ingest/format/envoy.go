package format

import (
	"fmt"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// envoy is Istio's JSON layout, which Envoy Gateway and most Envoy users follow.
func envoy() layout {
	return layout{
		name:  "Envoy",
		marks: [][]string{{"response_code", "start_time"}, {"response_code", "duration"}, {"response_flags"}},
		keys: keys{
			request.Time:       {"start_time"},
			request.Path:       {"x-envoy-origin-path"},
			request.Status:     {"response_code"},
			request.GRPCStatus: {"grpc_status_number"},
			request.Duration:   {"duration"},
			request.RequestID:  {"x-request-id"},
			request.Address:    {"x_forwarded_for", "x-forwarded-for", "downstream_remote_address"},
			// Envoy AI Gateway reads these from the body.
			request.MCPMethod: {"mcp.method.name", "mcp_method"},
			request.MCPName:   {"mcp.tool.name", "mcp_tool_name"},
		},
		adjust: isEnvoyOutcome,
		extra:  []string{"access_log_type"},
		advice: advice{
			where: "its json_format", fixedKeys: true, mayOmitBlanks: true,
			time: `start_time: "%START_TIME%"`, requestID: `request_id: "%REQ(X-REQUEST-ID)%"`,
			grpcStatus: `grpc_status: "%GRPC_STATUS%"`,
			header: func(h request.Header) string {
				return fmt.Sprintf(`%s: "%%%s(%s)%%"`, flatKey(h, "req_", "res_"),
					byDirection(h, "REQ", "RESP"), strings.ToUpper(h.Name))
			},
		},
	}
}

// isEnvoyOutcome is false for a line that Envoy wrote at the start of a request, while it ran, or about
// one of its own tries. Where the log does not say, a line with no response and no reason for that is one.
func isEnvoyOutcome(e *entry, d *request.Draft) bool {
	if kind := e.first("access_log_type"); kind != "" {
		return kind == "DownstreamEnd" || kind == "NotSet"
	}
	unanswered := d.Fields[request.Status] == "0" && d.Fields[request.Duration] == ""
	return !unanswered || !e.has("duration") || !e.has("response_flags") || e.first("response_flags") != ""
}

// envoyText is Envoy's default, and Istio's, which has more fields after the flags and at the end.
func envoyText() layout { return layout{name: "Envoy", scan: scanEnvoy, advice: defaultLog("envoy")} }

func scanEnvoy(_ *entry, d *request.Draft, line string) bool {
	w := words{rest: line}
	stamp := w.bracketed()
	if !startsWithISOTime(stamp) {
		return false
	}
	requestLine, status := w.quotedBefore("0123456789"), w.number()
	w.word()
	// Bytes in and out and two durations are the first numbers to come before a quote.
	var last [4]string
	isNumbers := func() bool {
		return isDigits(last[0]) && isDigits(last[1]) && isNumeric(last[2]) && isNumeric(last[3])
	}
	for !w.failed && (!w.startsWith('"') || !isNumbers()) {
		last[0], last[1], last[2] = last[1], last[2], last[3]
		if w.startsWith('"') {
			last[3] = w.quoted()
		} else {
			last[3] = w.word()
		}
	}
	// Envoy escapes nothing, so a field ends only where the next begins.
	var quoted [4]string // X-Forwarded-For, User-Agent, X-Request-ID and the authority
	rest := strings.TrimPrefix(w.rest, `"`)
	for i := range quoted {
		var found bool
		quoted[i], rest, found = strings.Cut(rest, `" "`)
		w.need(found)
	}
	if w.failed {
		return false
	}
	f := &d.Fields
	f[request.Time], f[request.Path], f[request.Status] = stamp, requestLine, status
	f[request.Address], f[request.UserAgent] = request.Present(quoted[0]), request.Present(quoted[1])
	f[request.RequestID], f[request.Duration] = request.Present(quoted[2]), request.Present(last[2])
	if last[0] != "0" { // which it also is when Envoy answered before the body came
		f[request.BodyBytes] = last[0]
	}
	return true
}
