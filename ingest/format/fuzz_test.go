package format_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

func FuzzNative(f *testing.F) {
	fuzzLogs(f, oneRequest["native"],
		post(
			`"request_headers":{"Amz-Sdk-Request":"attempt=2"},"response_headers":{"Retry-After":"1.5","RateLimit":"a;r=1;t=2"}`))
}
func FuzzNginx(f *testing.F)      { fuzzLogs(f, oneRequest["nginx"], oneRequest["gateway"]) }
func FuzzCaddy(f *testing.F)      { fuzzLogs(f, oneRequest["caddy"]) }
func FuzzHAProxy(f *testing.F)    { fuzzLogs(f, oneRequest["haproxy"]) }
func FuzzEnvoy(f *testing.F)      { fuzzLogs(f, oneRequest["envoy"]) }
func FuzzTraefik(f *testing.F)    { fuzzLogs(f, oneRequest["traefik"]) }
func FuzzKong(f *testing.F)       { fuzzLogs(f, oneRequest["kong"]) }
func FuzzCloudflare(f *testing.F) { fuzzLogs(f, oneRequest["cloudflare"]) }
func FuzzMapping(f *testing.F)    { fuzzLogs(f, mappedLine) }

// A tab after the brace sends an object through the full parser, which must make the same of it.
func FuzzFlatObjects(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(oneRequest)) {
		f.Add(strings.TrimPrefix(oneRequest[name], "{"))
	}
	f.Add(
		`"agent_id": "a", "method":"PUT","path":"/","status":200.0,"dry_run":true,"replayed":false,"route":null,"request_headers":"x"}`)
	escapes := []string{`\"\\\/\t`, `\u00e9\ud83d\ude00`, `\ud83d`, `\ude00\u0041`, `\x22`, `\\x22`, `\q`}
	for _, escaped := range escapes {
		f.Add(`"agent_id":"a\/b","method":"GET","p\u0061th":"/","status":200,"user_agent":"` + escaped + `"}`)
		f.Add(`"agent_id":"a\/b","method":"GET","path":"/","status":200,"user_agent":"` + escaped + `"}`)
	}
	decoder := newDecoder(f, "")
	f.Fuzz(func(t *testing.T, rest string) {
		flat, parsed := &outcome{}, &outcome{}
		rest, _, _ = strings.Cut(rest, "\n")
		if err := errors.Join(decoder.Decode(strings.NewReader("{ "+rest), format.Defaults{}, flat),
			decoder.Decode(strings.NewReader("{\t"+rest), format.Defaults{}, parsed)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(parsed, flat, cmp.AllowUnexported(outcome{})); diff != "" {
			t.Error(diff)
		}
	})
}

func FuzzFraming(f *testing.F) {
	a := native("a")
	fuzzLogs(f, a+"\r\n"+a+a, pretty("["+a+",7,"+a+"]", " "), a[:20]+"\n"+a[20:], "\xff\xfe{\x00}\x00")
}

func FuzzWrappers(f *testing.F) {
	var seeds []string
	for _, name := range slices.Sorted(maps.Keys(wrappers)) {
		seeds = append(seeds, strings.Join(wrappers[name](native("a")), "\n"))
	}
	fuzzLogs(f, seeds...)
}

func FuzzCombined(f *testing.F) {
	fuzzLogs(f, textLines["combined"], textLines["common"], textLines["ingress-nginx"], textLines["traefik"])
}
func FuzzHAProxyText(f *testing.F) { fuzzLogs(f, textLines["haproxy"]) }
func FuzzEnvoyText(f *testing.F)   { fuzzLogs(f, textLines["envoy"], textLines["istio"]) }
func FuzzALB(f *testing.F)         { fuzzLogs(f, textLines["alb"]) }
func FuzzCloudFront(f *testing.F)  { fuzzLogs(f, textLines["cloudfront"], ownCloudFrontColumns) }
func FuzzAgentgateway(f *testing.F) {
	fuzzLogs(f, textLines["agentgateway"], cloudLines["agentgateway"])
}
func FuzzKubernetes(f *testing.F)  { fuzzLogs(f, cloudLines["kubernetes"]) }
func FuzzCloudTrail(f *testing.F)  { fuzzLogs(f, cloudLines["cloudtrail"]) }
func FuzzGoogleCloud(f *testing.F) { fuzzLogs(f, cloudLines["google"]) }
func FuzzAPIGateway(f *testing.F)  { fuzzLogs(f, cloudLines["api-gateway"]) }

func FuzzExports(f *testing.F) {
	a := native("a")
	fuzzLogs(f, "Time;Message\n"+shipped+";"+csvCell(a+"\n"), "agent_id,method,path,status\na,GET,/,200",
		`{"took":1,"hits":{"total":{},"hits":[{"_source":`+a+`}]},"more":[1]}`, `{"Records":[`+a+",",
		"Mar  2 09:15:04 gw1 nginx: message repeated 2 times: [ "+a+"]", "\x1b[32mgw-6d5f9-x2x4q\x1b[0m nginx "+a,
		`{"MESSAGE":[123,125]}`)
}

