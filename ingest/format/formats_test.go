package format_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

// oneRequest holds the same request as each format writes it.
var oneRequest = map[string]string{
	"native": `{"time":"2026-03-02T09:15:04.12Z","agent_id":"정리-bot","method":"DELETE","path":"/projects/7?dry_run=true","status":202,` +
		`"duration_ms":14,"request_id":"r1","idempotency_key":"k1","token_issued":"t2","confirmation_token":"t1"}`,
	"nginx": `{"time_iso8601":"2026-03-02T18:15:04+09:00","msec":"1772442904.120","request_id":"r1","request_method":"DELETE",` +
		`"request_uri":"/projects/7?dry_run=true","uri":"/projects/7","status":"202","upstream_status":"502, 202","request_time":"0.014",` +
		`"remote_user":"sk_live_1","http_authorization":"Bearer x","http_x_agent_id":"\xEC\xA0\x95\xEB\xA6\xAC-bot","http_idempotency_key":"\x22k1\x22",` +
		`"http_x_confirmation_token":"t1","sent_http_x_confirmation_token":"t2","sent_http_retry_after":"-"}`,
	"caddy": `{"level":"info","ts":1772442904.1199999,"logger":"http.log.access.log0","msg":"handled request","uuid":"r1",` +
		`"request":{"method":"DELETE","uri":"/projects/7?dry_run=true","headers":{"X-Agent-Id":["정리-bot"],"Authorization":[],` +
		`"Idempotency-Key":["k1"],"X-Confirmation-Token":["t1"]}},"user_id":"","duration":0.014,"status":202,"resp_headers":{"X-Confirmation-Token":["t2"]}}`,
	"haproxy": `{"time":"02/Mar/2026:15:00:04.120","ts":1772442890.5,"unique_id":"r1","method":"DELETE","uri":"\/projects\/7?dry_run=true",` +
		`"status":202,"Ta":"+14","retries":"1","termination_state":"----","req_x_agent_id":"\uc815\ub9ac-bot","req_idempotency_key":"k1",` +
		`"req_x_confirmation_token":"t1","res_x_confirmation_token":"t2"}`,
	"envoy": `{"start_time":"2026-03-02T09:15:04.120Z","method":"DELETE","path":"/projects/7?dry_run=true","response_code":202.0,"duration":14.0,` +
		`"response_flags":"-","route_name":null,"request_id":"r1","x-agent-id":"정리-bot","req_idempotency_key":"k1","req_x_envoy_attempt_count":"2",` +
		`"req_x_confirmation_token":"t1","res_x_confirmation_token":"t2"}`,
	"traefik": `{"StartUTC":"2026-03-02T09:15:04.12Z","RequestMethod":"DELETE","RequestPath":"/projects/7?dry_run=true","DownstreamStatus":202,` +
		`"OriginStatus":0,"Duration":14000000,"RetryAttempts":2,"request_id":"r1","request_X-Agent-Id":"정리-bot","request_Idempotency-Key":"k1",` +
		`"request_X-Confirmation-Token":"t1","downstream_X-Confirmation-Token":"t2","level":"info","msg":"","time":"2026-03-02T09:15:05Z"}`,
	"kong": `{"started_at":1772442904120,"request":{"id":"r1","method":"DELETE","uri":"/projects/7?dry_run=true","querystring":{"dry_run":"true"},` +
		`"headers":{"x-agent-id":"정리-bot","authorization":"REDACTED","idempotency-key":"k1","x-confirmation-token":["t1","t9"]}},` +
		`"response":{"status":202,"headers":{"x-confirmation-token":"t2"}},"route":{"id":"x"},"tries":[{},{}],"latencies":{"proxy":-1,"request":14}}`,
	"cloudflare": `{"RayID":"r1","EdgeStartTimestamp":1772442904120000000,"EdgeEndTimestamp":1772442904134000000,"ClientRequestMethod":"DELETE",` +
		`"ClientRequestURI":"/projects/7?dry_run=true","EdgeResponseStatus":202,"WorkerSubrequest":false,` +
		`"RequestHeaders":{"x-agent-id":"정리-bot","idempotency-key":"k1","x-confirmation-token":"t1"},"ResponseHeaders":{"x-confirmation-token":"t2"}}`,
	"attributes": `{"time":1772442904120000,"request_id":"r1","duration_ms":14,"http.request.method":"DELETE","url":{"path":"/projects/7","query":"dry_run=true"},` +
		`"http.response.status_code":202,"http.request.header.x-agent-id":["정리-bot"],"http.request.header.idempotency_key":["k1"],` +
		`"http.request.header.x-confirmation-token":["t1"],"http.response.header.x-confirmation-token":["t2"]}`,
	"gateway": `{"ts":"1772442904.12","request_id":"r1","method":"delete","url":"https://me:pw@api.example/projects/7?dry_run=true","status_code":"202",` +
		`"duration_ms":14,"X_Agent_ID":"정리-bot","Idempotency-Key":"k1","request_x_confirmation_token":"t1","Response-X-Confirmation-Token":"t2"}`,
}

