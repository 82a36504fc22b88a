package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// byPdata is the oracle. Stored identities are digests of the bytes that it gives.
func byPdata(payload []byte) ([]byte, error) {
	if schemaFor(otlpJSONKey.Find(payload)) == logsSchema {
		logs, err := new(plog.JSONUnmarshaler).UnmarshalLogs(payload)
		if err != nil {
			return nil, err
		}
		return new(plog.ProtoMarshaler).MarshalLogs(logs)
	}
	traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(payload)
	if err != nil {
		return nil, err
	}
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}

// wantAsPdata checks that both refuse a payload or make the same of it, and reports whether they took it.
func wantAsPdata(t *testing.T, payload string) bool {
	t.Helper()
	got, err := new(transcoder).jsonToProtobuf([]byte(payload))
	want, pdataErr := byPdata([]byte(payload))
	if (err == nil) != (pdataErr == nil) || !bytes.Equal(got, want) {
		t.Errorf("%.2000s\ngives %.400x, %v\nwant  %.400x, %v", payload, got, err, want, pdataErr)
	}
	return err == nil
}

func inSpan(members string) string {
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[{` + members + `}]}]}]}`
}

func inLogRecord(members string) string {
	return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{` + members + `}]}]}]}`
}

func inBody(members string) string { return inLogRecord(`"body":{` + members + `}`) }

const (
	everyValue = `[{"key":"s","value":{"stringValue":"a"}},{"key":"b","value":{"boolValue":true}},` +
		`{"key":"i","value":{"intValue":"-7"}},{"key":"d","value":{"doubleValue":0.25}},` +
		`{"key":"y","value":{"bytesValue":"AQL/"}},{"keyStrindex":3,"value":{"stringValueStrindex":4}},` +
		`{"key":"l","value":{"arrayValue":{"values":[{"intValue":0},{"kvlistValue":{"values":[{"key":"k"}]}}]}}}]`
	described = `"attributes":` + everyValue + `,"droppedAttributesCount":300`
	bothIDs   = `"traceId":"0DB7F5EA932CEDDD0AB4BD2823BC9174","spanId":"88f34f1a701d9881"`
	resource  = `"schemaUrl":"r","resource":{` + described +
		`,"entityRefs":[{"schemaUrl":"u","type":"t","idKeys":["a",""],"descriptionKeys":["b"]}]}`
	scope = `"schemaUrl":"s","scope":{"name":"n","version":"1",` + described + `}`

	everySpanField = `{"resourceSpans":[{` + resource + `,"scopeSpans":[{` + scope + `,"spans":[{` + bothIDs +
		`,"traceState":"a=b","parentSpanId":"0000000000000001","flags":257,"name":"GET","kind":"SPAN_KIND_SERVER",` +
		`"startTimeUnixNano":"1772442904120000000","endTimeUnixNano":1772442904134000000,` + described +
		`,"events":[{"timeUnixNano":"1","name":"e",` + described + `}],"droppedEventsCount":1,"links":[{` + bothIDs +
		`,"traceState":"c=d","flags":1,` + described + `}],"droppedLinksCount":"2",` +
		`"status":{"message":"m","code":"STATUS_CODE_ERROR"}},{}]}]}]}`
	everyLogField = `{"resourceLogs":[{` + resource + `,"scopeLogs":[{` + scope + `,"logRecords":[{` + bothIDs +
		`,"timeUnixNano":"1","observedTimeUnixNano":2,"severityNumber":"SEVERITY_NUMBER_FATAL4","severityText":"F",` +
		`"body":{"stringValue":"b"},"flags":1,"eventName":"e",` + described + `},{}]}]}]}`
)

var oddPayloads = []string{
	everySpanField, everyLogField, `{}`, `{"resourceSpans":null}`, `{"resource_logs":[null,{"scope_logs":[{}]}]}`,
	`{"other":[1.5e3,-0,true,false,null,{"a":"\n"}],"resourceSpans":[{}],"resourceLogs":7}`,
	`{"resourceSpans":[{"deprecatedScopeSpans":[{"schemaUrl":"a"}],"scopeSpans":[],"deprecatedScopeSpans":[{}]}]}`,
	`{"resourceLogs":[{"deprecatedScopeLogs":[{"schemaUrl":"a"}],"scopeLogs":[{}],"deprecatedScopeLogs":[{}]}]}`,
	inSpan(`"name":null,"status":null,"attributes":null,"events":[null],"kind":0,"flags":"0"`),
	inSpan(`"traceId":"","spanId":"0000000000000000","kind":-1,"n\u0061me" : "x"`),
	inSpan(`"name":"a","kind":2,"name":"","kind":3,"spanId":"0000000000000001","spanId":""`),
	inSpan(`"attributes":[{"key":"a"}],"name":"n","attributes":[],"attributes":[{"key":"b"}]`),
	inSpan(`"name":"` + strings.Repeat("long", 5000) + `","startTimeUnixNano":18446744073709551615`),
	inLogRecord(`"body":{"intValue":1},"body":{},"severityNumber":"SEVERITY_NUMBER_TRACE "`),
	inBody(`"stringValue":"a","arrayValue":{"values":[{}]},"arrayValue":null`), inBody(`"stringValue":null`),
	inBody(`"boolValue":false`), inBody(`"bytesValue":""`), inBody(`"intValue":"+007"`),
	inBody(`"intValue":-9223372036854775808`), inBody(`"doubleValue":"NaN"`), inBody(`"doubleValue":"-Infinity"`),
	inBody(`"doubleValue":-0.0`), inBody(`"doubleValue":1E-7`), inBody(`"doubleValue":"1772442904123.4567"`),
	inBody(`"stringValue":"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00 é` + "\xff\t" + `"`),
	inBody(`"stringValue":"\ud83d \ude00\n \ud83d\u0041 \ud83d\ud83d\ude00"`),
}

