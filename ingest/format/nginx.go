package format

import (
	"fmt"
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
			request.Time:      {"msec", "time_iso8601", "time_local"},
			request.Method:    {"request_method"},
			request.Path:      {"request_uri", "request", "url", "uri"},
			request.Query:     {"args", "query_string", "request_query"},
			request.Duration:  {"request_time"},
			request.RequestID: {"req_id"}, // ingress-nginx
			request.BodyBytes: {"content_length"},
			request.TraceID:   {"otel_trace_id"},
		},
		durationUnit: time.Second,
		advice: advice{
			where: "its log_format", fixedKeys: true,
			time: `"msec":"$msec"`, requestID: `"request_id":"$request_id"`,
			barePath: "uri", fullPath: `"request_uri":"$request_uri"`,
			header: func(h request.Header) string {
				variable := flatKey(h, "http_", "sent_http_")
				return fmt.Sprintf(`"%s":"$%s"`, variable, variable)
			},
		},
	}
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