var theRequest = request.Record{
	Time: time.Date(2026, 3, 2, 9, 15, 4, 120e6, time.UTC), Service: "default", AgentID: "정리-bot",
	Method: "DELETE", Path: "/projects/7", Query: "dry_run=true", Route: "/projects/{id}", Status: 202, DurationMS: 14,
	RequestID: "r1",
	Write:     true, Destructive: true, DryRun: true, IdempotencyKey: "k1", ConfirmationToken: "t1", TokenIssued: "t2",
	Identified: true,
	Effect:     request.Destructive, SafeToRepeat: true, KnownUnchanged: true,
}

func TestEveryFormatGivesTheSameRecord(t *testing.T) {
	for name, line := range oneRequest {
		t.Run(name, func(t *testing.T) {
			o := decode(t, line)
			wantEqual(t, o.only(t), theRequest)
			o.wantWarnings(t)
		})
	}
}

func TestFormatsMayShareALog(t *testing.T) {
	var log strings.Builder
	for _, line := range oneRequest {
		log.WriteString(line + "\n")
	}
	o := decode(t, log.String())
	wantEqual(t, len(o.records), len(oneRequest))
	for _, record := range o.records {
		wantEqual(t, record, theRequest)
	}
}

func TestOneDecoderServesManyLogsAtOnce(t *testing.T) {
	decoder := newDecoder(t, "")
	var logs sync.WaitGroup
	for name, line := range oneRequest {
		logs.Go(func() {
			for range 50 {
				o := &outcome{}
				err := decoder.Decode(strings.NewReader(docker(line)), format.Defaults{}, o)
				if err != nil || len(o.records) != 1 || o.records[0] != theRequest {
					t.Errorf("%s: %v %v", name, o.records, err)
				}
			}
		})
	}
	logs.Wait()
}

func TestWhatIsNoAgentsRequestIsSkipped(t *testing.T) {
	for name, line := range map[string]string{
		"a person":               `{"request_method":"GET","request_uri":"/","status":"200","http_x_agent_id":""}`,
		"a person with bad time": `{"time_local":"?","request":"GET / HTTP/1.1","status":"-","http_x_agent_id":"-"}`,
		"a TCP connection":       `{"start_time":"2026-03-02T09:15:04.120Z","method":null,"response_code":0,"response_flags":"-"}`,
		"a start-up message":     `{"level":"info","ts":1772442900.5,"logger":"http","msg":"listener ready"}`,
		"Cloudflare's test":      `{"content":"tests"}`,
		"Caddy's error log":      strings.Replace(oneRequest["caddy"], "http.log.access", "http.log.error", 1),
		"a Worker's subrequest": strings.Replace(oneRequest["cloudflare"], `"WorkerSubrequest":false`,
			`"WorkerSubrequest":true`, 1),
		"Caddy's admin API":      `{"level":"info","logger":"admin.api","msg":"received request","method":"POST","uri":"/load"}`,
		"a message in a request": `{"msg":"started","http.request.method":"POST","url.path":"/","http.request.header.x-agent-id":"a"}`,
		"ingress-nginx":          `{"remote_addr":"192.0.2.7","request_time":0.1,"method":"GET","path":"/","request_query":"-","status":200}`,
		"nginx's error log": `2026/03/02 09:15:04 [error] 7#7: *1 connect() failed, request: "GET /` +
			native("forged") + ` HTTP/1.1"`,
		"HAProxy's notice":    `[NOTICE]   (1) : New worker (8) forked`,
		"a message by syslog": `<133>Mar  2 09:15:04 gw1 haproxy[1]: Proxy api started.`,
		"a message in Docker": `{"log":"Configuration complete\n","stream":"stdout","time":"2026-03-02T09:15:04Z"}`,
	} {
		t.Run(name, func(t *testing.T) {
			decodeWith(t, "", format.Defaults{AgentID: "for native records"}, line).wantStory(t, "1:skipped")
		})
	}
}

