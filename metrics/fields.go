package metrics

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// Fields is a set of the parts of a request that a log may lack.
type Fields uint32

// The fields without which some counts cannot be known.
const (
	FieldTokenIssued Fields = 1 << iota
	FieldConfirmationToken
	FieldIdempotencyKey
	FieldBodyHash
	FieldOperation
	FieldDryRun

	// AllFields holds them all.
	AllFields Fields = 1<<iota - 1
)

type fieldDeclaration struct {
	name string
	// log says what to log so that the field shows, and hides what is unknown until then.
	log, hides string
	// hiddenBy, if set, counts the requests that lack the field, and one of those hides it for its agent.
	// Any other field is hidden for a whole service, until a request has had the column logs_NAME set.
	hiddenBy *Count
}

// fieldDeclarations are in the order of the bits.
var fieldDeclarations = [...]fieldDeclaration{
	{
		name: "token_issued", log: "the X-Confirmation-Token response header",
		hides: "token consumption and token misuse",
	},
	{
		name: "confirmation_token", log: "the X-Confirmation-Token request header",
		hides: "confirmation failures, token consumption and token misuse",
	},
	{
		name: "idempotency_key", log: "the Idempotency-Key request header",
		hides: "unsafe retries and writes without a key",
	},
	{name: "body_hash", log: "a digest of the request body as body_hash", hides: "duplicate writes"},
	{
		name: "operation", log: "the MCP tool or GraphQL field as operation",
		hides: "what the requests of unknown effect did", hiddenBy: new(UnknownEffects),
	},
	{
		name: "dry_run", log: "whether each write is a dry run (in Kubernetes, audit deletes at the Request level)",
		hides: "which writes were dry runs", hiddenBy: new(PossibleDryRuns),
	},
}

// Has reports whether the set holds any of others.
func (f Fields) Has(others Fields) bool { return f&others != 0 }

// Each returns the set's fields one by one.
func (f Fields) Each() []Fields {
	var each []Fields
	for ; f != 0; f &= f - 1 {
		each = append(each, f&-f)
	}
	return each
}

// Names returns the names of the set's fields. It is never nil.
func (f Fields) Names() []string {
	names := []string{}
	for _, field := range f.Each() {
		names = append(names, field.declaration().name)
	}
	return names
}

// String joins the names with commas.
func (f Fields) String() string { return strings.Join(f.Names(), ", ") }

// Advice says what to log so that the set's first field shows, and what is unknown until then.
func (f Fields) Advice() (log, hides string) {
	d := f.declaration()
	return d.log, d.hides
}

func (f Fields) declaration() *fieldDeclaration {
	return &fieldDeclarations[bits.TrailingZeros32(uint32(f))]
}

// MarshalJSON writes a list of names.
func (f Fields) MarshalJSON() ([]byte, error) { return json.Marshal(f.Names()) }

// UnmarshalJSON reads a list of names.
func (f *Fields) UnmarshalJSON(text []byte) error {
	var names []string
	if err := json.Unmarshal(text, &names); err != nil {
		return err
	}
	*f = 0
	for _, name := range names {
		bit := slices.Index(AllFields.Names(), name)
		if bit < 0 {
			return fmt.Errorf("%q is not a field that a log may lack", name)
		}
		*f |= 1 << bit
	}
	return nil
}
