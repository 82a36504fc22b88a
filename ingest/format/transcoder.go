package format

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A transcoder turns OTLP's JSON into the very bytes of protobuf that the Collector's pdata makes of it,
// whatever the order of its keys. It does so in one pass, and builds no tree.
type transcoder struct {
	cursor
	out     []byte
	members []member // of the objects that are open, the innermost last
	moved   []byte   // a message whose fields are being put in order
}

// A member is what one key of an object became.
type member struct {
	from, to     uint32 // in out; equal for a value that protobuf leaves out
	field, place uint8
}

// transcode reads the payload that text starts with, and returns protobuf that lasts until the next call.
// The size is that of the JSON, or 0 if it is malformed or beyond a limit.
func (t *transcoder) transcode(text []byte, request *schema) (protobuf []byte, size int) {
	t.cursor = cursor{text: borrow(text), maxOpened: maxObjects(len(text)), unescaped: t.unescaped}
	t.out = t.out[:0]
	t.need(t.peek() == '{')
	t.message(request)
	if t.text = ""; t.failed || t.opened > maxObjects(t.at) {
		return nil, 0
	}
	return t.out, t.at
}

// release lets go of the memory that an unusually large payload took.
func (t *transcoder) release() {
	const keptBytes, keptMembers = 4 << 20, 1 << 10
	if cap(t.out)+cap(t.moved)+cap(t.unescaped) > keptBytes || cap(t.members) > keptMembers {
		*t = transcoder{}
	}
}

// message writes the fields of the object that is next.
func (t *transcoder) message(s *schema) {
	start, first, missing := len(t.out), len(t.members), s.always
	i := -1
	for more := t.open('{', '}'); more; more = t.more('}') {
		if i = t.field(s, i+1); i < 0 {
			t.skip()
			continue
		}
		f, from := &s.fields[i], len(t.out)
		if f.repeated {
			for more := t.open('[', ']'); more; more = t.more(']') {
				t.value(f)
			}
		} else {
			t.value(f)
		}
		t.members = append(t.members, member{uint32(from), uint32(len(t.out)), uint8(i), f.place})
		missing &^= 1 << i
	}
	for ; missing != 0; missing &= missing - 1 {
		i, from := bits.TrailingZeros32(missing), len(t.out)
		t.out = append(t.out, byte(s.fields[i].tag), 0)
		t.members = append(t.members, member{uint32(from), uint32(len(t.out)), uint8(i), s.fields[i].place})
	}
	if len(t.members)-first > 1 && !t.failed {
		t.arrange(s, start, t.members[first:])
	}
	t.members = t.members[:first]
}

// field reads a member's name and returns its index, or -1 if it is unknown. Exporters tend to
// keep to the schema's order, so the fields from the likeliest on are tried before the map.
func (t *transcoder) field(s *schema, likeliest int) int {
	if t.peek(); t.at+1 < len(t.text) {
		rest := t.text[t.at:]
		for i := likeliest; i < len(s.fields); i++ {
			if written := s.fields[i].written; written[1] == rest[1] && strings.HasPrefix(rest, written) {
				t.at += len(written)
				return i
			}
		}
	}
	if i, known := s.byName[t.name()]; known {
		return i
	}
	return -1
}

// arrange rewrites the message at the end of out with its fields in the order of writing.
func (t *transcoder) arrange(s *schema, start int, members []member) {
	rising := true
	for i := 1; i < len(members); i++ {
		rising = rising && members[i-1].place < members[i].place
	}
	if rising {
		slices.Reverse(members)
	} else {
		slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(b.place, a.place) })
		members = s.withoutOverridden(members)
	}
	moved, out := append(t.moved[:0], t.out[start:]...), t.out[:start]
	for _, m := range members {
		out = append(out, moved[int(m.from)-start:int(m.to)-start]...)
	}
	t.moved, t.out = moved, out
}

