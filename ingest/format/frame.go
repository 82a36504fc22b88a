package format

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
)

// A framer finds the entries in a log: objects one to a line, joined,
// pretty-printed or in arrays, and lines of text. A broken entry never takes
// its neighbours with it.
type framer struct {
	*stream
	wrapping wrapping
	source   io.Reader // nil once buffer holds all that is left
	failure  error     // of source, which counts once what came before it is read
	buffer   []byte
	start    int // of what is unread in buffer

	line    int // 0 inside a wrapper, whose line every entry shares
	indent  int // of the current line
	midLine bool
	arrays  int // open around the current place
	list    list

	visit   func(Entry) error // both only for Split
	refused func(Problem)
}

var (
	arrayStart    = regexp.MustCompile(`^\[\s*([{\[\]"]|$|(null|true|false|[-\d.]+)\s*[,\]])`) // and not "[NOTICE] …"
	scalarStart   = regexp.MustCompile(`^("|(null|true|false|[-\d.]+)\s*([,\]]|$))`)
	byteOrderMark = []byte("\uFEFF")
	tooLarge      = fmt.Sprintf("the record is larger than the limit of %d KiB (%d MiB for an "+
		"OTLP payload)", MaxRecordBytes>>10, maxPayloadBytes>>20)
	tooDeep = fmt.Sprintf("the record's nesting is deeper than the limit of %d levels", MaxNesting)
)

func (f *framer) run() {
	for f.err == nil && f.skipSpace() {
		if f.line > 0 {
			f.moveTo(f.line)
		}
		first := !f.midLine
		f.midLine = true
		switch c := f.buffer[f.start]; {
		case c == '{':
			if !first || !f.payloadLine() && !f.wholeLine() {
				f.scanObject(first && f.indent == 0)
			}
		case c == '[' && (f.arrays > 0 && !first || startsArray(f.peek(64))):
			f.arrays++
			f.start++
		case c == ']' && (f.arrays > 0 || len(bytes.TrimSpace(f.peek(64))) == 1):
			f.arrays = max(f.arrays-1, 0)
			if f.start++; f.list.objects > 0 && f.arrays == f.list.arrays {
				f.leaveList()
			}
		case c == ',' && (f.arrays > 0 || !first):
			f.start++
		case c == byteOrderMark[0] && bytes.HasPrefix(f.peek(len(byteOrderMark)), byteOrderMark): // files were joined
			f.start += len(byteOrderMark)
		case f.arrays > 0 && (!first || scalarStart.Match(f.peek(64))):
			f.skipElement()
			f.refuse("an element of the array is not a JSON object")
		default:
			f.textLine(first)
		}
	}
	if f.arrays > 0 && f.err == nil {
		f.warn(cutInArray)
	}
}

const cutInArray = "the log ends inside a JSON array, so it may have been cut short"

// startsArray spares Envoy's lines, which start with a time in brackets, the regular expression.
func startsArray(head []byte) bool {
	return !startsWithISOTime(borrow(head[1:])) && arrayStart.Match(head)
}

// wholeLine is the fast path: it reads a line that is exactly one object.
func (f *framer) wholeLine() bool {
	line := f.restOfLine()
	object := bytes.TrimSpace(line)
	if len(line) > MaxRecordBytes || object[len(object)-1] != '}' || isOTLPJSON(object) ||
		!f.object(object, f.wrapping) {
		return false
	}
	f.found(object)
	f.start += len(line)
	return true
}

func (f *framer) textLine(first bool) {
	line := f.restOfLine()
	if first && f.line > 0 && f.table != nil {
		line = f.wholeRow()
	}
	switch {
	case !first:
		f.refuse("text follows the JSON object on this line; is a quote in one of its values not escaped?")
	case len(line) > MaxRecordBytes:
		f.refuse(tooLarge)
	default:
		f.text(line, f.wrapping)
		f.found(line)
		f.advance(len(line))
	}
	f.skipLine()
}

