package format

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"time"
	"unsafe"

	"github.com/valyala/fastjson"
)

// wrapping is what the wrappers around an entry say about it.
type wrapping struct {
	depth    int
	stamp    string    // the innermost wrapper's time, parsed only if needed
	at       time.Time // the same, from OTLP
	exact    bool      // at is the request's own time, and not when it was read
	service  string    // OTLP's service.name
	yearless bool      // some wrapper has a time that cannot be used
}

func (w wrapping) time(zone *time.Location) time.Time {
	if t, _, ok := parseTime(w.stamp, zone); ok {
		return t
	}
	return w.at
}

// A level holds the memory of the entry at one depth of wrapping, which must
// outlive the reading of the entries inside it.
type level struct {
	parser     fastjson.Parser
	transcoder transcoder
	notFlat    int // objects in a row that needed the parser
	unescaped  []byte
	numbers    []byte
	spelt      []byte     // a line that journald wrote as numbers
	partials   [2]partial // of standard output and standard error
}

// A partial is the start of a line that a container runtime has split.
type partial struct {
	text     []byte
	position Position
}

// Keys under which shippers and the exports of log stores put a line, or the
// object parsed from it, and then their own time. The rest tell partial lines.
var (
	envelopeKeys = []string{
		"log_processed", "log", "message", "MESSAGE", "_source", "jsonPayload", "textPayload", "line", "@message",
		"_raw", "_msg", "CloudTrailEvent",
	}
	stampKeys   = []string{"time", "timestamp", "@timestamp", "date", "__REALTIME_TIMESTAMP"}
	partialKeys = []string{"stream", "logtag", "_p", "partial_last"}
)

// object reads one JSON object, and returns false if it is not valid, or is a list of records.
func (s *stream) object(text []byte, w wrapping) bool {
	if w.depth == 0 {
		s.written = text
	}
	if len(s.logFormats) > 0 && s.scanLogFormats(borrow(text), w) {
		s.read(s.entry.nginx, w)
		return true
	}
	level := &s.levels[w.depth]
	if level.notFlat < 8 || level.notFlat%64 == 0 { // a log of nested objects is only tried now and then
		if s.entry.reset(&level.numbers); s.entry.collectFlat(borrow(text)) && s.recognise() != nil {
			level.notFlat = 0
			s.read(s.recognise(), w)
			return true
		}
	}
	level.notFlat++
	value, ok := level.parse(text)
	if ok && !s.value(value, w) {
		if offset, _ := listStart(text); offset > 0 {
			return false
		}
		s.reject("", unknownObject)
	}
	return ok
}

func (l *level) parse(text []byte) (*fastjson.Value, bool) {
	// A line inside a wrapper has a backslash for every quote, so the x is what is searched for.
	if bytes.IndexByte(text, '\\') >= 0 && hasEscaped(borrow(text), 'x') {
		l.unescaped = appendUnescaped(l.unescaped[:0], text)
		text = l.unescaped
	}
	value, err := l.parser.ParseBytes(text)
	return value, err == nil
}

// appendUnescaped turns the \xHH that nginx writes without escape=json into JSON.
func appendUnescaped(out, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 || i+4 > len(text) {
			return append(out, text...)
		}
		var b [1]byte
		if _, err := hex.Decode(b[:], text[i+2:i+4]); err != nil || text[i+1] != 'x' {
			out, text = append(out, text[:i+2]...), text[i+2:]
			continue
		}
		if out = append(out, text[:i]...); b[0] >= 0x80 {
			out = append(out, b[0])
		} else {
			out = append(append(out, `\u00`...), text[i+2:i+4]...)
		}
		text = text[i+4:]
	}
}

// value reads a parsed object: a request, an envelope around one, or a message. It returns false for any other.
func (s *stream) value(value *fastjson.Value, w wrapping) bool {
	e := &s.entry
	e.reset(&s.levels[w.depth].numbers)
	switch e.tree = value; {
	case !e.collectJSON(value, e.root, 1):
		s.reject("", tooDeep)
	case s.recognise() != nil:
		s.read(s.recognise(), w)
	case e.resemblesNative():
		s.read(s.vocabulary.native, w)
	default:
		w.stamp = cmp.Or(e.first(stampKeys...), w.stamp)
		return s.openEnvelope(value, w) || s.other(w)
	}
	return true
}

