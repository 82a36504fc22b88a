package metrics

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// Fields is a set of the parts of a request that a log may lack.
type Fields uint8

// The fields without which some counts cannot be known.
const (
	FieldTokenIssued Fields = 1 << iota
	FieldConfirmationToken
	FieldIdempotencyKey
	FieldBodyHash

	// AllFields holds them all.
	AllFields Fields = 1<<iota - 1
)

type fieldDeclaration struct {
	name string
	// log says what to log so that the field shows, and hides what is unknown until then.
	log, hides string
}

// fieldDeclarations are in the order of the bits.
var fieldDeclarations = [...]fieldDeclaration{
	{"token_issued", "the X-Confirmation-Token response header", "token consumption and token misuse"},
	{"confirmation_token", "the X-Confirmation-Token request header",
		"confirmation failures, token consumption and token misuse"},
	{"idempotency_key", "the Idempotency-Key request header", "unsafe retries and writes without a key"},
	{"body_hash", "a digest of the request body as body_hash", "duplicate writes"},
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
	return &fieldDeclarations[bits.TrailingZeros8(uint8(f))]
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