var malformedPayloads = []string{
	`{"resourceSpans":{}}`, `{"resourceSpans":[{},]}`, `{"resourceSpans":[1]}`, `{"resourceSpans" []}`,
	inSpan(`"name":"a",`), inSpan(`"name":1`), inSpan(`"name":"a" "kind":1`), inSpan(`"name":"\x41"`),
	inSpan(`"name":"\u12"`), inSpan("\"name\":\"\t\""), inSpan(`"kind":"SERVER"`), inSpan(`"kind":"2"`),
	inSpan(`"kind":null`), inSpan(`"kind":2.0`), inSpan(`"kind":2147483648`), inSpan(`"flags":-1`),
	inSpan(`"flags":4294967296`), inSpan(`"flags":01`), inSpan(`"spanId":null`), inSpan(`"spanId":"88f3"`),
	inSpan(`"spanId":"88f34f1a701d988g"`), inSpan(`"traceId":"88f34f1a701d9881"`), inSpan(`"other":tru`),
	inSpan(`"other":1.`), inSpan(`"endTimeUnixNano":1e18`), inSpan(`"endTimeUnixNano":""`),
	inBody(`"boolValue":"true"`), inBody(`"bytesValue":"AQ"`), inBody(`"intValue":"9223372036854775808"`),
	inBody(`"doubleValue":NaN`), inBody(`"doubleValue":1e999`),
}

func TestOddPayloadsBecomeWhatPdataMakesOfThem(t *testing.T) {
	for _, payload := range oddPayloads {
		if !wantAsPdata(t, payload) {
			t.Errorf("%s is refused", payload)
		}
	}
	for _, payload := range malformedPayloads {
		if wantAsPdata(t, payload) {
			t.Errorf("%s is accepted", payload)
		}
	}
}

func TestAPayloadThatIsCutAnywhereIsRefused(t *testing.T) {
	for _, payload := range []string{everyLogField, inBody(`"stringValue":"\n\ud83d\ude00"`)} {
		for size := 1; size < len(payload); size++ {
			if _, err := new(transcoder).jsonToProtobuf([]byte(payload[:size])); err == nil {
				t.Fatalf("%s is accepted", payload[:size])
			}
		}
	}
}

func TestLongDecimalsAreRoundedAsByPdata(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		whole, decimals := random.Int64()>>random.IntN(63), fmt.Sprint(random.Int64())[:1+random.IntN(8)]
		wantAsPdata(t, inBody(fmt.Sprintf(`"doubleValue":%d.%s`, whole*(1-2*random.Int64N(2)), decimals)))
	}
}

func TestExportersPayloadsBecomeWhatPdataMakesOfThemHoweverTheyAreWritten(t *testing.T) {
	files, _ := filepath.Glob("../../testdata/logs/otlp/*/*.json.gz")
	payloads := []string{everySpanField, everyLogField}
	for _, file := range append(files, "../../testdata/logs/oddities/otlp.json.gz") {
		packed, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		plain, err := Decompress(bytes.NewReader(packed))
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(plain)
		if err != nil {
			t.Fatal(err)
		}
		payloads = append(payloads, string(text))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, payload := range payloads {
		var tree any
		decoder := json.NewDecoder(strings.NewReader(payload))
		decoder.UseNumber()
		if err := decoder.Decode(&tree); err != nil {
			t.Fatal(err)
		}
		if !wantAsPdata(t, payload) || !wantAsPdata(t, rewritten(tree, random)) {
			t.Errorf("%.100s is refused", payload)
		}
	}
}

// rewritten writes JSON with its keys in any order and in either case, with white space and unknown fields.
func rewritten(tree any, random *rand.Rand) string {
	var parts []string
	switch tree := tree.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			spelt := []string{name, snakeCase(name)}[random.IntN(2)]
			parts = append(parts, `"`+spelt+`"`+[]string{":", " :\t"}[random.IntN(2)]+rewritten(tree[name], random))
		}
		if random.IntN(8) == 0 {
			parts = append(parts, `"unknown":{"name":[1,"}"]}`)
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		return "{" + strings.Join(parts, ",\r\n") + "}"
	case []any:
		for _, element := range tree {
			parts = append(parts, rewritten(element, random))
		}
		return "[ " + strings.Join(parts, " , ") + " ]"
	}
	text, _ := json.Marshal(tree)
	return string(text)
}