func FuzzLogFormat(f *testing.F) {
	f.Add(`log_format a '$remote_addr [$time_local] $request $status $upstream_addr' " \"$http_x_agent_id\"";`,
		`::1 [02/Mar/2026:09:15:04 +0000] GET / HTTP/1.1 200 a:1, b:2 : c:3 "a\x22"`)
	f.Fuzz(func(t *testing.T, directive, log string) {
		if decoder, err := format.New(format.Config{LogFormats: request.Names{directive}}); err == nil {
			o := &outcome{}
			if err := decoder.Decode(strings.NewReader(log), anyAgent, o); err != nil {
				t.Fatal(err)
			}
			for _, r := range o.records {
				checkRecord(t, r)
			}
		}
	})
}

func FuzzArchives(f *testing.F) {
	files := []string{"a.log", native("a")}
	for _, seed := range []string{tarOf(files...), zipOf(files...), gzipOf(tarOf(files...)), xzOf(native("a"))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		const limit = 1 << 20
		if plain, _ := unpack(data, limit); len(plain) > 2*(limit+len(data)) {
			t.Errorf("%d bytes came out", len(plain))
		}
	})
}

func FuzzOTLPJSON(f *testing.F) { fuzzLogs(f, oneSpan, oneLogRecord) }
func FuzzOTLPProtobuf(f *testing.F) {
	fuzzLogs(f, tracesToProtobuf(f, oneSpan), logsToProtobuf(f, oneLogRecord))
}

const (
	mappingConfig = "mappings: [{fields: {method: a.verb, path: a.to, status: code, time: at}, request_headers: a.h}]"
	mappedLine    = `{"at":1772442904,"code":200,"a":{"verb":"PUT","to":"/a/1?b","h":{"X-Agent-ID":"bot"}}}`
)

// fuzzLogs checks, for any input, what the rest of the product relies on.
func fuzzLogs(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	decoder := newDecoder(f, mappingConfig+"\n"+ownFormat)
	f.Fuzz(func(t *testing.T, log string) {
		o := &outcome{}
		if err := decoder.Decode(strings.NewReader(log), anyAgent, o); err != nil {
			t.Fatal(err)
		}
		for _, r := range o.records {
			checkRecord(t, r)
		}
		for _, r := range o.skipped {
			if r.Service == "" || request.CheckName(r.Service) != nil {
				t.Errorf("skipped for service %q", r.Service)
			}
		}
		for _, p := range o.problems {
			if p.Line < 1 || p.Line > strings.Count(log, "\n")+1 || p.Message == "" ||
				!utf8.ValidString(p.Field+p.Message) {
				t.Errorf("problem %+v", p)
			}
		}
		seen := map[format.Position]bool{}
		for _, p := range o.positions {
			if seen[p] {
				t.Errorf("two records at %+v", p)
			}
			seen[p] = true
		}
		// Whatever a line holds, it costs the lines after it nothing.
		if line, _, _ := strings.Cut(log, "\n"); line != "" {
			o = &outcome{}
			log = native("first") + "\n" + line + "\n" + native("next") + "\n" + native("last")
			err := decoder.Decode(strings.NewReader(log), format.Defaults{}, o)
			if err != nil || !slices.Contains(o.story, "3:next") || !slices.Contains(o.story, "4:last") {
				t.Errorf("the lines after it give %v, %v", o.story, err)
			}
		}
	})
}

func checkRecord(t *testing.T, r request.Record) {
	for _, text := range storedText(&r) {
		if !utf8.ValidString(*text) || len(*text) > 8192 {
			t.Errorf("cannot store %q", *text)
		}
	}
	for what, wrong := range map[string]bool{
		"a required field is empty": r.AgentID == "" || r.Service == "" || r.Effect == 0 ||
			r.Operation == "" && (r.Method == "" || r.Path == "" || r.Route == ""),
		"the query is in clear":     strings.Contains(r.Path+r.Route, "?"),
		"a read has a write's mark": !r.Write && (r.DryRun || r.Destructive),
		"status":                    r.Status > 999 || r.Status > 0 && r.Status < 100,
		"time": !r.Time.IsZero() && (r.Time.Unix() < 0 || r.Time.Unix() > math.MaxUint32) ||
			r.Time.IsZero() && r.Identified,
		"duration":    !(r.DurationMS >= 0 && r.DurationMS < 1e9),
		"retry_after": r.RetryAfter < 0 || r.RetryAfter.Milliseconds() > math.MaxUint32,
	} {
		if wrong {
			t.Errorf("%s: %+v", what, r)
		}
	}
}
