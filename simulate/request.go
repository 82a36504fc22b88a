package simulate

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// Request is one simulated request: what a log shows of it, and what the agent was really doing.
type Request struct {
	request.Record

	// Retry is true for each attempt after the first.
	Retry bool
	// Follows is the status of the attempt before a retry, and Waited whether it then heeded a Retry-After.
	Follows uint16
	Waited  bool
	// Unsafe is true for a retry that may apply a write a second time.
	Unsafe bool
	// Informed is true for a retry that polls, or follows a fresh read. Stale is true for one that lacks that read.
	Informed, Stale bool
	// Duplicate is true if it creates the same thing again, and Misdirected if its token is for another resource.
	Duplicate, Misdirected bool
	// Spent is true if the agent has already confirmed with the token that it presents.
	Spent bool
	// ToolCall is true if its log shows it as a call of an MCP tool.
	ToolCall bool
}

// AppendJSON appends the request as a native record, leaving out the fields that are absent.
func (r *Request) AppendJSON(b []byte) []byte {
	if r.ToolCall {
		r = asToolCall(*r)
	}
	b = r.Time.AppendFormat(append(b, `{"time":"`...), time.RFC3339Nano)
	b = appendField(append(b, '"'), "service", r.Service)
	b = appendField(b, "agent_id", r.AgentID)
	b = appendField(b, "method", r.Method)
	if r.Query == "" {
		b = appendField(b, "path", r.Path)
	} else {
		b = appendField(b, "path", r.Path+"?"+r.Query)
	}
	b = strconv.AppendUint(append(b, `,"status":`...), uint64(r.Status), 10)
	b = strconv.AppendFloat(append(b, `,"duration_ms":`...), r.DurationMS, 'f', -1, 64)
	b = appendField(b, "request_id", r.RequestID)
	b = appendField(b, "trace_id", r.TraceID)
	b = appendField(b, "user_agent", r.UserAgent)
	b = appendField(b, "principal", r.Principal)
	b = appendField(b, "token_issued", r.TokenIssued)
	b = appendField(b, "confirmation_token", r.ConfirmationToken)
	b = appendField(b, "idempotency_key", r.IdempotencyKey)
	b = appendField(b, "body_hash", r.BodyHash)
	b = appendField(b, "error_code", r.ErrorCode)
	b = appendField(b, "error_category", r.ErrorCategory)
	b = appendField(b, "ratelimit_remaining", r.RateLimitRemaining)
	b = appendField(b, "operation", r.Operation)
	b = appendField(b, "target", r.Target)
	if r.Outcome == request.Failed {
		b = append(b, `,"outcome":"failed"`...)
	}
	if r.DryRun {
		b = append(b, `,"dry_run":true`...)
	}
	if r.Replayed {
		b = append(b, `,"replayed":true`...)
	}
	if r.RetryCount > 0 {
		b = strconv.AppendUint(append(b, `,"retry_count":`...), uint64(r.RetryCount), 10)
	}
	if r.RetryAfter > 0 {
		b = strconv.AppendInt(append(b, `,"retry_after":`...), int64(r.RetryAfter/time.Second), 10)
	}
	return append(b, '}')
}

// appendField goes through encoding/json only for text that needs escaping,
// since a benchmark's load has to cost less to make than to take in.
func appendField(b []byte, name, text string) []byte {
	if text == "" {
		return b
	}
	b = append(append(append(b, `,"`...), name...), `":`...)
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // a string always encodes
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), text...), '"')
}
