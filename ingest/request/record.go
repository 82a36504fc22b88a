// Package request owns the request record, and how headers and queries fill it.
package request

import "time"

// Record is one request that an agent made, with its secrets still in clear.
//
// Its strings may point into a decoder's buffers. They are valid only during
// the call that hands the record over, so copy what must outlive it.
type Record struct {
	Time    time.Time // zero if the log gives none
	Service string
	AgentID string
	// SentAgentID is the id that the request gave, if an alias put another in its place.
	SentAgentID string

	Method string // upper case, and after any override; empty if the record has only an operation
	Path   string // without the query
	Query  string // without the "?"; secret
	Route  string
	Status uint16 // 0 means no response or, without LogsStatus, that the record gave only an outcome

	Operation string // empty if it has no name but its method and route
	// Target is empty if the path says it all. One that starts with "?" adds parameters to the path.
	Target  string
	Effect  Effect
	Outcome Outcome
	Logged  Logged

	// With an OpenAPI document: it has no operation of this method and path, or the path does not fit its schema.
	Undocumented, MalformedID bool

	BodyBytes    uint64
	HasBodyBytes bool

	DurationMS float64

	RequestID string
	SpanID    string
	TraceID   string
	UserAgent string
	Principal string

	// RequestsOnly means that it is in no count but that of requests. Its effect
	// is unknown, it ends an MCP session, it was told to go elsewhere, or the brake refused it.
	RequestsOnly bool
	// Write and Destructive say how it counts: by its effect, unless RequestsOnly.
	Write, Destructive bool
	Guarded            bool // it is listed in routes.guarded
	DryRun             bool // only ever true for a write

	SafeToRepeat bool
	// ChecksTarget is true for a read that shows whether a write to its target was applied.
	ChecksTarget bool
	// KnownUnchanged means that it has no body, so that its attempts are alike without a body hash to say so.
	KnownUnchanged bool
	Confirmation   bool // it presents a token in earnest

	TokenIssued       string // secret
	ConfirmationToken string // secret
	IdempotencyKey    string // secret
	BodyHash          string // secret, since a short body can be guessed from its digest
	Replayed          bool
	RetryCount        uint32 // 0 on a first attempt

	ErrorCode     string
	ErrorCategory string

	RetryAfter         time.Duration
	RateLimitRemaining string
	RateLimitReset     string // as sent, since APIs disagree on its unit

	// Identified means that the line is its own identity, wherever it comes. It takes a time,
	// and a request id, a span id or, from a gateway, digits below the millisecond.
	Identified bool
	// AfterSubrequests means that the lines under its request id that fall within its duration were no requests.
	AfterSubrequests bool
	Identity         Identity // zero if the record has no time
}
