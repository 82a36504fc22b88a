package main

import (
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/agentvitals/agentvitals/simulate"
)

// rate is how many requests a second the simulated fleet makes.
const rate = 1000

// traffic is the same requests in both encodings, one body for each batch.
type traffic struct {
	native, otlp [][]byte
}

// newTraffic returns n requests that end about now.
func newTraffic(n, agents, batch int, withOTLP bool) (t traffic, err error) {
	start := time.Now().Add(-time.Duration(n/rate) * time.Second * 11 / 10).Truncate(time.Minute)
	random := rand.NewChaCha8([32]byte{})
	var (
		traces ptrace.Traces
		spans  ptrace.SpanSlice
		made   int
	)
	for r := range simulate.Load(1, agents, rate, start).Requests(start, start.AddDate(1, 0, 0)) {
		if made%batch == 0 {
			t.native, traces = append(t.native, make([]byte, 0, 300*batch)), ptrace.NewTraces()
			resource := traces.ResourceSpans().AppendEmpty()
			resource.Resource().Attributes().PutStr("service.name", r.Service)
			spans = resource.ScopeSpans().AppendEmpty().Spans()
		}
		body := &t.native[len(t.native)-1]
		*body = append(r.AppendJSON(*body), '\n')
		made++
		if withOTLP {
			fillSpan(spans.AppendEmpty(), r, random)
		}
		if withOTLP && (made%batch == 0 || made == n) {
			payload, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
			if err != nil {
				return t, err
			}
			t.otlp = append(t.otlp, payload)
		}
		if made == n {
			break
		}
	}
	return t, nil
}

// fillSpan gives a server span what the native record holds, and nothing more but a trace id.
func fillSpan(span ptrace.Span, r *simulate.Request, random *rand.ChaCha8) {
	var traceID pcommon.TraceID
	var spanID pcommon.SpanID
	_, _ = random.Read(traceID[:])
	_, _ = hex.Decode(spanID[:], []byte(r.RequestID)) // 16 hex digits
	span.SetTraceID(traceID)
	span.SetSpanID(spanID)
	span.SetName(r.Method)
	span.SetKind(ptrace.SpanKindServer)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(r.Time))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(
		r.Time.Add(time.Duration(r.DurationMS * float64(time.Millisecond)))))

	attributes := span.Attributes()
	attributes.PutInt("http.response.status_code", int64(r.Status))
	for _, a := range [][2]string{
		{"http.request.method", r.Method}, {"url.path", r.Path}, {"url.query", r.Query},
		{"user_agent.original", r.UserAgent}, {"user.id", r.Principal}, {"body_hash", r.BodyHash},
	} {
		if a[1] != "" {
			attributes.PutStr(a[0], a[1])
		}
	}
	when := func(set bool, value string) string {
		if set {
			return value
		}
		return ""
	}
	for _, h := range [][2]string{
		{"request.header.x-agent-id", r.AgentID},
		{"request.header.idempotency-key", r.IdempotencyKey},
		{"request.header.x-confirmation-token", r.ConfirmationToken},
		{"request.header.x-dry-run", when(r.DryRun, "true")},
		{"request.header.x-stainless-retry-count", when(r.RetryCount > 0, strconv.Itoa(int(r.RetryCount)))},
		{"response.header.x-confirmation-token", r.TokenIssued},
		{"response.header.idempotent-replayed", when(r.Replayed, "true")},
		{"response.header.retry-after", when(r.RetryAfter > 0, strconv.Itoa(int(r.RetryAfter.Seconds())))},
		{"response.header.x-error-code", r.ErrorCode},
		{"response.header.x-error-category", r.ErrorCategory},
	} {
		if h[1] != "" {
			attributes.PutEmptySlice("http." + h[0]).AppendEmpty().SetStr(h[1])
		}
	}
}
