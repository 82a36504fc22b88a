package format

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// nginx is a log_format whose keys are the names of nginx's variables. It does
// not read $remote_user: that is a part of Authorization, and often an API key.
func nginx() layout {
	return layout{
		name: "nginx",
		marks: [][]string{
			{"request_method"}, {"request_uri"}, {"time_local"}, {"time_iso8601"}, {"msec"},
			{"request_time", "http_x_agent_id"}, {"request_time", "remote_addr"},
		},
		keys: keys{
			request.Time:       {"msec", "time_iso8601", "time_local"},
			request.Method:     {"request_method"},
			request.Path:       {"request_uri", "request", "url", "uri"},
			request.Query:      {"args", "query_string", "request_query"},
			request.Duration:   {"request_time"},
			request.RequestID:  {"req_id"}, // ingress-nginx
			request.BodyBytes:  {"content_length"},
			request.TraceID:    {"otel_trace_id"},
			request.Address:    {"remote_addr"},
			request.GRPCStatus: {"upstream_trailer_grpc_status", "sent_trailer_grpc_status"},
		},
		durationUnit: time.Second,
		adjust:       restoreMethod,
		advice: advice{
			where: "its log_format", fixedKeys: true,
			time: `"msec":"$msec"`, requestID: `"request_id":"$request_id"`,
			grpcStatus: `"upstream_trailer_grpc_status":"$upstream_trailer_grpc_status" and ` +
				`"sent_http_grpc_status":"$sent_http_grpc_status"`,
			barePath: "uri", fullPath: `"request_uri":"$request_uri"`,
			header: func(h request.Header) string {
				variable := flatKey(h, "http_", "sent_http_")
				return fmt.Sprintf(`"%s":"$%s"`, variable, variable)
			},
		},
	}
}

// restoreMethod takes the method from $request. After an internal redirect, such as that of
// error_page, $request_method says GET whatever the client sent.
func restoreMethod(e *entry, d *request.Draft) bool {
	if d.Fields[request.Method] != http.MethodGet {
		return true
	}
	if method, _, ok := strings.Cut(e.first("request"), " "); ok {
		d.Fields[request.Method] = method
	} else if size := d.Fields[request.BodyBytes]; size != "" && size != "0" && d.Fields[request.Status] >= "400" {
		e.remark = `a GET with a body failed, and may have been a write that error_page turned into a GET; ` +
			`add "request":"$request" to nginx's log_format`
	}
	return true
}

// genericGateway is a flat access log that shows no sign of who wrote it.
func genericGateway() layout {
	return layout{
		name:  "gateway",
		marks: [][]string{{"request", "status"}, {"method", "uri", "status"}, {"method", "url", "status"}},
		keys: keys{
			request.Time:     {"ts", "start_time"},
			request.Path:     {"request", "url", "uri"},
			request.Query:    {"args", "query_string"},
			request.Status:   {"status", "response_code", "status_code"},
			request.Address:  {"remote_addr", "client_ip", "ip"},
			request.Duration: {"request_time"},
		},
		durationUnit: time.Second,
		advice: advice{
			where: "its log format", fixedKeys: true,
			time: `a key "time"`, requestID: `a key "request_id"`,
			header: func(h request.Header) string { return fmt.Sprintf("a key %q", flatKey(h, "req_", "res_")) },
		},
	}
}

func flatKey(h request.Header, requestPrefix, responsePrefix string) string {
	return byDirection(h, requestPrefix, responsePrefix) + strings.ReplaceAll(strings.ToLower(h.Name), "-", "_")
}
