package ingest_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const (
	asProtobuf = "application/x-protobuf"
	asJSON     = "application/json"
)

var exportedAt = time.Unix(1772442904, 0)

func exportOfSpans(agents ...string) string {
	var spans []string
	for _, agent := range agents {
		spans = append(spans,
			`{"spanId":"88f34f1a701d9881","kind":2,"startTimeUnixNano":"1772442904000000000","attributes":[
			{"key":"http.request.method","value":{"stringValue":"GET"}},{"key":"url.path","value":{"stringValue":"/"}},
			{"key":"http.request.header.x-agent-id","value":{"stringValue":"`+agent+`"}}]}`)
	}
	return `{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`
}

// otlpMessage is a request or a response of the Collector's own library.
type otlpMessage interface {
	MarshalProto() ([]byte, error)
	UnmarshalProto([]byte) error
	UnmarshalJSON([]byte) error
}

// export posts a JSON payload in the given encoding, and reads the reply, which must be 200.
func export(t *testing.T, api *servertest.Service, path, contentType, payload string, request, response otlpMessage) {
	t.Helper()
	unmarshal := response.UnmarshalJSON
	if contentType == asProtobuf {
		if err := request.UnmarshalJSON([]byte(payload)); err != nil {
			t.Fatal(err)
		}
		encoded, _ := request.MarshalProto()
		payload, unmarshal = string(encoded), response.UnmarshalProto
	}
	reply := api.Do(http.MethodPost, path, payload, "Content-Type", contentType)
	if err := unmarshal([]byte(reply.Body)); err != nil || reply.Status != http.StatusOK ||
		reply.Header.Get("Content-Type") != contentType {
		t.Fatalf("%+v: %v", reply, err)
	}
}

func TestOTLPStoresWhatItCanAndCountsTheRest(t *testing.T) {
	api := servertest.Start(t, exportedAt)
	const logs = `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"{\"cut"}},{"body":{"stringValue":
		"{\"time\":1772442904,\"request_id\":\"r\",\"agent_id\":\"logged\",\"method\":\"GET\",\"path\":\"/\",\"status\":200}"}}]}]}]}`
	for _, contentType := range []string{asProtobuf, asJSON} {
		for payload, rejected := range map[string]int64{
			`{}`: 0, exportOfSpans("traced", ""): 0, exportOfSpans(`a\u0007`, "traced", `b\u0007`): 2,
		} {
			response := ptraceotlp.NewExportResponse()
			export(t, api, "/v1/traces", contentType, payload, ptraceotlp.NewExportRequest(), response)
			if got := response.PartialSuccess(); got.RejectedSpans() != rejected ||
				strings.Contains(got.ErrorMessage(), "agent_id holds") != (rejected > 0) {
				t.Errorf("%s: %d rejected, want %d: %s", contentType, got.RejectedSpans(), rejected, got.ErrorMessage())
			}
		}
		response := plogotlp.NewExportResponse()
		export(t, api, "/v1/logs", contentType, logs, plogotlp.NewExportRequest(), response)
		if got := response.PartialSuccess(); got.RejectedLogRecords() != 1 ||
			!strings.Contains(got.ErrorMessage(), "cut off") {
			t.Errorf("%s: %d rejected: %s", contentType, got.RejectedLogRecords(), got.ErrorMessage())
		}
	}
	totals := api.Totals()
	for _, agent := range []string{"traced", "logged"} {
		if got := totals[metrics.AgentKey{Service: "default", AgentID: agent}]; got == nil ||
			got[metrics.Requests] != 1 {
			t.Errorf("%s: %+v", agent, got)
		}
	}
}

func TestOTLPWarnsOfMissingHeadersButNotOnEveryExport(t *testing.T) {
	api := servertest.Start(t, exportedAt)
	payload := strings.ReplaceAll(exportOfSpans(make([]string, 100)...), "x-agent-id", "accept")
	for _, warns := range []bool{true, false} {
		response := ptraceotlp.NewExportResponse()
		export(t, api, "/v1/traces", asProtobuf, payload, ptraceotlp.NewExportRequest(), response)
		if got := response.PartialSuccess(); got.RejectedSpans() != 0 ||
			strings.Contains(got.ErrorMessage(), "add http.request.header.x-agent-id") != warns {
			t.Errorf("%d rejected: %q", got.RejectedSpans(), got.ErrorMessage())
		}
	}
}

func TestOTLPRefusalsAreAStatusInTheRequestsEncoding(t *testing.T) {
	api := servertest.Start(t, exportedAt, servertest.Config("limits: {body_mib: 1}"))
	for _, test := range []struct {
		contentType, body string
		status            int
		cause             string
	}{
		{asProtobuf, "\x0a\x7fcut", http.StatusBadRequest, "not valid OTLP protobuf"},
		{asJSON + "; charset=utf-8", `{"resourceSpans":7}`, http.StatusBadRequest, "not valid OTLP JSON"},
		{asJSON, `{"agent_id":"a","method":"GET","path":"/","status":200}`, http.StatusBadRequest, "/v1/requests"},
		{asProtobuf, "\x1f\x8b\x08", http.StatusBadRequest, "truncated"},
		{asJSON, strings.Repeat(" ", 1<<20+1), http.StatusRequestEntityTooLarge, "1 MiB"},
		{"text/plain", "{}", http.StatusUnsupportedMediaType, asProtobuf},
	} {
		reply, unmarshal := api.Do(http.MethodPost, "/v1/traces", test.body, "Content-Type", test.contentType),
			protojson.Unmarshal
		if test.contentType == asProtobuf {
			unmarshal = proto.Unmarshal
		}
		var got status.Status
		if err := unmarshal([]byte(reply.Body), &got); err != nil || reply.Status != test.status ||
			got.GetCode() != 3 || !strings.Contains(got.GetMessage(), test.cause) {
			t.Errorf("%.30q gives %d %q (%v), want %d about %q", test.body, reply.Status, reply.Body, err, test.status,
				test.cause)
		}
	}
}
