package ingest

import (
	"encoding/json"

	"github.com/agentvitals/agentvitals/ingest/format"
)

const (
	// listed is how many errors and warnings a result spells out.
	listed = 20
	// briefBytes keeps a whole reply, with its headers and a refusal's own words, under the
	// 4,096 bytes that Fluent Bit reads. It takes a longer one for a failure, and retries for ever.
	briefBytes = 2500
)

// Result is what became of a log's entries.
type Result struct {
	Accepted int              `json:"accepted"`
	Rejected int              `json:"rejected"`
	Skipped  int              `json:"skipped"`
	Errors   []format.Problem `json:"errors"`
	Warnings []string         `json:"warnings"`

	fromGateway bool // some rejected line is in a gateway's format
}

// Unusable reports whether lines were rejected and none was understood.
func (r Result) Unusable() bool { return r.Rejected > 0 && r.Accepted+r.Skipped == 0 }

// brief returns the result with as many of its errors and warnings as fit in briefBytes, and always the first error.
func (r Result) brief() Result {
	for len(r.Errors) > 1 || len(r.Warnings) > 0 {
		if encoded, _ := json.Marshal(r); len(encoded) <= briefBytes { // text and numbers cannot fail
			break
		}
		if len(r.Errors) > max(len(r.Warnings), 1) {
			r.Errors = r.Errors[:len(r.Errors)-1]
		} else {
			r.Warnings = r.Warnings[:len(r.Warnings)-1]
		}
	}
	return r
}
