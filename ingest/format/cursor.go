package format

import (
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A cursor reads JSON from left to right for a caller that knows what should come next. Such a caller can
// compare a key with the one it expects, where a JSON library has to scan it, and keys are half of OTLP's JSON.
// After a mistake it stays at the end of the text, so its caller checks only once.
type cursor struct {
	text   string
	at     int
	failed bool

	depth     int // of objects and arrays, at most maxPayloadNesting
	opened    int // how many there have been
	maxOpened int
	unescaped []byte // the last string that had an escape
}

func (c *cursor) need(holds bool) {
	if !holds {
		c.failed, c.at = true, len(c.text)
	}
}

// peek passes over white space and returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if b := c.text[c.at]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

// take passes over a word if it is next.
func (c *cursor) take(word string) bool {
	found := c.peek() == word[0] && strings.HasPrefix(c.text[c.at:], word)
	if found {
		c.at += len(word)
	}
	return found
}

// open enters an object or array, and reports whether it holds anything. Null stands for an empty one.
func (c *cursor) open(opening, closing byte) bool {
	if c.peek() != opening {
		c.need(c.take("null"))
		return false
	}
	c.at++
	c.opened++
	c.need(c.depth < maxPayloadNesting && c.opened <= c.maxOpened)
	if c.peek() == closing {
		c.at++
		return false
	}
	c.depth++
	return !c.failed
}

// more passes over a comma, or else leaves the object or array.
func (c *cursor) more(closing byte) bool {
	next := c.peek()
	c.at++
	if next == ',' {
		return true
	}
	c.depth--
	c.need(next == closing)
	return false
}

// name reads a member's name and its colon.
func (c *cursor) name() string {
	name := c.quoted()
	c.need(c.take(":"))
	return name
}

// quoted reads a string, which lasts until the next one is read.
func (c *cursor) quoted() string {
	if c.need(c.peek() == '"'); c.failed {
		return ""
	}
	rest := c.text[c.at+1:]
	n := plainLength(rest)
	if n < len(rest) && rest[n] == '"' {
		c.at += n + len(`""`)
		return rest[:n]
	}
	c.need(n < len(rest) && rest[n] == '\\')
	for c.unescaped = c.unescaped[:0]; !c.failed; n = plainLength(rest) {
		c.unescaped, rest = append(c.unescaped, rest[:n]...), rest[n:]
		switch {
		case rest == "" || rest[0] == '\n':
			c.need(false)
		case rest[0] == '"':
			c.at = len(c.text) - len(rest) + 1
			return borrow(c.unescaped)
		case rest[0] == '\\':
			rest = c.unescape(rest)
		default: // a control character, which the Collector lets pass once it has met an escape
			c.unescaped, rest = append(c.unescaped, rest[0]), rest[1:]
		}
	}
	return ""
}

// unescape takes in the escape that text starts with, and returns the rest.
func (c *cursor) unescape(text string) string {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if len(text) > 1 {
		if i := strings.IndexByte(letters, text[1]); i >= 0 {
			c.unescaped = append(c.unescaped, meanings[i])
			return text[2:]
		}
	}
	r, text, ok := cutCodeUnit(text)
	c.need(ok)
	if utf16.IsSurrogate(r) {
		if second, rest, ok := cutCodeUnit(text); ok {
			if r, text = utf16.DecodeRune(r, second), rest; r == utf8.RuneError {
				c.unescaped, r = utf8.AppendRune(c.unescaped, r), second
			}
		}
	}
	c.unescaped = utf8.AppendRune(c.unescaped, r)
	return text
}

func cutCodeUnit(text string) (unit rune, rest string, ok bool) {
	const size = len(`\u0000`)
	if len(text) < size || !strings.HasPrefix(text, `\u`) {
		return 0, text, false
	}
	n, err := strconv.ParseUint(text[2:size], 16, 16)
	return rune(n), text[size:], err == nil
}

// number reads a number as it is written.
func (c *cursor) number() string {
	c.peek()
	start := c.at
	c.takeOneOf("-")
	if !c.takeOneOf("0") {
		c.digits()
	}
	if c.takeOneOf(".") {
		c.digits()
	}
	if c.takeOneOf("eE") {
		c.takeOneOf("+-")
		c.digits()
	}
	return c.text[start:c.at]
}

// takeOneOf takes a set of one or two bytes.
func (c *cursor) takeOneOf(set string) bool {
	found := c.at < len(c.text) && (c.text[c.at] == set[0] || c.text[c.at] == set[len(set)-1])
	if found {
		c.at++
	}
	return found
}

func (c *cursor) digits() {
	end := c.at
	for end < len(c.text) && isDigit(c.text[end]) {
		end++
	}
	found := end > c.at
	c.at = end
	c.need(found)
}

// skip passes over any value.
func (c *cursor) skip() {
	switch c.peek() {
	case '{':
		for more := c.open('{', '}'); more; more = c.more('}') {
			c.name()
			c.skip()
		}
	case '[':
		for more := c.open('[', ']'); more; more = c.more(']') {
			c.skip()
		}
	case '"':
		c.quoted()
	case 't', 'f', 'n':
		c.need(c.take("true") || c.take("false") || c.take("null"))
	default:
		c.number()
	}
}

// plainLength returns how much of text comes before a quote, a backslash or a control character.
// It looks at eight bytes at a time: a subtraction sets the top bit of the first byte that is too small for it.
func plainLength(text string) int {
	const each = 0x0101010101010101
	n := 0
	for ; n+8 <= len(text); n += 8 {
		b := text[n : n+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		quotes, backslashes, controls := (word^'"'*each)-each, (word^'\\'*each)-each, word-' '*each
		if found := (quotes | backslashes | controls) &^ word & (0x80 * each); found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] != '"' && text[n] != '\\' && text[n] >= ' ' {
		n++
	}
	return n
}
