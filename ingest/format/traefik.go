package format

import (
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// traefik is Traefik's JSON access log. RetryAttempts and OriginStatus tell of
// its own dealings with the backend, not of the agent's request.
func traefik() layout {
	return layout{
		name:  "Traefik",
		marks: [][]string{{"RequestMethod"}, {"DownstreamStatus"}},
		keys: keys{
			request.Time:     {"StartUTC", "StartLocal"},
			request.Method:   {"RequestMethod"},
			request.Path:     {"RequestPath"},
			request.Status:   {"DownstreamStatus"},
			request.Duration: {"Duration"},
			request.Address:  {"ClientHost"},
			request.TraceID:  {"TraceId"},
		},
		durationUnit: time.Nanosecond,
		advice: advice{
			where: "accessLog.fields.headers.names", time: "StartUTC",
			header: func(h request.Header) string { return h.Name + ": keep" },
		},
	}
}