// scanObject reads the object that starts here, wherever it ends.
func (f *framer) scanObject(startsLine bool) {
	var scan scanner
	size, dropped := 0, false
	for {
		size += scan.advance(f.buffer[f.start+size:])
		if scan.state != scanning {
			break
		}
		if dropped || oversize(f.buffer[f.start:f.start+size]) { // find its end without keeping it
			if !dropped && f.enterList(f.buffer[f.start:f.start+size], startsLine) {
				return
			}
			f.advance(size)
			size, dropped = 0, true
		}
		if !f.fill() {
			break
		}
	}
	object, valid := f.buffer[f.start:f.start+size], true
	readable := scan.state == closed && scan.deepest <= MaxNesting && !oversize(object)
	switch {
	case !dropped && !readable && f.enterList(object, startsLine):
		return
	case dropped || oversize(object):
		f.refuse(tooLarge)
	case scan.state == closed && isOTLPJSON(object):
		f.jsonPayload(object, f.wrapping)
		f.found(object)
	case scan.deepest > MaxNesting:
		f.refuse(tooDeep)
	case scan.state == closed:
		if valid = f.object(object, f.wrapping); !valid {
			if f.enterList(object, startsLine) {
				return
			}
			f.reject(diagnose(object))
		}
		f.found(object)
	default:
		line := object[:lineLength(object)]
		f.reject(diagnose(line))
		f.found(line)
	}
	if scan.state != closed {
		f.skipBroken()
		return
	}
	f.advance(size)
	if !valid && f.arrays == 0 && !bytes.HasPrefix(bytes.TrimLeft(f.peek(64), ", \t"), []byte("{")) {
		f.skipLine() // a stray quote may have made it seem to end early
	}
}

func oversize(object []byte) bool {
	return len(object) > MaxRecordBytes && (len(object) > maxPayloadBytes || !isOTLPJSON(object))
}

// skipBroken passes over an object that has no end: its first line and, if it
// is pretty-printed, the lines that belong to it.
func (f *framer) skipBroken() {
	indent := f.indent
	f.skipLine()
	for pretty := false; f.skipSpace(); pretty = true {
		if c := f.buffer[f.start]; c != '"' && (!pretty || c != '}' && f.indent <= indent) {
			return
		}
		f.skipLine()
	}
}

// skipElement passes over a string, number or word in an array.
func (f *framer) skipElement() {
	quoted, escaped := false, false
	for ; f.start < len(f.buffer) || f.fill(); f.start++ {
		switch c := f.buffer[f.start]; {
		case c == '\n', !quoted && (c == ',' || c == ']'):
			return
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			quoted = !quoted
		}
	}
}

// skipSpace reports whether anything but white space is left. It takes NUL for
// space, since a log that was truncated under its writer starts with a run of them.
func (f *framer) skipSpace() bool {
	for ; f.start < len(f.buffer) || f.fill(); f.start++ {
		switch f.buffer[f.start] {
		case '\n':
			f.indent, f.midLine = 0, false
			if f.line > 0 {
				f.line++
			}
		case ' ', '\t', '\r', 0:
			if !f.midLine {
				f.indent++
			}
		default:
			return true
		}
	}
	return false
}

// skipLine stops before the next line feed.
func (f *framer) skipLine() {
	for {
		f.start += lineLength(f.buffer[f.start:])
		if f.start < len(f.buffer) || !f.fill() {
			return
		}
	}
}

// restOfLine returns the line without its line feed, or a part that is too large for a record.
func (f *framer) restOfLine() []byte { return f.throughLine(0, MaxRecordBytes) }

// throughLine is restOfLine with that many bytes, which are in the buffer, before the line, and any limit.
func (f *framer) throughLine(length, limit int) []byte {
	for {
		length += lineLength(f.buffer[f.start+length:])
		if f.start+length < len(f.buffer) || length > limit || !f.fill() {
			return f.buffer[f.start : f.start+length]
		}
	}
}

func lineLength(b []byte) int {
	if end := bytes.IndexByte(b, '\n'); end >= 0 {
		return end
	}
	return len(b)
}

// peek returns the next n bytes, or fewer at the end of a line.
func (f *framer) peek(n int) []byte {
	for {
		next := f.buffer[f.start:min(f.start+n, len(f.buffer))]
		if length := lineLength(next); length < len(next) || length == n || !f.fill() {
			return f.buffer[f.start : f.start+length]
		}
	}
}

func (f *framer) advance(n int) {
	if f.line > 0 {
		f.line += bytes.Count(f.buffer[f.start:f.start+n], []byte{'\n'})
	}
	f.start += n
}

// fill reads more, and reports whether there was any. It may move the unread
// bytes, which ends the life of every slice of the buffer.
func (f *framer) fill() bool {
	for f.source != nil {
		if len(f.buffer) == cap(f.buffer) {
			unread, into := f.buffer[f.start:], f.buffer[:0]
			if len(unread) > cap(into)*3/4 {
				into = make([]byte, 0, 2*cap(into))
			}
			f.buffer, f.start = append(into, unread...), 0
		}
		n, err := f.source.Read(f.buffer[len(f.buffer):cap(f.buffer)])
		f.buffer = f.buffer[:len(f.buffer)+n]
		if err != nil {
			f.source = nil
			if err != io.EOF {
				f.failure = err
			}
		}
		if n > 0 {
			return true
		}
	}
	f.err = cmp.Or(f.err, f.failure)
	return false
}
