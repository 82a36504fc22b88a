package format_test

import (
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

// post returns a native write. Its keys come last, so they replace the usual ones.
func post(keys string) string {
	return `{"agent_id":"a","method":"POST","path":"/","status":200,` + keys + `}`
}

func TestEveryNativeField(t *testing.T) {
	o := decode(t,
		`{"agent_id":" Bot/1 ","method":"post","path":"/a/1","status":"429","time":1772442904,"service":"api","request_id":17,
		"trace_id":"tr","span_id":"sp","user_agent":"ua","principal":"acme","route":"/a/:n","duration_ms":"1.5","dry_run":"TRUE","query":"?q=1",
		"token_issued":123456,"confirmation_token":"c","idempotency_key":"k","replayed":true,"retry_count":2.0,"body_hash":"b",
		"error_code":"slow_down","error_category":"whatever","retry_after":0.5,"ratelimit_remaining":0,"ratelimit_reset":"6m0s",
		"operation":"plan","effect":"Write","outcome":"uncertain","target":"project 1","body_bytes":0,"safe_to_repeat":true}`)
	wantEqual(t, o.only(t), request.Record{
		AgentID: "Bot/1", Method: "POST", Path: "/a/1", Query: "q=1", Status: 429, Time: time.Unix(1772442904, 0).UTC(),
		Service: "api", RequestID: "17",
		TraceID: "tr", SpanID: "sp", UserAgent: "ua", Principal: "acme", Route: "/a/:n", DurationMS: 1.5, Write: true,
		DryRun:      true,
		TokenIssued: "123456", ConfirmationToken: "c", IdempotencyKey: "k", Replayed: true, RetryCount: 2,
		BodyHash:  "b",
		ErrorCode: "slow_down", ErrorCategory: "whatever", RetryAfter: 500 * time.Millisecond, RateLimitRemaining: "0",
		RateLimitReset: "6m0s", Identified: true,
		Operation: "plan", Effect: request.Write, Outcome: request.Uncertain, Target: "project 1", HasBodyBytes: true,
		SafeToRepeat: true, KnownUnchanged: true,
	})
	o.wantWarnings(t)
}

func TestTheAgentComesFromTheRecordThenItsHeadersThenTheSender(t *testing.T) {
	const rest, headers = `"method":"GET","path":"/","status":200`, `,"request_headers":{"x-agent-id":"header"}`
	log := `{"agent_id":"stated",` + rest + headers + "}\n{" + rest + headers + "}\n{" + rest + "}\n"
	decodeWith(t, "", format.Defaults{AgentID: "sender"}, log).wantStory(t, "1:stated 2:header 3:sender")
	decode(t, log).wantStory(t, "1:stated 2:header 3:rejected")
}

func TestAMisspeltFieldIsNamedOnce(t *testing.T) {
	line := post(`"dryRun":true,"colour":{"of":"sky"},"host":"added by Vector"`) + "\n"
	decode(t, line+line).wantWarnings(t, `"dryRun" was ignored; did you mean "dry_run"?`, `"colour"`)
}

func TestHeadersThatAreNoObjectAreNoticed(t *testing.T) {
	decode(t, post(`"request_headers":[["X-Dry-Run","1"]],"response_headers":[]`)).
		wantWarnings(t, "request_headers is not an object")
}

func TestARejectionNamesFieldAndCauseButNoValue(t *testing.T) {
	for _, c := range []struct{ line, field, cause string }{
		{post(`"agent_id":null`), "agent_id", "is missing"},
		{post(`"agent_id":["SECRET"]`), "agent_id", "neither text nor a number"},
		{post(`"agent_id":"SECRET\u001b[2J"`), "agent_id", "unprintable character U+001B"},
		{post(`"agent_id":"SECRET\u202e"`), "agent_id", "unprintable"},
		{post(`"agent_id":"SECRET` + "\xe9" + `"`), "agent_id", "not valid UTF-8"},
		{post(`"agent_id":"` + strings.Repeat("é", 129) + `"`), "agent_id", "258 bytes long; the limit is 256"},
		{post(`"service":"SECRET\n2"`), "service", "unprintable"},
		{post(`"method":"GET /?SECRET"`), "method", "not an HTTP method"},
		{`{"agent_id":"a","path":"/","status":200,"message":"SECRET"}`, "method", "is missing"},
		{strings.Replace(oneRequest["kong"], `"method":"DELETE",`, "", 1), "method", "is missing"},
		{post(`"path":""`), "path", "is missing"},
		{post(`"status":"-"`), "status", "is missing"},
		{post(`"status":"SECRET"`), "status", "not a whole number"},
		{post(`"status":200.5`), "status", "not a whole number"},
		{post(`"status":600`), "status", "600 is not an HTTP status"},
		{post(`"time":"SECRET"`), "time", "RFC 3339"},
		{post(`"dry_run":"SECRET"`), "dry_run", "neither true nor false"},
		{post(`"retry_count":-1`), "retry_count", "whole number"},
		{post(`"token_issued":true`), "token_issued", "neither text nor a number"},
		{`{"name":"SECRET"}`, "", "no known format"},
		{`{"u":"SECRET","status":400,"upstream_response_time":-,"a":1}`, "upstream_response_time", "unquoted dash"},
		{`{"u":"SECRET","gzip_ratio":,"a":1}`, "gzip_ratio", "has no value"},
		{`{"u":"SECRET","upstream_status":502, 200,"a":1}`, "upstream_status", "unquoted list"},
		{`{"token":SECRET,"a":1}`, "token", "not quoted"},
		{`{"userAgent":"bot "SECRET" 1.0","a":1}`, "userAgent", "not escaped"},
		{`{"userAgent":"bot "SECRET}, 1.0","a":1}`, "userAgent", "not escaped"},
		{`{"token":"SECRET",}`, "token", "followed by a comma"},
		{`{'token':'SECRET'}`, "", "double quotes"},
		{`{"uri":"/a?token=SECRET`, "", "cut off"},
		{`RET","status":200}`, "", "start is cut off"},
		{
			`192.0.2.7 - - [02/Mar/2026:09:15:04 +0000] "GET /?t=SECRET HTTP/1.1" 200 5 "-" "cu`,
			"", "plain-text access log",
		},
		{`[2026-03-02T09:15:04.120Z] "DELETE /a?t=SECRET HTTP/2" 200 - 0 5`, "", "plain-text access log"},
		{docker(`200 "GET /?t=SECRET HTTP/1.1" 192.0.2.7`), "", "plain-text access log"},
		{"\x92\xd7\x00\x69SECRET\x01", "", "binary data"},
		{`SECRET`, "", "not a JSON object"},
		{post(`"x":` + strings.Repeat("[", 32) + strings.Repeat("]", 32)), "", "limit of 32 levels"},
		{post(`"x":` + strings.Repeat("[", 9999) + strings.Repeat("]", 9999)), "", "limit of 32 levels"},
		{post(`"x":"` + strings.Repeat("SECRET", 50_000) + `"`), "", "limit of 256 KiB"},
	} {
		o := decode(t, c.line+"\n")
		if len(o.problems) != 1 || len(o.story) != 1 {
			t.Errorf("%.120s\ngives %v %v", c.line, o.story, o.problems)
		} else if p := o.problems[0]; p.Field != c.field || !strings.Contains(p.Message, c.cause) ||
			strings.Contains(p.Message, "SECRET") {
			t.Errorf("%.120s\ngives %+v, want field %q and %q", c.line, p, c.field, c.cause)
		}
	}
}

func TestARecordAtTheLimitsIsAccepted(t *testing.T) {
	decode(t, post(`"x":`+strings.Repeat("[", 31)+strings.Repeat("]", 31))).only(t)
	largest := post(`"x":"` + strings.Repeat("x", format.MaxRecordBytes-len(post(`"x":""`))) + `"`)
	decode(t, largest+"\r\n["+largest+"]\n"+strings.Replace(largest, "x", "xx", 1)).wantStory(t, "1:a 2:a 3:rejected")
}