// withoutOverridden settles between sorted members that share a place. Lists are joined.
// Of other values the last counts, though an empty message overrides nothing.
func (s *schema) withoutOverridden(members []member) []member {
	kept, samePlace := members[:0], 0 // where those of the current place start in kept
	for _, m := range members {
		if len(kept) == samePlace || kept[samePlace].place != m.place {
			samePlace = len(kept)
		}
		f, size := &s.fields[m.field], m.to-m.from
		switch {
		case f.repeated && size == 0:
		case len(kept) == samePlace, f.repeated && kept[samePlace].field == m.field:
			kept = append(kept, m)
		case f.deprecated, f.holds == aMessage && !f.oneOf && size == 2 && !f.repeated:
		default:
			kept = append(kept[:samePlace], m)
		}
	}
	return kept
}

// value writes the value that is next as a field, unless it is a zero that protobuf leaves out.
func (t *transcoder) value(f *schemaField) {
	keepZero := f.oneOf || f.repeated
	if f.holds == aString {
		var text string
		if t.peek() == '"' || !t.take("null") {
			text = t.quoted()
		}
		if text != "" || keepZero {
			t.out = append(binary.AppendUvarint(append(t.out, byte(f.tag)), uint64(len(text))), text...)
		}
		return
	}
	if f.tag&7 == delimited {
		t.out = append(t.out, byte(f.tag), 0)
		start := len(t.out)
		if f.holds == aMessage {
			t.message(f.of)
		} else {
			t.encoded(f.holds)
		}
		t.setLength(start)
		return
	}
	n := t.numeric(f)
	if n == 0 && !keepZero {
		return
	}
	switch t.out = binary.AppendUvarint(t.out, f.tag); f.tag & 7 {
	case varint:
		t.out = binary.AppendUvarint(t.out, n)
	case fixed64:
		t.out = binary.LittleEndian.AppendUint64(t.out, n)
	default:
		t.out = binary.LittleEndian.AppendUint32(t.out, uint32(n))
	}
}

// setLength puts the length of what follows start before it, where one byte was left for it.
func (t *transcoder) setLength(start int) {
	size := len(t.out) - start
	if size < 0x80 {
		t.out[start-1] = byte(size)
		return
	}
	var length [binary.MaxVarintLen64]byte
	t.out = slices.Replace(t.out, start-1, start, protowire.AppendVarint(length[:0], uint64(size))...)
}

// encoded writes the bytes of a string in base64, or those of an id in hex. An id of zeros has none.
func (t *transcoder) encoded(holds valueType) {
	text, start := t.quoted(), len(t.out)
	var err error
	if holds == someBytes {
		t.out, err = base64.StdEncoding.AppendDecode(t.out, []byte(text))
		t.need(err == nil)
		return
	}
	size := 8
	if holds == aTraceID {
		size = 16
	}
	t.out, err = hex.AppendDecode(t.out, []byte(text))
	t.need(err == nil && (text == "" || len(text) == 2*size))
	if isZeros(t.out[start:]) {
		t.out = t.out[:start]
	}
}

// numeric reads a boolean, an enum's name, or a number that may be in quotes, and returns its bits.
func (t *transcoder) numeric(f *schemaField) uint64 {
	if f.holds == aBool {
		if t.take("true") {
			return 1
		}
		t.need(t.take("false"))
		return 0
	}
	var text string
	quoted := t.peek() == '"'
	if quoted {
		text = t.quoted()
	} else {
		text = t.number()
	}
	switch {
	case f.holds == anEnum && quoted:
		n, known := f.names[text]
		t.need(known)
		return uint64(n)
	case f.holds == aDouble:
		n, err := strconv.ParseFloat(text, 64)
		t.need(err == nil)
		return math.Float64bits(n)
	}
	size := 32
	if f.holds == aFixed64 || f.holds == anInt64 {
		size = 64
	}
	if f.holds == aFixed64 || f.holds == aFixed32 || f.holds == aUint32 {
		n, err := strconv.ParseUint(text, 10, size)
		t.need(err == nil)
		return n
	}
	n, err := strconv.ParseInt(text, 10, size)
	t.need(err == nil)
	return uint64(n)
}
