package format

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message walks the fields of a protobuf message without copying any. OTLP's
// generated types would allocate for every attribute of every span, most of
// which are of no use here.
type message struct {
	rest      []byte
	malformed *bool // shared by all the messages of a payload

	tag    uint64 // of the current field
	number uint64 // its value, if a number
	bytes  []byte // its value, if not
}

// Tags are a field's number, shifted, and its wire type.
const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)

	keyValueKey   = 1<<3 | delimited
	keyValueValue = 2<<3 | delimited
	listValues    = 1<<3 | delimited // of ArrayValue and KeyValueList

	anyString = 1<<3 | delimited
	anyBool   = 2<<3 | varint
	anyInt    = 3<<3 | varint
	anyDouble = 4<<3 | fixed64
	anyArray  = 5<<3 | delimited
	anyKVList = 6<<3 | delimited
	anyBytes  = 7<<3 | delimited
)

func (m *message) next() bool {
	b := m.rest
	if len(b) == 0 {
		return false
	}
	// Nearly every field has a one-byte tag and a one-byte length.
	if len(b) >= 2 && b[0]&0x87 == byte(delimited) && b[1] < 0x80 && int(b[1]) <= len(b)-2 {
		m.tag, m.bytes, m.rest = uint64(b[0]), b[2:2+b[1]], b[2+b[1]:]
		return true
	}
	number, wireType, n := protowire.ConsumeTag(b)
	if n > 0 {
		b, m.tag = b[n:], protowire.EncodeTag(number, wireType)
		switch wireType {
		case protowire.VarintType:
			m.number, n = protowire.ConsumeVarint(b)
		case protowire.Fixed64Type:
			m.number, n = protowire.ConsumeFixed64(b)
		case protowire.BytesType:
			m.bytes, n = protowire.ConsumeBytes(b)
		default:
			n = protowire.ConsumeFieldValue(number, wireType, b)
		}
	}
	if n < 0 {
		*m.malformed, m.rest = true, nil
		return false
	}
	m.rest = b[n:]
	return true
}

// inner returns the current field as a message.
func (m *message) inner() message { return message{rest: m.bytes, malformed: m.malformed} }

// enter moves to the first field inside the current one.
func (m *message) enter() bool {
	m.rest, m.tag = m.bytes, 0
	return m.next()
}

// keyValue takes apart the current field, a KeyValue. Its value is an AnyValue.
func (m *message) keyValue() (name, value []byte) {
	// Nearly every one is a short key and a short value. The SDKs write them in that order, and pdata in the other.
	if b := m.bytes; len(b) >= 4 && len(b) < 0x80 {
		if at := 2 + int(b[1]); at+2 <= len(b) && at+2+int(b[at+1]) == len(b) {
			switch first, second := uint64(b[0]), uint64(b[at]); {
			case first == keyValueKey && second == keyValueValue:
				return b[2:at], b[at+2:]
			case first == keyValueValue && second == keyValueKey:
				return b[at+2:], b[2:at]
			}
		}
	}
	for pair := (message{rest: m.bytes, malformed: m.malformed}); pair.next(); {
		switch pair.tag {
		case keyValueKey:
			name = pair.bytes
		case keyValueValue:
			value = pair.bytes
		}
	}
	return name, value
}

// collectAttribute takes in the current field of m, a KeyValue. It descends
// only into the keys of the vocabulary, which bounds the recursion.
func (e *entry) collectAttribute(m *message, parent *key) {
	name, anyValue := m.keyValue()
	k := e.child(parent, borrow(name))
	if k.id == 0 && !k.isHeader && k.children == nil {
		return
	}
	value := message{rest: anyValue, malformed: m.malformed}
	value.next()
	if value.tag == anyKVList && k.children != nil {
		e.set(k, "", container)
		e.collectList(&value, k)
		return
	}
	if value.tag == anyArray && !k.native && value.enter() && value.tag == listValues {
		value.enter()
	}
	switch value.tag {
	case anyString, anyBytes:
		e.set(k, borrow(value.bytes), scalar)
	case anyInt:
		e.set(k, e.keep(strconv.AppendInt(*e.numbers, int64(value.number), 10)), scalar)
	case anyDouble:
		e.set(k, e.keep(strconv.AppendFloat(*e.numbers, math.Float64frombits(value.number), 'f', -1, 64)), scalar)
	case anyBool:
		e.set(k, strconv.FormatBool(value.number != 0), boolean)
	case anyArray, anyKVList:
		e.set(k, "", container)
	default:
		e.set(k, "", scalar)
	}
}

// collectList takes in the current field of m, a KeyValueList.
func (e *entry) collectList(m *message, parent *key) {
	for list := m.inner(); list.next(); {
		if list.tag == listValues {
			e.collectAttribute(&list, parent)
		}
	}
}
