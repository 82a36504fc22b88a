package format_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

func otlpLogs(records string) string {
	return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + records + `]}]}]}`
}

func otlpSpans(spans string) string {
	return `{"resourceSpans":[{"resource":{"attributes":[` + attributes("service.name", "api") +
		`]},"scopeSpans":[{"spans":[` + spans + `]}]}]}`
}

func attributes(pairs ...string) string {
	var list []string
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, `{"key":"`+pairs[i]+`","value":{"stringValue":`+quote(pairs[i+1])+`}}`)
	}
	return strings.Join(list, ",")
}

func span(kind string, pairs ...string) string {
	return `{"traceId":"0DB7F5EA932CEDDD0AB4BD2823BC9174","spanId":"88f34f1a701d9881","kind":` + kind +
		`,"startTimeUnixNano":"1772442904120000000","endTimeUnixNano":1772442904134000000,"attributes":[` +
		attributes(pairs...) + `]}`
}

func TestBothEncodingsOfEveryCaptureGiveEqualRecords(t *testing.T) {
	for _, capture := range []string{
		"http-0.208-default", "http-0.208-optin-http", "http-0.302-default", "http-0.302-optin-http",
	} {
		batches := func(extension string) string {
			return sample(t, "logs/otlp/"+capture+"/batch-1."+extension) + sample(t,
				"logs/otlp/"+capture+"/batch-2."+extension)
		}
		fromJSON := decode(t, batches("json"))
		wantEqual(t, len(fromJSON.records), 199)
		wantEqual(t, decode(t, batches("pb")).records, fromJSON.records)
		fromJSON.wantWarnings(t)
	}
}

func TestOnlyHTTPServerSpansAreRequests(t *testing.T) {
	old := []string{"http.method", "DELETE", "http.target", "/a/7", "http.url", "http://u:p@h/a/7?dry_run=1",
		"http.route", "/a/:id", "enduser.id", "acme",
		"http.request.header.x_agent_id", "bot"}
	payload := otlpSpans(span("3", old...) + "," + span("2", "rpc.method", "Get", "gen_ai.agent.id", "bot") + "," +
		span("2", old...))
	o := decode(t, pretty(payload, "  "))
	o.wantStory(t, "1:skipped 1:skipped 1:bot")
	wantEqual(t, o.records, []request.Record{{
		Time: theRequest.Time, Service: "api", AgentID: "bot", Method: "DELETE", Path: "/a/7", Query: "dry_run=1",
		Route: "/a/:id", DurationMS: 14,
		TraceID: "0db7f5ea932ceddd0ab4bd2823bc9174", SpanID: "88f34f1a701d9881", Principal: "acme", Write: true,
		Destructive: true, DryRun: true, Identified: true,
		Effect: request.Destructive, Outcome: request.Uncertain, SafeToRepeat: true, KnownUnchanged: true,
	}})
	wantEqual(t, o.skipped[0], request.Record{Time: theRequest.Time, Service: "api"})
}

func TestALogRecordMayHoldAnyLayout(t *testing.T) {
	envoy := attributes("method", "GET", "path", "/", "response_code", "200", "response_flags", "-", "x_agent_id",
		"attributes")
	headers := `{"key":"request_headers","value":{"kvlistValue":{"values":[` + attributes("X-Agent-ID", "body") + `]}}}`
	body := attributes("method", "GET", "path", "/") + `,{"key":"status","value":{"doubleValue":200}},` + headers
	o := decode(t, otlpLogs(`{"timeUnixNano":"1772442904120000001","attributes":[`+envoy+
		`]},{"body":{"kvlistValue":{"values":[`+body+`]}}},`+
		`{"body":{"stringValue":"cache warmed"}},{}`))
	o.wantStory(t, "1:attributes 1:body 1:skipped 1:skipped")
	if first := o.records[0]; first.Time != theRequest.Time.Add(time.Nanosecond) || !first.Identified {
		t.Errorf("the log record's time is not the request's own: %+v", first)
	}
}

func TestAPayloadMayBeLargerThanARecordButASpanMayNot(t *testing.T) {
	padded := func(agent string, size int) string {
		return span("2", "http.request.method", "GET", "url.path", "/", "gen_ai.agent.id", agent,
			"pad", strings.Repeat("x", size))
	}
	payload := otlpSpans(padded("a", 250_000) + "," + padded("b", 300_000) + "," + padded("c", 250_000))
	decode(t, payload+"\n"+native("d")).wantStory(t, "1:a 1:rejected 1:c 2:d")
}