func TestASkippedRequestKeepsItsServiceTimeAndWrite(t *testing.T) {
	o := decodeWith(t, "", format.Defaults{Service: "api"},
		`{"msec":"1772442904.120","request":"DELETE /a?b HTTP/1.1","status":"200"}`)
	wantEqual(t, o.skipped, []request.Record{{Service: "api", Time: theRequest.Time, Write: true, Destructive: true}})
}

func TestTheSenderOutranksAGatewayOnTheServiceButNotARecord(t *testing.T) {
	kong := strings.Replace(oneRequest["kong"], `"route"`, `"service":{"name":"billing"},"route"`, 1)
	stated := strings.Replace(native("a"), "{", `{"service":"billing",`, 1)
	wantEqual(t, decode(t, kong).only(t).Service, "billing")
	wantEqual(t, decodeWith(t, "", format.Defaults{Service: "named"}, kong).only(t).Service, "named")
	wantEqual(t, decodeWith(t, "", format.Defaults{Service: "named"}, stated).only(t).Service, "billing")
}

func TestTheQueryIsFoundWhereverNginxLogsIt(t *testing.T) {
	for keys, query := range map[string]string{
		`"uri":"/a","args":"b=1"`:                 "b=1",
		`"uri":"/a","path":"/a?b=1"`:              "b=1",
		`"uri":"/a?b=1","path":"/a"`:              "b=1",
		`"uri":"/a?b=1","request_uri":"/a%3Fb=1"`: "", // $uri is decoded
	} {
		wantEqual(t, decode(t, `{"request_method":"PUT","status":200,"http_x_agent_id":"a",`+keys+`}`).only(t).Query,
			query)
	}
}

func TestStatusesThatMeanNoResponse(t *testing.T) {
	for _, status := range []string{`0`, `"000"`, `-1`} {
		line := `{"request_method":"GET","request_uri":"/","http_x_agent_id":"a","status":` + status + `}`
		wantEqual(t, decode(t, line).only(t).Status, 0)
	}
}

func TestIdentity(t *testing.T) {
	const gateway, own = `"request":"GET / HTTP/1.1","status":200,"http_x_agent_id":"a"`, `"agent_id":"a","method":"GET","path":"/","status":200`
	for line, identified := range map[string]bool{
		`{` + gateway + `,"msec":1772442904.120}`:                       false,
		`{` + gateway + `,"msec":1772442904.120001}`:                    true,
		`{` + gateway + `,"msec":1772442904,"request_id":"r"}`:          true,
		`{` + gateway + `,"request_id":"r"}`:                            false,
		`2026-03-02T09:15:04.200000001Z stdout F {` + gateway + `}`:     false, // a runtime gives many lines one time
		`{` + own + `,"time":"2026-03-02T09:15:04.120001Z"}`:            false,
		`{` + own + `,"time":"2026-03-02T09:15:04Z","request_id":"r1"}`: true,
	} {
		if got := decode(t, line).only(t).Identified; got != identified {
			t.Errorf("identified is %t for %s", got, line)
		}
	}
}

