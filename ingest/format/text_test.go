package format_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

var anyAgent = format.Defaults{FallBack: true}

const combinedStart = `192.0.2.7 - - [02/Mar/2026:18:15:04 +0900] "DELETE /projects/7?dry_run=true HTTP/1.1" 202 31`

// textLines holds one request as each program writes it by default.
var textLines = map[string]string{
	"common":   combinedStart,
	"combined": combinedStart + ` "-" "janitor/1.0 (\x22caf\xC3\xA9\x22)"`,
	"vhost": "api.example:443 " + combinedStart +
		` "https://a.example/\"" "janitor/1.0 (\"caf\xc3\xa9\")" "203.0.113.9"`,
	"ingress-nginx": combinedStart +
		` "-" "janitor/1.0" 412 0.014 [shop-api-80] [] 10.0.0.7:80, 10.0.0.8:80 0, 31 0.002, 0.012 502, 202 r1`,
	"traefik": combinedStart + ` "-" "-" 88 "api@file" "http://10.0.0.7:80" 14ms`,
	"haproxy": `::ffff:192.0.2.7:51234 [02/Mar/2026:09:15:04.120] agents~ api/api1 0/0/1/13/+14 202 31 - - ---- 1/1/0/0/0 0/0 ` +
		`{a b|#22} {} "DELETE https://api.example/projects/7?dry_run=true HTTP/2.0" 0/0/0/0/0 api.example/TLSv1.3/TLS_AES`,
	"envoy": `[2026-03-02T09:15:04.120Z] "DELETE /projects/7?dry_run=true HTTP/2" 202 - 9 31 14 12 "192.0.2.7" ` +
		`"janitor/1.0 ("café")" "r1" "api.example" "10.0.0.7:80"`,
	"istio": `[2026-03-02T09:15:04.120Z] "DELETE /projects/7?dry_run=true HTTP/1.1" 202 - via_upstream - "TLS error: 1 2 3 4" 0 31 14 - "-" ` +
		`"janitor/1.0" "r1" "api:80" "10.0.0.7:80" inbound|80|| 127.0.0.6:4 10.0.0.7:80 10.0.0.9:5 - default`,
	"alb": `h2 2026-03-02T09:15:04.120000Z app/shop/50dc 192.0.2.7:2817 10.0.0.7:80 0.001 0.012 0.001 202 202 34 366 ` +
		`"DELETE https://api.example:443/projects/7?dry_run=true HTTP/2.0" "janitor/1.0" ECDHE TLSv1.2 arn:aws:tg "Root=1-r1" "api.example" "-" 1`,
	"cloudfront": strings.ReplaceAll(
		`2026-03-02 09:15:04 ICN57 392 192.0.2.7 DELETE d1.cloudfront.net /projects/7 202 - `+
			`janitor/1.0%2520(%22caf%C3%A9%22) dry_run=true - Miss r1 api.example https 23 0.014 - TLSv1.3`, " ", "\t"),
	"agentgateway": "2026-03-02T09:15:04.120000Z\tinfo\trequest gateway=default/default route=default/route0 " +
		"src.addr=192.0.2.7:5 " +
		`http.method=DELETE http.path=/projects/7?dry_run=true http.status=202 tls.sni= error="a \"b\" c=d" duration=14ms`,
}

// summarise gives what differs between formats.
func summarise(r request.Record) string {
	return strings.Join(strings.Fields(fmt.Sprintln(r.Time.Format("15:04:05.999"), r.AgentID, r.DurationMS, r.RequestID,
		r.UserAgent)), " ")
}

func TestDefaultLogsAreReadBareOrInAnyWrapper(t *testing.T) {
	const quoting = `janitor/1.0 ("café")`
	for name, want := range map[string]string{
		"common":        "09:15:04 192.0.2.7 0",
		"combined":      "09:15:04 janitor 0 " + quoting,
		"vhost":         "09:15:04 janitor 0 " + quoting,
		"ingress-nginx": "09:15:04 janitor 14 r1 janitor/1.0",
		"traefik":       "09:15:04 192.0.2.7 14",
		"haproxy":       "09:15:04.12 ::ffff:192.0.2.7 14",
		"envoy":         "09:15:04.12 janitor 14 r1 " + quoting,
		"istio":         "09:15:04.12 janitor 14 r1 janitor/1.0",
		"alb":           "09:15:04.12 janitor 14 Root=1-r1 janitor/1.0",
		"cloudfront":    "09:15:04 janitor 14 r1 " + quoting,
		"agentgateway":  "09:15:04.12 192.0.2.7 14",
	} {
		t.Run(name, func(t *testing.T) {
			r := decodeWith(t, "", anyAgent, textLines[name]+"\r\n").only(t)
			wantEqual(t, summarise(r), want)
			wantEqual(t, fmt.Sprintln(r.Method, r.Path, r.Route, r.Status, r.DryRun),
				"DELETE /projects/7 /projects/{id} 202 true\n")
			decoder := newDecoder(t, "")
			for wrapper, wrap := range wrappers {
				o := &outcome{}
				err := decoder.Decode(strings.NewReader(strings.Join(wrap(textLines[name]), "\n")), anyAgent, o)
				// A shipper that drops line ends cannot show that a piece is not the whole line.
				if (err != nil || len(o.story) != 1 || len(o.records) != 1 || o.records[0] != r) &&
					wrapper != "docker in pieces" {
					t.Errorf("in %s: %v %+v %v", wrapper, err, o.records, o.problems)
				}
			}
			decode(t, textLines[name]).wantStory(t, "1:skipped")
		})
	}
}

