// Package metrics owns the numbers: the catalogue that declares each count, the
// refresher that computes them in ClickHouse, and the queries that read them back
// together with the requests behind them.
package metrics

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Count is one of the things that are counted. The zero value is Requests.
type Count uint8

// AllCounts returns every count, in the catalogue's order.
func AllCounts() []Count { return countsWhere(func(Count) bool { return true }) }

// FailureReasons returns the counts that split ConfirmationFailures. Each failure is in exactly one.
func FailureReasons() []Count { return countsWhere(func(c Count) bool { return c.Reason() != "" }) }

func countsWhere(wanted func(Count) bool) []Count {
	var counts []Count
	for c := range numCounts {
		if wanted(c) {
			counts = append(counts, c)
		}
	}
	return counts
}

// Names returns the name of each of counts.
func Names(counts []Count) []string {
	names := make([]string, len(counts))
	for i, c := range counts {
		names[i] = c.String()
	}
	return names
}

// ParseCount returns the count with a name.
func ParseCount(name string) (Count, error) {
	for c := range numCounts {
		if catalogue[c].name == name {
			return c, nil
		}
	}
	return 0, fmt.Errorf("%q is not a count", name)
}

// String returns the count's name, as in JSON, SQL and `only`.
func (c Count) String() string { return catalogue[c].name }

// Title returns the count's label, such as "Unsafe retries".
func (c Count) Title() string { return catalogue[c].title }

// Help says in a sentence or two which requests are in the count.
func (c Count) Help() string { return catalogue[c].help }

// Reason returns the count's key under failure_reasons, or "" if it is not one of FailureReasons.
func (c Count) Reason() string { return catalogue[c].reason }

// Needs returns the fields without which the count cannot be known.
func (c Count) Needs() Fields { return catalogue[c].needs }

// Visible reports whether the count can be known from a log that lacks the hidden fields.
func (c Count) Visible(hidden Fields) bool { return !hidden.Has(c.Needs()) }

// MarshalText writes the count's name.
func (c Count) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads a count's name.
func (c *Count) UnmarshalText(name []byte) (err error) {
	*c, err = ParseCount(string(name))
	return err
}

// Counts holds a number for each Count.
type Counts [numCounts]uint64

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	for i, n := range other {
		c[i] += n
	}
}

// Subtract takes other, which was added before, from c.
func (c *Counts) Subtract(other *Counts) {
	for i, n := range other {
		c[i] -= n
	}
}

// PackedCounts are Counts in a few bytes each, for keeping those of many agents.
type PackedCounts string

// Pack returns a copy of the counts.
func (c *Counts) Pack() PackedCounts {
	packed := make([]byte, 0, 2*len(c))
	for _, n := range c {
		packed = binary.AppendUvarint(packed, n)
	}
	return PackedCounts(packed)
}

// Unpack returns the counts that were packed.
func (p PackedCounts) Unpack() (c Counts) {
	for i, rest := 0, []byte(p); len(rest) > 0; i++ {
		n, size := binary.Uvarint(rest)
		c[i], rest = n, rest[size:]
	}
	return c
}

// packedSums returns an expression for Counts.Scan that adds up the wanted counts, or all if none is named.
//
// The driver's cost is by the column, so the counts travel as one string of little-endian numbers.
func packedSums(wanted ...Count) string {
	if len(wanted) == 0 {
		wanted = AllCounts()
	}
	var terms [numCounts]string
	for c := range terms {
		terms[c] = "0"
	}
	for _, c := range wanted {
		terms[c] = "sum(" + c.String() + ")"
	}
	return "reinterpretAsString([" + strings.Join(terms[:], ", ") + "])"
}

// Scan reads the value of packedSums, from which ClickHouse cuts the trailing zero bytes.
func (c *Counts) Scan(value any) error {
	var whole [8 * int(numCounts)]byte
	packed, ok := value.(string)
	if !ok || len(packed) > len(whole) {
		return fmt.Errorf("a %T is not a row of counts", value)
	}
	copy(whole[:], packed)
	for i := range c {
		c[i] = binary.LittleEndian.Uint64(whole[8*i:])
	}
	return nil
}
