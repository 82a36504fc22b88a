package request

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Identity is what tells a request from every other. It comes from the line as
// it was written, and not from what the configuration makes of it.
type Identity struct {
	// Text is equal for equal lines. It holds secrets.
	Text string
	// WholeSeconds means that the time has no fraction, so two equal lines may well be two requests.
	WholeSeconds bool
	// Unzoned means that under another time_zone the same line has another time.
	Unzoned bool
}

// identifying lists the fields that, with its time, request id, status and duration, make up the identity
// of a record that is Identified. Each is taken as the line states it and from its usual headers, so
// that neither the names in the configuration nor a shipper's way of writing the line changes anything.
var identifying = slices.Concat(identifyingWords, []Field{
	SpanID, TraceID, AgentID, Principal, Path, Query, Operation, Target, BodyHash, TokenIssued, ConfirmationToken,
	IdempotencyKey, MCPMethod, MCPName,
})

// identifyingWords are those whose spelling does not matter: TRUE is true, and 12.0 is 12.
var identifyingWords = []Field{
	Method, MethodOverride, DryRun, Replayed, OutcomeField, GRPCStatus, BodyBytes, RetryCount, Attempt,
}

// firstHeaderTag is above the number of any field, so that a new field changes no identity.
const firstHeaderTag = 128

// identify fills Identified and Identity. It needs the fields as they are before any is masked.
func (b *Builder) identify() {
	d, r := &b.Draft, &b.Record
	if d.Time.IsZero() {
		return
	}
	belowMilliseconds := d.Gateway && !d.WrapperTime && d.Time.Nanosecond()%int(time.Millisecond) != 0
	r.Identified = d.Fields[RequestID] != "" || d.Fields[SpanID] != "" || belowMilliseconds

	text := appendText(appendText(b.identity[:0], r.Service), d.DefaultAgentID)
	if r.Identified || d.WrapperTime {
		text = binary.LittleEndian.AppendUint64(text, uint64(d.Time.Add(d.ZoneOffset).UnixNano()))
	}
	if r.Identified {
		text = b.appendIdentifying(text)
	} else { // with so little to go by, every byte counts
		text = binary.LittleEndian.AppendUint64(text, digestOfEntry(d.Entry))
	}
	b.identity = text
	r.Identity = Identity{Text: borrow(text), WholeSeconds: d.WholeSeconds, Unzoned: d.Unzoned}
}

func (b *Builder) appendIdentifying(text []byte) []byte {
	d := &b.Draft
	status, _ := wholeNumber(d.Fields[Status])
	text = binary.AppendVarint(text, int64(status))
	text = binary.AppendVarint(text, int64(math.Round(d.DurationMS*1000)))
	text = appendText(text, d.Fields[RequestID])
	for i, field := range identifying {
		switch value := d.Fields[field]; {
		case value == "" || b.derived&(1<<field) != 0:
		case i < len(identifyingWords):
			value = strings.TrimSuffix(value, ".0")
			text = appendText(append(text, byte(field)), value)
			for i := len(text) - len(value); i < len(text); i++ {
				text[i] |= 'a' - 'A'
			}
		default:
			text = appendText(append(text, byte(field)), value)
		}
	}
	for i, slot := range b.conventions.identifyingSlots {
		if value := d.Headers[slot].Text; value != "" {
			text = appendText(append(text, firstHeaderTag+byte(i)), value)
		}
	}
	return text
}

func appendText(to []byte, text string) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

// digestOfEntry gives the same for either kind of line ending.
func digestOfEntry(entry []byte) uint64 {
	if entry = bytes.TrimSpace(entry); bytes.IndexByte(entry, '\r') >= 0 {
		entry = bytes.ReplaceAll(entry, []byte("\r"), nil)
	}
	return xxhash.Sum64(entry)
}

// Occurrences counts how often each of a log's lines has come. Equal lines have equal times and so lie
// close together, which lets it forget all but the last 65,536 different ones. Its zero value is empty.
type Occurrences struct{ recent, older map[uint64]int }

const rememberedLines = 1 << 16

// Count returns how often a line, given by a hash, has come.
func (o *Occurrences) Count(line uint64) int { return max(o.recent[line], o.older[line]) }

// Set raises a line's count.
func (o *Occurrences) Set(line uint64, count int) {
	if o.recent == nil || len(o.recent) == rememberedLines {
		o.recent, o.older = map[uint64]int{}, o.recent
	}
	o.recent[line] = count
}