func TestOddLinesOfDefaultLogs(t *testing.T) {
	const stamp = ` [02/Mar/2026:09:15:04 +0000] `
	haproxy := `192.0.2.7:5 [02/Mar/2026:09:15:04.120] agents api/<NOSRV> -1/-1/-1/-1/0 %s 0 - - CR-- 1/1/0/0/0 0/0 "%s`
	for line, want := range map[string]string{
		`192.0.2.7 - ann [x] - lee` + stamp + `"GET /a HTTP/1.1" 200 - "-" "bot"`: `bot GET /a 200 "bot"`,
		`192.0.2.7 - ""` + stamp + `"GET /a\\ HTTP/1.1" 200 5 "-" "bot\\"`:        `bot\ GET /a\ 200 "bot\\"`,
		`192.0.2.7, 10.0.0.1 - -` + stamp + `"GET /a" 200 5`:                      "192.0.2.7 GET /a 200",
		`::1 - -` + stamp +
			`"PUT /a" HTTP/1.1" 200 5 "-" "bot "1" x" 7 "r@f" - 3ms`: `bot PUT /a" 200 "bot \"1\" x"`,
		`192.0.2.7 - -` + stamp + `"\x16\x03\x01" 400 157 "-" "-"`:           "skipped",
		`192.0.2.7 - -` + stamp + `"-" 408 - "-" "-"`:                        "skipped",
		`192.0.2.7 - -` + stamp + `"" 400 0 "-" "-"`:                         "skipped",
		`192.0.2.7 - - [31/Feb/2026:09:15:04 +0000] "GET /a HTTP/1.1" 200 5`: "rejected: time is not RFC 3339",
		"api.example " + combinedStart +
			` "-" "bot" 7 "a@file -> b@file" "-" 3ms`: `bot DELETE /projects/7 202 "bot" dry run`,
		`192.0.2.7 - -` + stamp + `"PUT /a HTTP/1.1" - - "-" "-" 7 "-" "-" 0ms`:  "192.0.2.7 PUT /a 0",
		`192.0.2.7:5 [02/Mar/2026:09:15:04.120] agents/1: SSL handshake failure`: "skipped",
		`bad input: ` +
			combinedStart: "rejected: the line is cut off",
		fmt.Sprintf(haproxy, "400", `<BADREQ>"`):                   "skipped",
		fmt.Sprintf(haproxy, "-1", `POST /caf#C3#A9#22 HTTP/1.1"`): `192.0.2.7 POST /café" 0`,
		fmt.Sprintf(haproxy, "200", `GET /a?long`):                 "192.0.2.7 GET /a 200",
		fmt.Sprintf(haproxy, "200",
			`DELETE /a?long`): "rejected: path was cut short by the gateway",
		`[2026-03-02T09:15:04.120Z] "- - -" 0 - 9 31 14 - "-" "-" "-" "-" "10.0.0.7:543"`: "skipped",
		strings.Replace(textLines["alb"], "0.012 0.001 202 202", "-1 -1 460 -",
			1): `janitor DELETE /projects/7 499 "janitor/1.0" dry run`,
		`[Mon Mar 02 09:15:04.120 2026] [core:notice] [pid 1] AH00094: Command line`: "skipped",
	} {
		var got readings
		if err := newDecoder(t, "").Decode(strings.NewReader(line), anyAgent, &got); err != nil ||
			fmt.Sprint(got) != "["+want+"]" {
			t.Errorf("%s\ngot  %v %v\nwant [%s]", line, got, err, want)
		}
	}
}

func TestWholeTextLinesAreNotJoinedWhereAShipperDroppedTheirEnds(t *testing.T) {
	log := dockerPiece("ready") + "\n" + dockerPiece(textLines["combined"]) + "\n" +
		dockerPiece("<134>"+textLines["haproxy"])
	decodeWith(t, "", anyAgent, log).wantStory(t, "1:skipped 2:janitor 3:::ffff:192.0.2.7")
}

const ownCloudFrontColumns = "#Version: 1.0\n#Fields: timestamp(ms) sc-status cs-method cs-uri-stem " +
	"c-ip\n1772442904120\t204\tDELETE\t/a%2520b\t192.0.2.7\n"