// openEnvelope reads what an object carries, and returns false if it is no envelope.
func (s *stream) openEnvelope(value *fastjson.Value, w wrapping) bool {
	for _, key := range envelopeKeys {
		switch inner := value.Get(key); {
		case inner == nil:
			continue
		case inner.Type() == fastjson.TypeString:
			s.envelope(inner.GetStringBytes(), key == "log", w)
		case inner.Type() == fastjson.TypeArray && key == "MESSAGE":
			s.envelope(s.levels[w.depth].spell(inner.GetArray()), false, w)
		case inner.Type() != fastjson.TypeObject, key == "log" && (inner.Exists("file") || inner.Exists("offset")):
			continue // Filebeat's "log" has those keys, and is no wrapper
		default:
			s.innerObject(inner, w)
		}
		return true
	}
	return false
}

func (s *stream) innerObject(inner *fastjson.Value, w wrapping) {
	switch inMessage := s.entry.isMessage(); {
	case !s.descend(&w), s.value(inner, w):
	case inMessage:
		s.messages++
		s.skip(w)
	default:
		s.reject("", unknownObject)
	}
}

// spell returns the line that journald writes as its bytes' numbers when it is not printable UTF-8.
func (l *level) spell(numbers []*fastjson.Value) []byte {
	l.spelt = l.spelt[:0]
	for _, number := range numbers {
		l.spelt = append(l.spelt, byte(number.GetUint()))
	}
	return l.spelt
}

func (s *stream) descend(w *wrapping) bool {
	if w.depth++; w.depth > maxWrappers {
		s.reject("", "the record is inside too many wrappers")
	}
	return w.depth <= maxWrappers
}

// envelope reads the line that the entry at hand carries.
func (s *stream) envelope(line []byte, docker bool, w wrapping) {
	e := &s.entry
	stream, tag, last := e.first("stream"), e.first("logtag", "_p"), e.first("partial_last")
	if !s.descend(&w) {
		return
	}
	more := tag == "P" || last == "false"
	// Docker marks a partial line only by leaving out the line feed, which some
	// shippers remove from whole lines too.
	if docker && stream != "" && tag == "" && last == "" && !bytes.HasSuffix(line, []byte("\n")) {
		more = !s.isWhole(line, w)
	}
	s.piece(s.partialOf(stream, w), line, more, w)
}

// holdsObject reports whether line is a whole JSON object, perhaps after a prefix.
func (l *level) holdsObject(line []byte) bool {
	start, end := bytes.IndexAny(line, `{"`), bytes.TrimRight(line, "]")
	if start < 0 || line[start] != '{' {
		return false
	}
	_, ok := l.parse(end[start:])
	return ok
}

func (s *stream) partialOf(stream string, w wrapping) *partial {
	if stream == "stderr" {
		return &s.levels[w.depth].partials[1]
	}
	return &s.levels[w.depth].partials[0]
}

// piece takes a wrapped line, or a part of one.
func (s *stream) piece(p *partial, text []byte, more bool, w wrapping) {
	if !more && len(p.text) > 0 && s.isWhole(text, w) { // the line before it never ended
		s.flush(p, w)
	}
	if !more && len(p.text) == 0 {
		s.unwrapped(text, w)
		return
	}
	if len(p.text) == 0 {
		p.position = s.take()
	}
	if len(p.text) <= MaxRecordBytes {
		p.text = append(p.text, text...)
	}
	if !more {
		s.flush(p, w)
	}
}

// flush reads a joined line, as an entry of the line on which it began.
func (s *stream) flush(p *partial, w wrapping) {
	if len(p.text) > 0 && s.err == nil {
		next, written := s.position, s.written
		s.position, s.written = p.position, p.text
		s.unwrapped(p.text, w)
		s.position, s.written = next, written
	}
	p.text = p.text[:0]
}

func (s *stream) hasPartials() bool {
	for depth := range s.levels {
		if p := &s.levels[depth].partials; len(p[0].text)+len(p[1].text) > 0 {
			return true
		}
	}
	return false
}

func (s *stream) flushPartials() {
	for depth := range s.levels {
		for i := range s.levels[depth].partials {
			s.flush(&s.levels[depth].partials[i], wrapping{depth: depth})
		}
	}
}

// unwrapped reads what a wrapper held, which may be anything that a log may be.
func (s *stream) unwrapped(text []byte, w wrapping) {
	f := framer{stream: s, wrapping: w, buffer: text}
	f.run()
}

// borrow returns b as a string without copying. The string lives as long as b is unchanged.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
