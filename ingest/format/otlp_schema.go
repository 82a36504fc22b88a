package format

import (
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
)

// A schema lists the fields of one of OTLP's messages.
type schema struct {
	fields []schemaField
	byName map[string]int // in camelCase and in snake_case
	always uint32         // a bit for each field that is written even if the JSON leaves it out
}

type schemaField struct {
	name   string
	number protowire.Number
	holds  valueType
	of     *schema          // of a message
	names  map[string]int32 // of an enum's values

	repeated   bool
	oneOf      bool // it shares its place with the field before it, or is the first of several that do
	deprecated bool // it shares its place with the field before it, and counts only if that is empty

	// Filled in by define.
	place   uint8  // in the order of writing, which is from the last to the first
	tag     uint64 // in protobuf
	written string // `"name":`
}

type valueType uint8

const (
	aMessage valueType = iota
	aString
	aTraceID
	aSpanID
	someBytes
	aDouble
	aFixed64
	aFixed32
	aBool
	anInt64
	anInt32
	aUint32
	anEnum
)

func (t valueType) wireType() protowire.Type {
	switch t {
	case aMessage, aString, aTraceID, aSpanID, someBytes:
		return protowire.BytesType
	case aDouble, aFixed64:
		return protowire.Fixed64Type
	case aFixed32:
		return protowire.Fixed32Type
	default:
		return protowire.VarintType
	}
}

var tracesSchema, logsSchema = otlpSchemas()

// otlpSchemas describes the two export requests. A record that has no id is known by a digest of its
// protobuf, so a change to a span's or a log record's fields, or to their order, changes stored identities.
// Both are as in the Collector's pdata.
func otlpSchemas() (traces, logs *schema) {
	type field = schemaField
	plain := func(name string, number protowire.Number, holds valueType) field {
		return field{name: name, number: number, holds: holds}
	}
	one := func(name string, number protowire.Number, of *schema) field {
		return field{name: name, number: number, of: of}
	}
	many := func(name string, number protowire.Number, of *schema) field {
		return field{name: name, number: number, of: of, repeated: true}
	}
	message := func(fields ...field) *schema { return new(schema).define(fields...) }

	anyValue := new(schema)
	keyValue := message(plain("key", 1, aString), one("value", 2, anyValue), plain("keyStrindex", 3, anInt32))
	anyValue.define(
		field{name: "stringValue", number: 1, holds: aString, oneOf: true},
		field{name: "boolValue", number: 2, holds: aBool, oneOf: true},
		field{name: "intValue", number: 3, holds: anInt64, oneOf: true},
		field{name: "doubleValue", number: 4, holds: aDouble, oneOf: true},
		field{name: "arrayValue", number: 5, of: message(many("values", 1, anyValue)), oneOf: true},
		field{name: "kvlistValue", number: 6, of: message(many("values", 1, keyValue)), oneOf: true},
		field{name: "bytesValue", number: 7, holds: someBytes, oneOf: true},
		field{name: "stringValueStrindex", number: 8, holds: anInt32, oneOf: true},
	)
	attributes := func(number protowire.Number) field { return many("attributes", number, keyValue) }
	dropped := func(number protowire.Number) field { return plain("droppedAttributesCount", number, aUint32) }

	event := message(plain("timeUnixNano", 1, aFixed64), plain("name", 2, aString), attributes(3), dropped(4))
	link := message(plain("traceId", 1, aTraceID), plain("spanId", 2, aSpanID), plain("traceState", 3, aString),
		attributes(4), dropped(5), plain("flags", 6, aFixed32))
	status := message(plain("message", 2, aString),
		field{name: "code", number: 3, holds: anEnum, names: enum("STATUS_CODE_", "UNSET OK ERROR")})
	kinds := enum("SPAN_KIND_", "UNSPECIFIED INTERNAL SERVER CLIENT PRODUCER CONSUMER")
	span := message(
		plain("traceId", 1, aTraceID), plain("spanId", 2, aSpanID), plain("traceState", 3, aString),
		plain("parentSpanId", 4, aSpanID), plain("flags", 16, aFixed32), plain("name", 5, aString),
		field{name: "kind", number: 6, holds: anEnum, names: kinds},
		plain("startTimeUnixNano", 7, aFixed64), plain("endTimeUnixNano", 8, aFixed64), attributes(9), dropped(10),
		many("events", 11, event), plain("droppedEventsCount", 12, aUint32),
		many("links", 13, link), plain("droppedLinksCount", 14, aUint32), one("status", 15, status),
	)

	severities := enum("SEVERITY_NUMBER_", "UNSPECIFIED TRACE TRACE2 TRACE3 TRACE4 DEBUG DEBUG2 DEBUG3 DEBUG4 "+
		"INFO INFO2 INFO3 INFO4 WARN WARN2 WARN3 WARN4 ERROR ERROR2 ERROR3 ERROR4 FATAL FATAL2 FATAL3 FATAL4")
	severities["SEVERITY_NUMBER_TRACE "] = 1 // as pdata spells it
	logRecord := message(
		plain("timeUnixNano", 1, aFixed64), plain("observedTimeUnixNano", 11, aFixed64),
		field{name: "severityNumber", number: 2, holds: anEnum, names: severities}, plain("severityText", 3, aString),
		one("body", 5, anyValue), attributes(6), dropped(7), plain("flags", 8, aFixed32),
		plain("traceId", 9, aTraceID), plain("spanId", 10, aSpanID), plain("eventName", 12, aString),
	)

	entity := message(plain("schemaUrl", 1, aString), plain("type", 2, aString),
		field{name: "idKeys", number: 3, holds: aString, repeated: true},
		field{name: "descriptionKeys", number: 4, holds: aString, repeated: true})
	resource := message(attributes(1), dropped(2), many("entityRefs", 3, entity))
	scope := message(plain("name", 1, aString), plain("version", 2, aString), attributes(3), dropped(4))
	export := func(signal string, items field) *schema {
		scoped := message(one("scope", 1, scope), items, plain("schemaUrl", 3, aString))
		return message(many("resource"+signal, 1, message(
			one("resource", 1, resource), many("scope"+signal, 2, scoped),
			field{name: "deprecatedScope" + signal, number: 2, of: scoped, repeated: true, deprecated: true},
			plain("schemaUrl", 3, aString),
		)))
	}
	return export("Spans", many("spans", 2, span)), export("Logs", many("logRecords", 2, logRecord))
}

func (s *schema) define(fields ...schemaField) *schema {
	s.fields, s.byName = fields, map[string]int{}
	for i := range fields {
		f := &fields[i]
		f.place, f.tag, f.written = uint8(i), protowire.EncodeTag(f.number, f.holds.wireType()), `"`+f.name+`":`
		if i > 0 && (f.oneOf || f.deprecated) {
			f.place = fields[i-1].place
		}
		if f.holds == aTraceID || f.holds == aSpanID || f.holds == aMessage && !f.repeated && !f.oneOf {
			s.always |= 1 << i
		}
		s.byName[f.name], s.byName[snakeCase(f.name)] = i, i
	}
	return s
}

// enum numbers the words from 0.
func enum(prefix, words string) map[string]int32 {
	names := map[string]int32{}
	for i, word := range strings.Fields(words) {
		names[prefix+word] = int32(i)
	}
	return names
}

func snakeCase(camelCase string) string {
	var name strings.Builder
	for _, r := range camelCase {
		if unicode.IsUpper(r) {
			name.WriteByte('_')
		}
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}