func TestTimes(t *testing.T) {
	withTime := func(value string) string { return strings.Replace(native("a"), "{", `{"time":`+value+",", 1) }
	for _, value := range []string{
		`"2026-03-02T09:15:04.12Z"`, `"2026-03-02t09:15:04.12z"`, `"2026-03-02T18:15:04.120+09:00"`,
		`"2026-03-02T18:15:04,120+0900"`,
		`"2026-03-02 18:15:04.12+09"`, `"2026-03-02 18:15:04.12 +0900 KST"`, `"2026-03-02 09:15:04.12 UTC"`,
		`"[02/Mar/2026:18:15:04.120 +0900]"`,
		`1772442904.12`, `"1772442904.120"`, `1.77244290412e9`, `1772442904120`, `1772442904120.0`, `1772442904120000`,
		`"1772442904120000000"`,
	} {
		o := decodeWith(t, "time_zone: America/Lima", format.Defaults{}, withTime(value))
		if got := o.only(t).Time; got != theRequest.Time || len(o.warnings) > 0 {
			t.Errorf("%s is read as %v, with warnings %q", value, got, o.warnings)
		}
	}
	for _, value := range []string{
		`"2026-03-02T18:15:04.12"`, `"2026-03-02 18:15:04.120"`, `"02/Mar/2026:18:15:04.120"`,
		`"2026/03/02 18:15:04.120"`,
	} {
		o := decodeWith(t, "time_zone: Asia/Seoul", format.Defaults{}, withTime(value))
		wantEqual(t, o.only(t).Time, theRequest.Time)
		o.wantWarnings(t, "taken as Asia/Seoul")
		wantEqual(t, decode(t, withTime(value)).only(t).Time, theRequest.Time.Add(9*time.Hour))
	}
	for _, value := range []string{
		`"03/02/2026 09:15"`, `"2026-03-02"`, `"ıı-ııııııı"`, `0`, `-5`, `20260302091504`, `1e300`,
		`"0001-01-01T00:00:00Z"`, `"2026-02-30T00:00:00Z"`,
	} {
		if o := decode(t, withTime(value)); len(o.problems) != 1 || o.problems[0].Field != "time" {
			t.Errorf("%s gives %v %v", value, o.records, o.problems)
		}
	}
}

func TestAMappingReadsAnyLayout(t *testing.T) {
	const config = `
mappings:
  - name: ours
    fields:
      time: at
      method: call.verb
      path: call.target
      status: [answer.code, code]
      duration_ms: took
      agent_id: caller
    match: call.verb
    duration_unit: us
    request_headers: call.headers
    response_headers: answer.headers`
	line := `{"at":1772442904120,"caller":"정리-bot","took":14000,"request_id":"r1","code":202,"msg":"done",` +
		`"call":{"verb":"DELETE","target":"/projects/7?dry_run=true","headers":{"idempotency-key":"k1","X-Confirmation-Token":"t1"}},` +
		`"answer":{"headers":{"x_confirmation_token":["t2"]}}}`
	wantEqual(t, decodeWith(t, config, format.Defaults{}, line).only(t), theRequest)
	wantEqual(t, decodeWith(t, config, format.Defaults{}, docker(line)).only(t), theRequest)
	decode(t, line).wantWarnings(t, "add a mapping")
}

func TestMistakesInTheConfigurationAreNamed(t *testing.T) {
	for config, want := range map[string]string{
		"time_zone: Mars/Olympus":                               `time_zone: "Mars/Olympus"`,
		"services:\n  api:\n    headers:\n      agentid: X-Bot": `test.yml:4: services.api.headers: "agentid" is not a field`,
		"services: {api: {headers: {status: X-Status}}}": "services.api.headers.status: status " +
			"cannot come from a header",
		"services: {api: {headers: {agent_id: 'X Bot'}}}":                    `"X Bot" is not a header name`,
		"services: {api: {headers: {principal: Authorization}}}":             "Authorization holds a secret",
		"services: {api: {parameters: {agent_id: bot}}}":                     "services.api.parameters.agent_id",
		"services: {api: {routes: {read: POST search}}}":                     `services.api.routes.read: "POST search"`,
		"services: {api: {routes: {destructive: GET /purge}}}":               "a GET is always a read",
		"services: {api: {routes: {destructive: PSOT /purge}}}":              `"PSOT /purge": the method must be one of POST,`,
		"mappings: [{fields: {method: m}, duration_unit: h}]":                "mappings[0].duration_unit",
		"mappings: [{fields: {time: t}}]":                                    "mappings[0].match",
		"mappings: [{fields: {method: m, agent_id: req.headers.x_api_key}}]": "holds a secret",
	} {
		if _, err := parseConfig(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", config, err, want)
		}
	}
}
