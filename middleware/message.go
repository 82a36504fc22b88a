package middleware

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"time"
)

// A Message is a request that is not an HTTP request of its own, such as a
// call of an MCP tool or one root field of a GraphQL mutation.
type Message struct {
	// Client is the agent if [Config.AgentID] names none. With neither, the message is not recorded.
	Client    string
	Principal string
	// Part counts the messages that came before it in the same HTTP request.
	Part int

	Operation    string
	Target       string
	Effect       Effect
	SafeToRepeat bool
	DryRun       *bool // nil leaves it to the headers

	ConfirmationToken string
	IdempotencyKey    string
	Traceparent       string
	// Arguments are equal for the attempts of one call. Only their digest and size are recorded, unless they are nil.
	Arguments []byte
}

// A Reply is what became of a message. What its handler has reported wins.
type Reply struct {
	// Status is the HTTP status that comes closest.
	Status int
	// Header is that of the HTTP response that carried it, if any.
	Header      http.Header
	Outcome     Outcome // default: by the status
	ErrorCode   string
	TokenIssued string
}

// BeginMessage starts to record a message that r carried, and returns the context
// that its handler must be given. The Call is nil if no agent sent the message.
// Of r, it needs only a URL and a context.
func (rec *Recorder) BeginMessage(r *http.Request, m Message) (*Call, context.Context) {
	agentID := cmp.Or(rec.AgentID(r), m.Client)
	if agentID == "" {
		rec.skipped.Add(1)
		return nil, r.Context()
	}
	call := &Call{recorder: rec, part: m.Part, record: rec.newRecord(r, agentID)}
	call.ownShare(call.record.RequestHeaders)
	to := &call.record
	to.Path, to.Principal, to.TraceID = r.URL.EscapedPath(), m.Principal, cmp.Or(traceID(m.Traceparent), to.TraceID)
	to.Operation, to.Target, to.Effect, to.DryRun = m.Operation, m.Target, m.Effect, m.DryRun
	to.ConfirmationToken, to.IdempotencyKey = m.ConfirmationToken, m.IdempotencyKey
	if m.SafeToRepeat {
		to.SafeToRepeat = new(true)
	}
	if m.Arguments != nil {
		digest := sha256.Sum256(m.Arguments)
		to.BodyHash, to.BodyBytes = hex.EncodeToString(digest[:]), new(int64(len(m.Arguments)))
	}
	return call, context.WithValue(r.Context(), callKey{}, call)
}

// ownShare gives each message of an HTTP request its own variant of the request's key and token.
// Otherwise all but the first would pass for retries, or for reuses of the token.
func (c *Call) ownShare(headers map[string]string) {
	for _, name := range []string{"Idempotency-Key", "X-Confirmation-Token"} {
		if c.part > 0 && headers[name] != "" {
			headers[name] += "#" + strconv.Itoa(c.part)
		}
	}
}

// EndMessage queues the record of a call that [Recorder.BeginMessage] began. Where one message
// stands for two steps, call it after each: the second is timed from the end of the first.
func (c *Call) EndMessage(reply Reply) {
	if c == nil {
		return
	}
	c.mu.Lock()
	r := c.record
	c.record.Time = time.Now()
	c.mu.Unlock()

	r.Status, r.ResponseHeaders = reply.Status, pick(reply.Header, c.recorder.responseHeaders)
	c.ownShare(r.ResponseHeaders)
	r.RequestID = cmp.Or(reply.Header.Get("X-Request-Id"), r.RequestID)
	r.Outcome, r.ErrorCode = cmp.Or(r.Outcome, reply.Outcome), cmp.Or(r.ErrorCode, reply.ErrorCode)
	r.TokenIssued = cmp.Or(r.TokenIssued, reply.TokenIssued)
	if r.Status == statusClientClosed {
		r.TokenIssued, r.Outcome = "", "" // the agent never got them
	}
	c.recorder.finish(&r)
}
