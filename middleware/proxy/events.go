package proxy

import "bytes"

// events reads server-sent events from the pieces of a stream. It holds one event at a time.
type events struct {
	limit int
	read  func(name string, data []byte) // data is valid during the call

	resumable bool // an event had an id
	skipped   bool // an event was over the limit

	name       string
	line, data []byte
	inLine     bool // the line is not empty, though none of it may have been kept
	afterCR    bool
	tooLarge   bool
}

func (e *events) write(piece []byte) {
	for len(piece) > 0 {
		if e.afterCR && piece[0] == '\n' {
			piece = piece[1:]
		}
		end := lineEnd(piece)
		e.add(piece[:end])
		if e.afterCR = end < len(piece) && piece[end] == '\r'; end == len(piece) {
			return
		}
		e.endLine()
		piece = piece[end+1:]
	}
}

// end drops an event that is cut off, as a client does.
func (e *events) end() {}

// lineEnd returns the index of the first CR or LF, or the length. It looks a short way at a time,
// so that a piece with only one of the two is not searched to its end for every line.
func lineEnd(piece []byte) int {
	const stride = 256
	for start := 0; start < len(piece); start += stride {
		part := piece[start:min(start+stride, len(piece))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return len(piece)
}

func (e *events) add(text []byte) {
	e.inLine = e.inLine || len(text) > 0
	if e.tooLarge = e.tooLarge || len(e.data)+len(e.line)+len(text) > e.limit; !e.tooLarge {
		e.line = append(e.line, text...)
	}
}

func (e *events) endLine() {
	field, value, _ := bytes.Cut(e.line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch {
	case !e.inLine:
		e.dispatch()
	case e.tooLarge:
	case string(field) == "data":
		e.data = append(append(e.data, value...), '\n')
	case string(field) == "event":
		e.name = string(value)
	case string(field) == "id":
		e.resumable = true
	}
	e.line, e.inLine = e.line[:0], false
}

func (e *events) dispatch() {
	if e.skipped = e.skipped || e.tooLarge; !e.tooLarge && len(e.data) > 1 {
		e.read(e.name, e.data[:len(e.data)-1])
	}
	e.name, e.data, e.tooLarge = "", e.data[:0], false
	const keptBytes = 64 << 10 // a stream may stay open for days after one large event
	if cap(e.line) > keptBytes || cap(e.data) > keptBytes {
		e.line, e.data = nil, nil
	}
}
