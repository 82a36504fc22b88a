package request

import (
	"fmt"
	"slices"
)

// Field names one value that a log can hold about a request.
type Field uint8

// The fields of the native record, then those that only feed one of them.
const (
	Time Field = iota
	Service
	AgentID
	Method
	Path
	Status
	Duration
	RequestID
	TraceID
	UserAgent
	Principal
	Route
	DryRun
	TokenIssued
	ConfirmationToken
	IdempotencyKey
	Replayed
	RetryCount
	BodyHash
	ErrorCode
	ErrorCategory
	RetryAfter
	RateLimitRemaining
	RateLimitReset
	SpanID
	Query
	Operation
	EffectField
	OutcomeField
	Target
	BodyBytes
	SafeToRepeat
	GRPCStatus

	Attempt      // counts from 1, where RetryCount counts from 0
	RetryAfterMS // outranks RetryAfter
	RateLimit    // the IETF header that holds both what remains and the reset
	MethodOverride
	MCPSession // read only for whether it is there
	MCPMethod
	MCPName // of the tool or prompt, or the resource's URI
	Address // the client's; read only where agents are identified by it

	FieldCount
)

var fieldNames = [FieldCount]string{
	Time: "time", Service: "service", AgentID: "agent_id", Method: "method", Path: "path", Status: "status",
	Duration: "duration_ms", RequestID: "request_id", TraceID: "trace_id", UserAgent: "user_agent",
	Principal: "principal", Route: "route", DryRun: "dry_run", TokenIssued: "token_issued",
	ConfirmationToken: "confirmation_token", IdempotencyKey: "idempotency_key", Replayed: "replayed",
	RetryCount: "retry_count", BodyHash: "body_hash", ErrorCode: "error_code", ErrorCategory: "error_category",
	RetryAfter: "retry_after", RateLimitRemaining: "ratelimit_remaining", RateLimitReset: "ratelimit_reset",
	SpanID: "span_id", Query: "query", Attempt: "attempt", RetryAfterMS: "retry_after_ms", RateLimit: "ratelimit",
	Operation: "operation", EffectField: "effect", OutcomeField: "outcome", Target: "target", BodyBytes: "body_bytes",
	SafeToRepeat: "safe_to_repeat", GRPCStatus: "grpc_status", MethodOverride: "method_override",
	MCPSession: "mcp_session", MCPMethod: "mcp_method", MCPName: "mcp_name", Address: "address",
}

// String returns the field's name in records and in the configuration.
func (f Field) String() string { return fieldNames[f] }

// Native reports whether the native record has a key for the field.
func (f Field) Native() bool { return f < Attempt }

// Boolean reports whether the field is true or false.
func (f Field) Boolean() bool { return f == DryRun || f == Replayed || f == SafeToRepeat }

// Secret reports whether the field is only ever stored as a keyed hash.
func (f Field) Secret() bool {
	return f == TokenIssued || f == ConfirmationToken || f == IdempotencyKey || f == BodyHash || f == Query
}

// MarshalText writes the field's name.
func (f Field) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads a field's name.
func (f *Field) UnmarshalText(name []byte) error {
	i := slices.Index(fieldNames[:], string(name))
	if i < 0 {
		return fmt.Errorf("%q is not a field of the request record; docs/record.md lists them", name)
	}
	*f = Field(i)
	return nil
}

// Names is a list of names, best first. In YAML a single name needs no brackets.
type Names []string

// UnmarshalYAML reads one name or a list.
func (n *Names) UnmarshalYAML(decode func(any) error) error {
	var name string
	if decode(&name) == nil {
		*n = Names{name}
		return nil
	}
	return decode((*[]string)(n))
}

// Fault says why a draft makes no record. It quotes nothing that could be secret.
type Fault struct {
	Field   Field
	Message string
}

func faultf(field Field, format string, args ...any) *Fault {
	return &Fault{field, field.String() + " " + fmt.Sprintf(format, args...)}
}
