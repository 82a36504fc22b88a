// Package format turns the bytes of a log into request records. It recognises
// each record's format by itself, and stores nothing.
package format

import (
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// A Sink is told the outcome of every entry in a log, in order. Records are
// borrowed: they and their strings are reused once the call returns.
type Sink interface {
	// Accept takes a complete record. An error stops the decoding.
	Accept(Position, *request.Record) error
	// Skip takes an entry that is no agent's request: a person's, or a start-up
	// message. The record holds what request.ErrNoAgent says, as far as that is known.
	Skip(Position, *request.Record)
	// Reject takes an entry that could not be read.
	Reject(at Position, field, message string)
	// Warn takes a remark on the log as a whole, each at most once for a log.
	Warn(message string)
}

// Position is where an entry starts.
type Position struct {
	Line    int  // from 1
	Index   int  // from 0, among the entries that start on that line
	Gateway bool // the entry is in a gateway's format
	// Nameless means that the format has no place for an agent id.
	Nameless bool
}

// Problem says why an entry was rejected. It never quotes a secret.
type Problem struct {
	Line    int    `json:"line"`
	Field   string `json:"field"`
	Message string `json:"message"`
}

// Defaults fill in what a record leaves out.
type Defaults struct {
	Service string    // "default" if empty
	AgentID string    // for native records only
	Arrived time.Time // stands in for a missing time where a header is a date; Record.Time stays zero
	// IdentifyBy outranks that of the service's configuration.
	IdentifyBy request.IdentifyBy
	// FallBack says that the log has no agent id, so that any identifier will do where none is configured.
	FallBack bool
	// Secrets masks what is stored in clear. Where nothing is stored, it may be nil.
	Secrets *request.Secrets
}
