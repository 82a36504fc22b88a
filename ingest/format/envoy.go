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
		},
		advice: advice{
			where: "its json_format", fixedKeys: true, mayOmitBlanks: true,
			time: `start_time: "%START_TIME%"`, requestID: `request_id: "%REQ(X-REQUEST-ID)%"`,
			header: func(h request.Header) string {
				return fmt.Sprintf(`%s: "%%%s(%s)%%"`, flatKey(h, "req_", "res_"),
					byDirection(h, "REQ", "RESP"), strings.ToUpper(h.Name))
			},
		},
	}
}
