package format

import (
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// cloudflare is the http_requests dataset of Logpush.
func cloudflare() layout {
	return layout{
		name:  "Cloudflare",
		marks: [][]string{{"ClientRequestMethod"}, {"ClientRequestURI"}, {"EdgeResponseStatus"}},
		keys: keys{
			request.Time:      {"EdgeStartTimestamp", "EdgeEndTimestamp"},
			request.Method:    {"ClientRequestMethod"},
			request.Path:      {"ClientRequestURI", "ClientRequestPath"},
			request.Status:    {"EdgeResponseStatus"},
			request.Address:   {"ClientIP"},
			request.RequestID: {"RayID"},
			request.UserAgent: {"ClientRequestUserAgent"},
		},
		requestHeaders: "RequestHeaders", responseHeaders: "ResponseHeaders", verbatimHeaders: true,
		adjust: func(e *entry, d *request.Draft) bool {
			d.DurationMS = between(e.first("EdgeStartTimestamp"), e.first("EdgeEndTimestamp"))
			// A Worker's own request to the origin repeats the agent's headers.
			return e.first("WorkerSubrequest") != "true"
		},
		extra: []string{"WorkerSubrequest"},
		advice: advice{
			where: "the Logpush job and the zone's custom fields", headerObjects: true,
			time: "EdgeStartTimestamp", requestID: "RayID", barePath: "ClientRequestPath", fullPath: "ClientRequestURI",
			header: func(h request.Header) string {
				return strings.ToLower(h.Name) + " in " + byDirection(h, "RequestHeaders", "ResponseHeaders")
			},
		},
	}
}