func TestAPayloadBeyondALimitIsToldWhich(t *testing.T) {
	nested := func(levels int) string {
		return `{"resourceLogs":[],"a":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) + "}"
	}
	objects := func(n int) string { return `{"resourceLogs":[` + strings.Repeat("{},", n-3) + "{}]}" }
	for payload, want := range map[string]string{
		nested(maxPayloadNesting): "<nil>", nested(maxPayloadNesting + 1): "nested too deeply",
		objects(1429): "<nil>", objects(1431): "too many JSON objects",
		`{"spans":[]}`: "neither resourceSpans nor", `{"spans":[`: "not valid OTLP JSON",
		`{"resourceLogs":[]}{}`: "not valid OTLP JSON", "null": "not valid OTLP JSON",
	} {
		if _, err := new(transcoder).jsonToProtobuf([]byte(payload)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s gives %v, want %s", payload, err, want)
		}
	}
}

func TestTranscodingTakesASmallMultipleOfThePayloadAndKeepsLittle(t *testing.T) {
	const size = 6 << 20
	filled := func(part string) string { return strings.Repeat(part, size/len(part)) }
	for name, payload := range map[string]string{
		"empty spans":     inSpan(filled(`},       {`)),
		"a repeated key":  inSpan(filled(`"kind":1,`) + `"kind":2`),
		"a repeated list": inSpan(filled(`"links":[{}       ],`) + `"kind":2`),
		"unknown numbers": inSpan(`"a":[` + filled("0,") + `0]`),
		"escapes":         inSpan(`"name":"` + filled(`\nabcdef`) + `"`),
	} {
		var before, after runtime.MemStats
		text, transcoder := []byte(payload), new(transcoder)
		runtime.ReadMemStats(&before)
		_, err := transcoder.jsonToProtobuf(text)
		runtime.ReadMemStats(&after)
		// This counts what a growing buffer leaves behind, too.
		if multiple := (after.TotalAlloc - before.TotalAlloc) / size; err != nil || multiple > 10 {
			t.Errorf("%s: %d times the payload, %v", name, multiple, err)
		}
		if transcoder.release(); cap(transcoder.out) > size/2 {
			t.Errorf("%s: %d bytes are kept", name, cap(transcoder.out))
		}
	}
}

func FuzzTranscoder(f *testing.F) {
	for _, payload := range slices.Concat(oddPayloads, malformedPayloads) {
		if len(payload) < 10_000 {
			f.Add(payload)
		}
	}
	f.Fuzz(func(t *testing.T, payload string) {
		text := bytes.TrimSpace([]byte(payload))
		got, err := new(transcoder).jsonToProtobuf(text)
		want, pdataErr := byPdata(text)
		switch valid := json.Valid(text); {
		case len(text) == 0, valid && confusesPdata(json.NewDecoder(bytes.NewReader(text))):
		case err == nil && pdataErr == nil:
			if valid && !bytes.Equal(got, want) {
				t.Errorf("got %x, want %x", got, want)
			}
		case err == nil && valid && !refusedOnlyByPdata.Match(text):
			t.Errorf("what pdata refuses is accepted: %v", pdataErr)
		case err == nil && !valid && !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' }):
			t.Error("what is not JSON is accepted")
		case pdataErr == nil && valid && checkShape(text) == nil && otlpJSONKey.Match(text):
			t.Errorf("what pdata accepts is refused: %v", err)
		}
	})
}

// refusedOnlyByPdata matches valid OTLP that pdata may not take: an escape in an id or in base64, the severity
// that it misspells, and a vast number under an unknown key.
var refusedOnlyByPdata = regexp.MustCompile(`\\[u/rn]|_TRACE"|[:,\[]\s*-?[\d.]+[eE]\+?\d\d`)

// confusesPdata reports whether the next value has what the transcoder does not read as pdata does: an empty
// key, which pdata takes for the end of its object, or a message given twice, which it merges.
func confusesPdata(d *json.Decoder) bool {
	d.UseNumber()
	opening, _ := d.Token()
	if _, nests := opening.(json.Delim); !nests {
		return false
	}
	for seen := map[any]bool{}; d.More(); {
		if opening == json.Delim('{') {
			name, _ := d.Token()
			if name == "" || seen[name] {
				return true
			}
			seen[name] = name == "resource" || name == "scope" || name == "status"
		}
		if confusesPdata(d) {
			return true
		}
	}
	_, _ = d.Token()
	return false
}
