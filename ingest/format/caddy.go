package format

import (
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// caddy is Caddy's default JSON log, which holds every header.
func caddy() layout {
	return layout{
		name:  "Caddy",
		marks: [][]string{{"request.method", "request.uri"}, {"request.headers", "resp_headers"}},
		keys: keys{
			request.Time:      {"ts"},
			request.Method:    {"request.method"},
			request.Path:      {"request.uri"},
			request.Duration:  {"duration"},
			request.RequestID: {"uuid"},
			request.TraceID:   {"traceID"},
			request.Principal: {"user_id"},
			request.Address:   {"request.client_ip", "request.remote_ip"},
			// Go's name for a trailer that was not announced.
			request.GRPCStatus: {"resp_headers.Trailer:Grpc-Status"},
		},
		durationUnit:   time.Second,
		requestHeaders: "request.headers", responseHeaders: "resp_headers", verbatimHeaders: true, allHeaders: true,
		// The error log and the proxy's debug log repeat a request, status and all.
		adjust: func(e *entry, _ *request.Draft) bool {
			logger := e.first("logger")
			return logger == "" && !e.has("err_id") || strings.HasPrefix(logger, "http.log.access")
		},
		extra:  []string{"logger", "err_id"},
		advice: advice{where: "its log, from which a filter deletes them", headerObjects: true},
	}
}
