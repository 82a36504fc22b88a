package format

import "github.com/agentvitals/agentvitals/ingest/request"

// kong is what the http-log and file-log plugins write, which holds every header.
func kong() layout {
	return layout{
		name:  "Kong",
		marks: [][]string{{"request.method", "response.status"}, {"request.uri", "started_at"}},
		keys: keys{
			request.Time:      {"started_at"},
			request.Method:    {"request.method"},
			request.Path:      {"request.uri", "request.url"},
			request.Status:    {"response.status"},
			request.Duration:  {"latencies.request"},
			request.RequestID: {"request.id"},
			request.Address:   {"client_ip"},
			request.TraceID:   {"trace_id.w3c"},
			request.Principal: {"consumer.username", "consumer.custom_id", "consumer.id"},
		},
		requestHeaders: "request.headers", responseHeaders: "response.headers", verbatimHeaders: true, allHeaders: true,
		ownService: "service.name",
		advice:     advice{where: "its log, from which custom_fields_by_lua deletes them", headerObjects: true},
	}
}
