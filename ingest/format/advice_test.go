package format_test

import (
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
)

func TestALogIsToldWhatItLacks(t *testing.T) {
	without := func(name string, keys ...string) string {
		line := oneRequest[name]
		for _, key := range keys {
			line = strings.Replace(line, `"`+key+`"`, `"other"`, 1)
		}
		return line + "\n"
	}
	for name, test := range map[string]struct {
		log      string
		warnings []string
	}{
		"the agent": {
			without("nginx", "http_x_agent_id"), []string{
				`every request was skipped; add "http_x_agent_id":"$http_x_agent_id" to its log_format`,
			},
		},
		"step 1": {
			without("nginx", "sent_http_x_confirmation_token"), []string{
				`token misuse cannot be checked; add "sent_http_x_confirmation_token":`,
			},
		},
		"the query": {
			without("nginx", "request_uri"), []string{`add "request_uri":"$request_uri"`},
		},
		"the time": {without("nginx", "msec", "time_iso8601"), []string{`add "msec":"$msec"`}},
		"an id": {
			without("haproxy", "unique_id"), []string{`counts twice; add "unique_id":"%ID"`},
		},
		"in Envoy": {
			without("envoy", "req_idempotency_key"), []string{`add req_idempotency_key: "%REQ(IDEMPOTENCY-KEY)%"`},
		},
		"in Logpush": {
			without("cloudflare", "ResponseHeaders"), []string{"add x-confirmation-token in ResponseHeaders"},
		},
		"in Traefik, over many requests": {
			strings.Repeat(without("traefik", "request_X-Agent-Id"), 100), []string{"add X-Agent-ID: keep"},
		},
		"a redacted token": {
			strings.Replace(oneRequest["traefik"], `"t1"`, `"REDACTED"`, 1), []string{"confirmation_token is redacted"},
		},

		"nothing, for one person in Traefik": {without("traefik", "request_X-Agent-Id"), nil},
		"nothing, for a batch with no token": {
			without("traefik", "request_X-Confirmation-Token", "downstream_X-Confirmation-Token"), nil,
		},
		"nothing, where all headers are kept": {
			strings.Repeat(without("caddy", "X-Confirmation-Token", "X-Confirmation-Token"), 200), nil,
		},
		"nothing, for empty keys": {
			strings.NewReplacer(`"t1"`, `""`, `"t2"`, `"-"`).Replace(oneRequest["nginx"]), nil,
		},
		"nothing, for Cloudflare's test": {`{"content":"tests"}`, nil},
	} {
		t.Run(name, func(t *testing.T) { decode(t, test.log).wantWarnings(t, test.warnings...) })
	}
}

func TestAdviceUsesTheServicesOwnHeaderNames(t *testing.T) {
	const config = "services: {api: {headers: {token_issued: X-Challenge, idempotency_key: []}, parameters: " +
		"{confirmation_token: code}}}"
	line := `{"msec":"1772442904.120","request_id":"r","request":"POST /a?code=1 HTTP/1.1","status":200,"http_x_agent_id":"a","sent_http_x_confirmation_token":""}`
	decodeWith(t, config, format.Defaults{Service: "api"}, line).
		wantWarnings(t, `add "sent_http_x_challenge":"$sent_http_x_challenge"`)
}
