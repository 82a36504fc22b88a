package middleware

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

const (
	statusNoResponse   = 0
	statusClientClosed = 499 // as nginx logs it
)

// record is the service's native record.
type record struct {
	Time              time.Time         `json:"time"`
	Service           string            `json:"service,omitempty"`
	AgentID           string            `json:"agent_id"`
	Method            string            `json:"method,omitempty"`
	Path              string            `json:"path,omitempty"`
	Route             string            `json:"route,omitempty"`
	Status            int               `json:"status"`
	DurationMS        float64           `json:"duration_ms"`
	RequestID         string            `json:"request_id"`
	TraceID           string            `json:"trace_id,omitempty"`
	Principal         string            `json:"principal,omitempty"`
	DryRun            *bool             `json:"dry_run,omitempty"`
	TokenIssued       string            `json:"token_issued,omitempty"`
	ConfirmationToken string            `json:"confirmation_token,omitempty"`
	IdempotencyKey    string            `json:"idempotency_key,omitempty"`
	BodyHash          string            `json:"body_hash,omitempty"`
	ErrorCode         string            `json:"error_code,omitempty"`
	ErrorCategory     string            `json:"error_category,omitempty"`
	Operation         string            `json:"operation,omitempty"`
	Effect            Effect            `json:"effect,omitempty"`
	Outcome           Outcome           `json:"outcome,omitempty"`
	Target            string            `json:"target,omitempty"`
	SafeToRepeat      *bool             `json:"safe_to_repeat,omitempty"`
	BodyBytes         *int64            `json:"body_bytes,omitempty"`
	GRPCStatus        string            `json:"grpc_status,omitempty"`
	RequestHeaders    map[string]string `json:"request_headers,omitempty"`
	ResponseHeaders   map[string]string `json:"response_headers,omitempty"`
}

// A Call is one request that is being recorded. It is safe for concurrent use.
type Call struct {
	recorder *Recorder
	request  *http.Request // as net/http handed it over; nil for a message
	body     *hashedBody
	part     int // of a message

	asking  sync.Once
	refusal *Refusal

	mu        sync.Mutex
	record    record
	responded bool
	header    http.Header // the response's, to which a handler adds trailers
}

// Begin starts to record a request, and returns the copy of it that handlers
// must be given. The Call is nil if no agent made the request.
//
// Begin, [Call.Respond], [Call.Hijacked] and [Call.End] are for adapting a
// framework that [Recorder.Wrap] does not fit.
func (rec *Recorder) Begin(r *http.Request) (*Call, *http.Request) {
	if _, excluded := rec.excluded.Load(r.URL.Path); excluded {
		return nil, r
	}
	agentID := rec.AgentID(r)
	if agentID == "" {
		rec.skipped.Add(1)
		return nil, r
	}
	call := &Call{recorder: rec, request: r, body: newHashedBody(r), record: rec.newRecord(r, agentID)}
	call.record.Path = r.URL.RequestURI()
	inner := r.WithContext(context.WithValue(r.Context(), callKey{}, call))
	if r.Body != nil && r.Body != http.NoBody {
		inner.Body = call.body
	}
	return call, inner
}

func (rec *Recorder) newRecord(r *http.Request, agentID string) record {
	return record{
		// The start, since a client can confirm before the handler that issued its token has returned.
		Time:           time.Now(),
		Service:        rec.service,
		AgentID:        agentID,
		Method:         r.Method,
		RequestID:      r.Header.Get("X-Request-Id"),
		TraceID:        traceID(r.Header.Get("Traceparent")),
		RequestHeaders: pick(r.Header, rec.requestHeaders),
	}
}

// Respond notes that the response begins. Only the first final status counts,
// and it is 499 if the client has already hung up.
func (c *Call) Respond(status int, header http.Header) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		c.respond(status, header, c.hungUp())
	}
}

// Hijacked notes that the handler took the connection over. What it then
// writes cannot be seen, so an upgrade counts as 101 and the rest as no response.
func (c *Call) Hijacked() {
	status := statusNoResponse
	if c.request.Header.Get("Upgrade") != "" {
		status = http.StatusSwitchingProtocols
	}
	c.respond(status, nil, false)
}

func (c *Call) respond(status int, header http.Header, hungUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.responded {
		return
	}
	c.responded = true
	c.record.RequestID = cmp.Or(header.Get("X-Request-Id"), c.record.RequestID)
	if hungUp {
		c.record.Status = statusClientClosed
		return
	}
	c.record.Status, c.record.ResponseHeaders = status, pick(header, c.recorder.responseHeaders)
	c.header = header
}

// End queues the record. It takes the request as the handlers left it, and
// the route that the framework matched, if any.
func (c *Call) End(inner *http.Request, route string, panicked bool) {
	// net/http removes an upload's temporary files through its own request, and
	// tracing middleware further out reads the pattern there.
	c.request.MultipartForm, c.request.Pattern = inner.MultipartForm, inner.Pattern

	c.mu.Lock()
	r, responded, header := c.record, c.responded, c.header
	c.mu.Unlock()

	// A reverse proxy panics when its client leaves, which is no fault of the API's.
	crashed := panicked && !c.hungUp()
	switch {
	case crashed:
		r.Status, r.ResponseHeaders = http.StatusInternalServerError, nil
	case !responded:
		r.Status = statusClientClosed
	}
	if crashed || r.Status == statusClientClosed {
		r.TokenIssued, r.Outcome = "", "" // the agent never got them
	} else {
		r.GRPCStatus = cmp.Or(header.Get("Grpc-Status"), header.Get(http.TrailerPrefix+"Grpc-Status"))
	}
	r.Route = cmp.Or(r.Route, route)
	r.BodyHash, r.BodyBytes = c.body.measure()
	c.recorder.finish(&r)
}

func (rec *Recorder) finish(r *record) {
	r.DurationMS = float64(time.Since(r.Time)) / float64(time.Millisecond)
	r.Time = r.Time.UTC()
	if r.RequestID == "" {
		r.RequestID = uuid.NewString()
	}
	rec.queue.add(r)
}

func (c *Call) hungUp() bool {
	return errors.Is(c.request.Context().Err(), context.Canceled)
}

// traceID returns the second field of a W3C traceparent.
func traceID(traceparent string) string {
	_, rest, _ := strings.Cut(traceparent, "-")
	id, _, _ := strings.Cut(rest, "-")
	return id
}

// A wantedHeader is a header to record.
type wantedHeader struct {
	name string
	// always records it as empty when it is absent, so that the service knows that it would have been seen.
	always bool
}

func pick(header http.Header, wanted []wantedHeader) map[string]string {
	picked := map[string]string{}
	for _, w := range wanted {
		if value := header.Get(w.name); value != "" || w.always {
			picked[w.name] = value
		}
	}
	return picked
}
