package format

import (
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// googleCloud is a Cloud Logging entry with an httpRequest, as load balancers and Cloud Run write.
func googleCloud() layout {
	return layout{
		name:  "Google Cloud",
		marks: [][]string{{"httpRequest.requestMethod", "httpRequest.requestUrl"}},
		keys: keys{
			request.Time:      {"timestamp"},
			request.Method:    {"httpRequest.requestMethod"},
			request.Path:      {"httpRequest.requestUrl"},
			request.Status:    {"httpRequest.status"},
			request.Duration:  {"httpRequest.latency"},
			request.UserAgent: {"httpRequest.userAgent"},
			request.Address:   {"httpRequest.remoteIp"},
			request.RequestID: {"insertId"},
			request.TraceID:   {"trace"},
		},
		ownService: "resource.labels.service_name",
		adjust: func(e *entry, d *request.Draft) bool {
			f := &d.Fields
			f[request.TraceID] = f[request.TraceID][strings.LastIndexByte(f[request.TraceID], '/')+1:]
			// A status of 0 is left out. Outside a log of requests, it is a message written during one.
			if f[request.Status] == "" && strings.HasSuffix(e.first("logName"), "requests") {
				f[request.Status] = "0"
			}
			return f[request.Status] != ""
		},
		extra:  []string{"logName"},
		advice: defaultLog("middleware"),
	}
}