func TestCloudFrontsColumnsAreThoseOfItsHeading(t *testing.T) {
	o := decodeWith(t, "", anyAgent, ownCloudFrontColumns)
	o.wantStory(t, "1:skipped 3:192.0.2.7")
	wantEqual(t, []any{o.records[0].Time, o.records[0].Path, o.logged[0] & request.LogsDryRun}, []any{
		theRequest.Time, "/a%20b", request.Logged(0),
	})
}

func TestADefaultLogIsToldWhatMoreWouldGain(t *testing.T) {
	line := textLines["combined"]
	decode(t, line).wantWarnings(t, "set identify_by for the service")
	decodeWith(t, "", anyAgent, line).wantWarnings(t, "logging X-Agent-ID would", "unsafe retries cannot be checked")
	const configured = `services: {"*": {identify_by: user-agent, headers: {confirmation_token: [], idempotency_key: []}}}`
	decodeWith(t, configured, anyAgent, line).wantWarnings(t)
	decodeWith(t, configured, format.Defaults{}, combinedStart+` "-" "Mozilla/5.0"`).wantWarnings(t)
}

func TestOnlyALogWithNoAgentAtAllHasNone(t *testing.T) {
	person := `{"request":"GET / HTTP/1.1","status":200,"http_x_agent_id":""}` + "\n"
	for log, want := range map[string]bool{
		"": false, strings.Repeat(person, 3000): false, strings.Repeat(person, 3000) + native("a"): true,
		textLines["combined"] + "\n" + native("a"):                        true,
		strings.Repeat(textLines["combined"]+"\n", 3000) + native("late"): false, // which is read all the same
	} {
		if got, err := newDecoder(t, "").HasAgents(strings.NewReader(log), format.Defaults{}); got != want ||
			err != nil {
			t.Errorf("%d bytes give %t, %v", len(log), got, err)
		}
	}
}

func TestCommonLogTimesAreReadAsGoReadsThem(t *testing.T) {
	decoder := newDecoder(t, "")
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.StringMatching(
			`[0-3]\d/(Jan|Feb|Apr|Dec|anF)/20[23]\d:[0-2]\d:[0-6]\d:[0-6]\d(\.\d{1,9})? [+-][01]\d[03]0`).
			Draw(r, "time")
		o := &outcome{}
		_ = decoder.Decode(strings.NewReader(post(`"time":"`+text+`"`)), format.Defaults{}, o)
		want, err := time.Parse("02/Jan/2006:15:04:05 -0700", text)
		if (err == nil) != (len(o.records) == 1) || err == nil && !o.records[0].Time.Equal(want) {
			r.Fatalf("got %v, want %v, %v", o.records, want, err)
		}
	})
}

const (
	ownFormat = `log_formats: |
  log_format api '$http_x_forwarded_for $time_local $request_method $scheme://$host$request_uri '  # who and what
                 '$status $upstream_status ${request_time}s "$http_x_agent_id" id=$request_id '
                 "key=\"$http_idempotency_key\" $http_x_confirmation_token>$sent_http_x_confirmation_token";`
	ownLine = `192.0.2.7, 10.0.0.1 02/Mar/2026:18:15:04 +0900 DELETE https://api.example/projects/7?dry_run=true ` +
		`202 502, 504 : 202 0.014s "\xEC\xA0\x95\xEB\xA6\xAC-bot" id=r1 key="\x22k1\x22" t1>t2`
)

func TestAPastedLogFormatReadsItsLines(t *testing.T) {
	want := theRequest
	want.Time = want.Time.Truncate(time.Second)
	for _, line := range []string{ownLine, docker(ownLine), "Mar  3 00:00:00 gw1 nginx: " + ownLine, cri(ownLine)} {
		o := decodeWith(t, ownFormat, format.Defaults{}, line)
		wantEqual(t, o.only(t), want)
		o.wantWarnings(t)
	}
	decodeWith(t, ownFormat, anyAgent, textLines["combined"]+"\n"+ownLine[:140]).wantStory(t, "1:janitor 2:rejected")

	const ownKeys = `log_formats: ["log_format j escape=json '{\"t\":$msec,\"r\":\"$request\",\"s\":$status,\"u\":$upstream_status,\"who\":\"$http_x_agent_id\"}';"]`
	r := decodeWith(t, ownKeys, format.Defaults{},
		`{"t":1772442904.120,"r":"PUT /a HTTP/1.1","s":200,"u":,"who":"a\",\u00e9"}`).only(t)
	wantEqual(t, []any{r.Time, r.AgentID, r.Method}, []any{theRequest.Time, `a",é`, "PUT"})
}

func TestALogFormatThatCannotWorkIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`$remote_addr "$request"`:           "log_formats[0]: it has no $status",
		`$status $uri`:                      "neither $request",
		`$status$request`:                   "nothing separates $status",
		`$http_user_agent $status $request`: "needs quotes",
	} {
		if _, err := parseConfig("log_formats: '" + text + "'"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
