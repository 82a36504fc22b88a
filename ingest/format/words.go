package format

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"
)

// words reads a line of text from left to right, without copying. Once something
// is not where it should be, failed stays set, so a scanner checks only at its end.
type words struct {
	rest   string
	failed bool
}

func (w *words) need(holds bool) { w.failed = w.failed || !holds }

func (w *words) startsWith(c byte) bool { return w.rest != "" && w.rest[0] == c }

// word returns what comes before the next space.
func (w *words) word() (word string) {
	word, w.rest, _ = strings.Cut(w.rest, " ")
	w.need(word != "")
	return word
}

func (w *words) skip(n int) {
	for range n {
		w.word()
	}
}

// number takes a word that is a number, or "-" for none.
func (w *words) number() string {
	word := w.word()
	w.need(isNumeric(word))
	return word
}

// bracketed returns what stands between "[" and "]".
func (w *words) bracketed() (text string) {
	w.need(w.startsWith('['))
	if !w.failed {
		var closed bool
		text, w.rest, closed = strings.Cut(w.rest[1:], "] ")
		w.need(closed)
	}
	return text
}

// quoted returns a text in quotes, with its escapes still in. It ends at the first quote that is not escaped
// and ends a word.
func (w *words) quoted() string { return w.quotedBefore("") }

// quotedBefore is quoted for a program that may leave a quote unescaped. The next word starts with one of initials.
func (w *words) quotedBefore(initials string) string {
	w.need(w.startsWith('"'))
	for end := 0; !w.failed; {
		next := indexUnescaped(w.rest[end+1:], `"`)
		w.need(next >= 0)
		end += 1 + next
		after, endsWord := strings.CutPrefix(w.rest[end+1:], " ")
		if next >= 0 && (after == "" || endsWord && (initials == "" || strings.IndexByte(initials, after[0]) >= 0)) {
			text := w.rest[1:end]
			w.rest = after
			return text
		}
	}
	return ""
}

// indexUnescaped is strings.Index, but passes over what follows a backslash that is not itself escaped.
func indexUnescaped(text, wanted string) int {
	for from := 0; ; from++ {
		next := strings.Index(text[from:], wanted)
		if next < 0 {
			return -1
		}
		if from += next; !isEscaped(text, from) {
			return from
		}
	}
}

// hasEscaped reports whether a letter follows a backslash that is not itself escaped.
func hasEscaped(text string, letter byte) bool {
	for from := 0; ; from++ {
		next := strings.IndexByte(text[from:], letter)
		if next < 0 {
			return false
		}
		if from += next; isEscaped(text, from) {
			return true
		}
	}
}

func isEscaped(text string, at int) bool {
	backslashes := 0
	for backslashes < at && text[at-backslashes-1] == '\\' {
		backslashes++
	}
	return backslashes%2 == 1
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigits(text string) bool {
	for i := range len(text) {
		if !isDigit(text[i]) {
			return false
		}
	}
	return text != ""
}

// isNumeric takes 12, 0.004, -1, +31 and "-".
func isNumeric(text string) bool { return consistsOf(text, false, ".+-") }

// consistsOf reports whether a text has only digits, perhaps letters, and some punctuation, and is not empty.
func consistsOf(text string, letters bool, punctuation string) bool {
	for i := range len(text) {
		if c := text[i]; !isDigit(c) && (!letters || !isLetter(c)) && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	return text != ""
}

func isStatus(text string) bool { return len(text) == 3 && isDigits(text) }

// startsWithISOTime looks only at the punctuation of 2026-03-02T09:15:04.
func startsWithISOTime(text string) bool {
	return len(text) >= len("2006-01-02T15:04:05") && isDigit(text[0]) && text[4] == '-' && text[10] == 'T'
}

// unescaped undoes the backslashes of nginx (\x22, or JSON's) and of Apache (\" and \t).
func (e *entry) unescaped(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := *e.numbers
	for text != "" {
		next := strings.IndexByte(text, '\\')
		if next < 0 {
			return e.keep(append(plain, text...))
		}
		plain, text = append(plain, text[:next]...), text[next:]
		switch value, isRune, rest, err := strconv.UnquoteChar(text, '"'); {
		case err != nil:
			plain, text = append(plain, '\\'), text[1:]
		case isRune:
			plain, text = utf8.AppendRune(plain, value), rest
		default:
			plain, text = append(plain, byte(value)), rest
		}
	}
	return e.keep(plain)
}

// unhexed undoes escapes of a marker and two hex digits: HAProxy's #22, or a URL's %22.
func (e *entry) unhexed(text string, marker byte) string {
	if strings.IndexByte(text, marker) < 0 {
		return text
	}
	plain := *e.numbers
	for i := 0; i < len(text); i++ {
		c := [1]byte{text[i]}
		if c[0] == marker && i+2 < len(text) {
			if _, err := hex.Decode(c[:], []byte(text[i+1:i+3])); err == nil {
				i += 2
			}
		}
		plain = append(plain, c[0])
	}
	return e.keep(plain)
}

// join returns the parts as one text, which lasts as long as the entry.
func (e *entry) join(parts ...string) string {
	joined := *e.numbers
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return e.keep(joined)
}

// put records a value under a key at the top of the entry.
func (e *entry) put(name, text string) {
	if k := e.child(e.root, name); k.id != 0 || k.isHeader {
		e.set(k, text, scalar)
	}
}
