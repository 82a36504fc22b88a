package format_test

import (
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

func TestARecordWithAnOperationAndAnOutcomeNeedsNoHTTP(t *testing.T) {
	for _, line := range []string{
		`{"agent_id":"a","operation":"delete_project","outcome":"failed"}`,
		`{"operation":"delete_project","outcome":"failed"}`,
		`{"agent_id":"a","operation":"delete_project","grpc_status":5,"request_headers":{}}`,
		docker(`{"agent_id":"a","operation":"delete_project","status":404}`),
	} {
		o := decodeWith(t, "", format.Defaults{AgentID: "a"}, line)
		if r := o.only(t); r.Operation != "delete_project" || !r.Destructive || r.Outcome != request.Failed ||
			r.Method+r.Path+r.Route != "" {
			t.Errorf("%s: %+v", line, r)
		}
		o.wantWarnings(t)
	}
}

func TestAWordThatDecidesACountMustBeReadable(t *testing.T) {
	for keys, says := range map[string]string{
		`"effect":"delete"`: "effect is not read, write", `"status":null,"outcome":"ok"`: "outcome is not succeeded",
		`"body_bytes":-1`:  "body_bytes is not",
		`"grpc_status":17`: "grpc_status is not", `"safe_to_repeat":"maybe"`: "safe_to_repeat is neither",
		`"status":null`: "or give an outcome",
	} {
		if o := decode(t, post(keys)); len(o.problems) != 1 || !strings.Contains(o.problems[0].Message, says) {
			t.Errorf("%s: %+v", keys, o.problems)
		}
	}
	o := decode(t,
		`{"msec":"1772442904.120","request":"GET /a HTTP/1.1","status":"200","http_x_agent_id":"a","outcome":"hit","target":"10.0.0.7:80"}`)
	if r := o.only(t); r.Outcome != request.Succeeded || r.Target != "" ||
		!strings.Contains(strings.Join(o.warnings, ""), "an outcome is not") {
		t.Errorf("a gateway's own words: %+v %q", r, o.warnings)
	}
}

func TestAFieldThatIsLoggedAndEmptyIsHeld(t *testing.T) {
	const nginx = `{"msec":"1772442904.120","request":"POST /a HTTP/1.1","status":"200","http_x_agent_id":"a"`
	for line, held := range map[string]bool{
		nginx + `}`: false, nginx + `,"http_idempotency_key":""}`: true, nginx + `,"http_idempotency_key":"-"}`: true,
		nginx + `,"http_idempotency_key":"REDACTED"}`: false,
		post(`"idempotency_key":null`):                true, post(`"request_headers":{"User-Agent":"u"}`): false,
		// Caddy logs them all
		`{"ts":1772442904.12,"request":{"method":"POST","uri":"/a","headers":{"X-Agent-Id":["a"]}},"status":200}`: true,
	} {
		o := decode(t, line)
		if o.only(t); o.logged[0]&request.LogsIdempotencyKey != 0 != held {
			t.Errorf("%s: logged is %b", line, o.logged[0])
		}
	}
}

func TestABareContentLengthIsTheRequestsOnlyInNginx(t *testing.T) {
	for line, isRequests := range map[string]bool{
		`{"msec":"1772442904.120","request":"POST /a HTTP/1.1","status":"200","http_x_agent_id":"a","content_length":"9"}`: true,
		`{"method":"POST","url":"/a","status":200,"x_agent_id":"a","req_content_length":9}`:                                true,
		`{"method":"POST","url":"/a","status":200,"x_agent_id":"a","content_length":9}`:                                    false,
	} {
		if r := decode(t, line).only(t); r.HasBodyBytes != isRequests || isRequests && r.BodyBytes != 9 {
			t.Errorf("%s: %+v", line, r)
		}
	}
}

func TestATimeIsReadAlikeWhateverCameBeforeIt(t *testing.T) {
	times := []string{
		"2026-03-02T09:15:04.5Z", "2026-03-02T09:15:04.25Z", "2026-03-02T09:15:04.25+09:00",
		"2026-03-02T09:15:04.1234567891+09:00",
		"2026-03-02T09:15:04.75", "2026-03-02T09:15:05.75", "2026-03-02T09:15:05.", "2026-03-02T09:15:05.1x",
		"2026-03-02T09:15:05.000",
	}
	var log string
	var alone []request.Record
	for _, text := range times {
		log += post(`"time":"`+text+`"`) + "\n"
		alone = append(alone, decode(t, post(`"time":"`+text+`"`)).records...)
	}
	wantEqual(t, len(alone), len(times)-2)
	wantEqual(t, decode(t, log).records, alone)
}
