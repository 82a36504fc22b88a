package format

import (
	"cmp"
	"strings"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// apiGateway is AWS API Gateway's access log, where its keys are the names of the $context variables.
func apiGateway() layout {
	return layout{
		name: "API Gateway",
		marks: [][]string{
			{"httpMethod", "status"}, {"routeKey", "status"}, {"requestTime", "requestId"}, {"requestTimeEpoch"},
		},
		keys: keys{
			request.Time:      {"requestTimeEpoch", "requestTime"},
			request.Method:    {"httpMethod"},
			request.Route:     {"resourcePath", "routeKey"},
			request.Duration:  {"responseLatency"},
			request.RequestID: {"requestId", "extendedRequestId"},
			request.TraceID:   {"xrayTraceId"},
			request.UserAgent: {"userAgent"},
			request.Principal: {"userArn", "principalId", "user", "caller"},
			request.Address:   {"ip", "sourceIp"},
		},
		adjust: adjustAPIGateway,
		advice: advice{
			instead: "docs/sources/aws.md shows how an authorizer can pass them on",
			hiddenDryRun: "API Gateway logs no query, so a write may have been a dry run, and raises no page; " +
				"log dry_run (docs/sources/aws.md), or set parameters: {dry_run: []} if the API has none",
		},
	}
}

func adjustAPIGateway(e *entry, d *request.Draft) bool {
	f := &d.Fields
	if method, route, ok := strings.Cut(f[request.Route], " "); ok { // a routeKey
		if f[request.Route] = route; method != "ANY" {
			f[request.Method] = cmp.Or(f[request.Method], method)
		}
	}
	if f[request.Path] == "" {
		if f[request.Path] = f[request.Route]; strings.ContainsAny(f[request.Path], "{$") {
			// Requests for different things must not look like attempts of one call.
			f[request.Target] = e.join(f[request.Path], " in request ", f[request.RequestID])
			e.remark = `the API Gateway log has only each route's template, so no retry can be seen; ` +
				`add "path":"$context.path" to its format`
		}
	}
	if f[request.Route] == "$default" || strings.HasSuffix(f[request.Route], "+}") { // which says less than the path
		f[request.Route] = ""
	}
	d.NoQuery = !e.has("query") && !e.has("dry_run") && !strings.Contains(f[request.Path], "?")
	return true
}