func TestPayloadsMayShareALineWithAnything(t *testing.T) {
	by := func(agent string) string {
		return otlpSpans(span("2", "http.request.method", "GET", "url.path", "/", "gen_ai.agent.id", agent))
	}
	decode(t, by("a")+by("b")+" "+by("c")+native("d")+"\n"+by("e")+otlpSpans(`{"kind":"?"}`)+by("f")+"\n"+
		by("g")+by("cut")[:90]+"\n"+by("h")+" text\n"+by("i")+"\r\n").
		wantStory(t, "1:a 1:b 1:c 1:d 2:e 2:rejected 2:f 3:g 3:rejected 4:h 4:rejected 5:i")
}

func TestThePayloadsBeforeAFailureOfTheSourceAreRead(t *testing.T) {
	o, failure := &outcome{}, errors.New("cut off")
	log := io.MultiReader(strings.NewReader(oneSpan+oneSpan+oneSpan[:90]), iotest.ErrReader(failure))
	if err := newDecoder(t, "").Decode(log, format.Defaults{}, o); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	o.wantStory(t, "1:bot 1:bot")
}

func TestAPayloadInsideAPayloadLeavesTheRecordsAfterItWhole(t *testing.T) {
	holding := func(line string) string { return `{"body":{"stringValue":` + quote(line) + `}}` }
	decode(t, otlpLogs(holding(oneSpan)+","+holding(native("after")))).wantStory(t, "1:bot 1:after")
}

func TestAnEmptyExportIsNoError(t *testing.T) {
	for payload, isJSON := range map[string]bool{"": false, "\n": true, "{}": true, `{"resourceSpans":[]}`: true} {
		o := &outcome{}
		if err := newDecoder(t, "").DecodeOTLP([]byte(payload), isJSON, format.Defaults{}, o); err != nil ||
			len(o.story) > 0 {
			t.Errorf("%q gives %v, %v", payload, o.story, err)
		}
	}
}

func TestAMalformedPayloadIsRefusedWithoutQuotingIt(t *testing.T) {
	protobuf := sample(t, "logs/oddities/otlp.pb")
	deep := `{"body":` + strings.Repeat(`{"arrayValue":{"values":[`, 50) + strings.Repeat(`]}}`, 50) + `}`
	for _, test := range []struct {
		payload string
		isJSON  bool
	}{
		{protobuf[:len(protobuf)/2], false},
		{otlpSpans(`{"traceId":"SECRET"}`), true},
		{otlpLogs(deep), true},
		{"SECRET", true},
		{otlpSpans(strings.Repeat("{},", 5000) + "{}"), true},
	} {
		err := newDecoder(t, "").DecodeOTLP([]byte(test.payload), test.isJSON, format.Defaults{}, &outcome{})
		if !errors.As(err, new(format.MalformedError)) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.60q gives %v", test.payload, err)
		}
	}
	decode(t, protobuf[:len(protobuf)/2]).wantStory(t, "1:rejected")
}

var (
	oneSpan = otlpSpans(span("2", "http.request.method", "PUT", "url.path", "/a/1", "url.query", "dry_run=1",
		"http.response.status_code", "200", "http.request.header.x-agent-id", "bot"))
	oneLogRecord = otlpLogs(`{"timeUnixNano":"1772442904120000000","body":{"stringValue":` + quote(native("a")) +
		`}},` +
		`{"body":{"kvlistValue":{"values":[` + attributes("agent_id", "b", "method", "GET", "path", "/", "status",
		"200") + `]}}}`)
)

func TestAProtobufFileNeedNotSayWhetherItHoldsSpansOrLogs(t *testing.T) {
	decode(t, tracesToProtobuf(t, oneSpan)+logsToProtobuf(t, oneLogRecord)).wantStory(t, "1:bot 1:a 1:b")
}

func tracesToProtobuf(t testing.TB, payload string) string {
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(payload))
	if err != nil {
		t.Fatal(err)
	}
	encoded, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
	return string(encoded)
}

func logsToProtobuf(t testing.TB, payload string) string {
	logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs([]byte(payload))
	if err != nil {
		t.Fatal(err)
	}
	encoded, _ := new(plog.ProtoMarshaler).MarshalLogs(logs)
	return string(encoded)
}
