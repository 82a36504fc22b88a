package format

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"regexp"
)

const (
	maxPayloadBytes   = 32 << 20
	maxPayloadLine    = 4 << 20 // how far payloadLine reads ahead
	maxPayloadNesting = 64      // OTLP's JSON spends 10 levels on reaching an attribute, and 4 on each one inside it

	// A span written as "{}" is several times as long in protobuf, and is an entry for the sink.
	maxPayloadObjects = 1_500_000
	minBytesPerObject = 10

	// SniffBytes is how much of a file IsOTLPProtobuf needs.
	SniffBytes = 512
)

var (
	otlpJSONKey = regexp.MustCompile(`"resource(Spans|Logs|_spans|_logs)"`)

	errNotOTLPJSON = errors.New("the payload is not valid OTLP JSON; ids must be hex, " +
		"and attributes typed as in {\"stringValue\":…}")
	errNotOTLPProtobuf = errors.New("the payload is not valid OTLP protobuf, or is cut off")
)

// MalformedError is the error of an OTLP payload that cannot be read at all.
type MalformedError struct{ error }

// DecodeOTLP reads an export request of traces or logs, in protobuf or JSON. It returns
// a MalformedError, perhaps after some records, or the error of Accept.
func (d *Decoder) DecodeOTLP(payload []byte, isJSON bool, defaults Defaults, sink Sink) error {
	s := d.open(defaults, sink)
	var err error
	if isJSON {
		payload, err = s.levels[0].transcoder.jsonToProtobuf(bytes.TrimPrefix(payload, byteOrderMark))
	}
	if err == nil {
		err = s.export(payload, wrapping{})
	}
	if err != nil && s.err == nil {
		s.err = MalformedError{err}
	}
	return s.close()
}

// jsonToProtobuf lets one reader serve both encodings, which therefore cannot disagree.
// Its result lasts until the next call.
func (t *transcoder) jsonToProtobuf(payload []byte) ([]byte, error) {
	if payload = bytes.TrimSpace(payload); len(payload) == 0 {
		return nil, nil
	}
	key := otlpJSONKey.Find(payload)
	if key == nil && bytes.IndexByte(payload, '"') >= 0 { // not just empty
		return nil, cmp.Or(checkShape(payload), errors.New("the payload has neither resourceSpans nor resourceLogs"))
	}
	protobuf, size := t.transcode(payload, schemaFor(key))
	if size != len(payload) {
		return nil, cmp.Or(checkShape(payload), errNotOTLPJSON)
	}
	return protobuf, nil
}

func schemaFor(key []byte) *schema {
	if bytes.HasSuffix(key, []byte(`ogs"`)) {
		return logsSchema
	}
	return tracesSchema
}

// checkShape says why a payload is not one JSON object within the limits, or returns nil.
func checkShape(payload []byte) error {
	var scan scanner
	switch size := scan.advance(payload); {
	case scan.deepest > maxPayloadNesting:
		return errors.New("the OTLP payload's attributes are nested too deeply")
	case size != len(payload) || scan.state != closed || payload[0] != '{':
		return errNotOTLPJSON
	case scan.opened > maxObjects(size):
		return errors.New("the OTLP payload holds too many JSON objects; send smaller batches, or protobuf")
	}
	return nil
}

func maxObjects(payloadBytes int) int {
	return min(maxPayloadObjects, 1000+payloadBytes/minBytesPerObject)
}

func isOTLPJSON(object []byte) bool {
	rest := object[1:]
	if len(rest) > 0 && rest[0] != '"' {
		rest = bytes.TrimLeft(rest, " \t\r\n")
	}
	return bytes.HasPrefix(rest, []byte(`"resource`)) &&
		otlpJSONKey.Match(rest[:min(len(rest), len(`"resource_spans"`))])
}

// jsonPayload reads an export request that was found in a log.
func (s *stream) jsonPayload(payload []byte, w wrapping) {
	if s.splitting {
		return
	}
	payload, err := s.levels[w.depth].transcoder.jsonToProtobuf(payload)
	if err == nil {
		err = s.export(payload, w)
	}
	if err != nil {
		s.reject("", err.Error())
	}
}

// payloadLine is the fast path for export requests that start a line and end on it, as the Collector writes
// them to a file: the transcoder finds their ends. It reports whether it read any, and leaves the rest to scanObject.
func (f *framer) payloadLine() bool {
	if f.splitting || !isOTLPJSON(f.buffer[f.start:]) {
		return false
	}
	line := f.throughLine(0, maxPayloadLine)
	f.err = nil // a failure of the source counts once what came before it is read
	rest := line[:min(len(line), maxPayloadLine)]
	start := f.start
	for f.err == nil && len(rest) > 0 && isOTLPJSON(rest) {
		protobuf, size := f.levels[f.wrapping.depth].transcoder.transcode(rest, schemaFor(otlpJSONKey.Find(rest)))
		if size == 0 {
			break
		}
		if err := f.export(protobuf, f.wrapping); err != nil {
			f.reject("", err.Error())
		}
		f.start, rest = f.start+size, rest[size:]
	}
	return f.start > start
}

// IsOTLPProtobuf tells from the first SniffBytes of a file whether it is an export
// request. A log may start with 0x0A too, but no text holds 0x12, the tag of
// every attribute's value.
func IsOTLPProtobuf(head []byte) bool {
	return len(head) > 0 && head[0] == '\n' && bytes.IndexByte(head, 0x12) > 0
}

// protobufFile reads export requests, which may have been joined, a resource at a time.
func (s *stream) protobufFile() {
	var resource bytes.Buffer
	for s.err == nil {
		head, err := s.input.Peek(1 + binary.MaxVarintLen32)
		if err != nil && err != io.EOF {
			s.err = err
		}
		if len(head) == 0 || s.err != nil {
			return
		}
		size, n := binary.Uvarint(head[1:])
		if head[0] != '\n' || n <= 0 {
			s.reject("", errNotOTLPProtobuf.Error())
			return
		}
		if size > maxPayloadBytes {
			s.reject("", tooLarge)
			return
		}
		resource.Reset()
		if _, s.err = resource.ReadFrom(io.LimitReader(s.input, int64(1+n)+int64(size))); s.err == nil {
			if err := s.export(resource.Bytes(), wrapping{}); err != nil {
				s.reject("", err.Error())
			}
		}
	}
}
