package format

// A scanner finds where a JSON object ends, a piece at a time. It checks just
// enough of the grammar to tell an object that goes on in the next line from
// one that was cut off there.
type scanner struct {
	state   scanState
	deepest int
	opened  int // objects and arrays
	lines   int // line feeds passed

	depth           int
	arrays          uint64 // a bit for each open level, the innermost lowest
	last            byte   // the last byte that was not white space
	quoted, escaped bool
	lineStart       bool
}

type scanState uint8

const (
	scanning scanState = iota
	closed
	broken
)

// advance returns how much of data belongs to the object.
func (s *scanner) advance(data []byte) int {
	for i := 0; i < len(data); i++ {
		c := data[i]
		if s.quoted {
			if !s.escaped {
				i += plainLength(borrow(data[i : len(data)-1]))
				c = data[i]
			}
			if c == '\n' {
				s.state = broken
				return i
			}
			s.quoted, s.escaped = s.escaped || c != '"', !s.escaped && c == '\\'
			continue
		}
		if !s.step(c) {
			s.state = broken
			return i
		}
		if s.depth == 0 {
			s.state = closed
			return i + 1
		}
	}
	return len(data)
}

// step takes a byte outside any string, and reports whether the object can go on with it.
func (s *scanner) step(c byte) bool {
	lineStart := s.lineStart
	s.lineStart = c == '\n'
	switch c {
	case '\n':
		s.lines++
		return s.deepest <= maxPayloadNesting // or each of many unclosed lines would be scanned to the limit
	case ' ', '\t', '\r':
		return true
	case '"':
		s.quoted = true
	case '{', '[':
		expected := s.last == ':' || s.last == '[' || s.last == ',' && s.arrays&1 == 1
		if s.lines > 0 && !expected {
			return false
		}
		s.depth++
		s.opened++
		s.deepest = max(s.deepest, s.depth)
		if s.arrays <<= 1; c == '[' {
			s.arrays |= 1
		}
	case '}', ']':
		s.depth--
		s.arrays >>= 1
	case ',':
	default:
		if lineStart && s.arrays&1 == 0 { // a line of text
			return false
		}
	}
	s.last = c
	return true
}
