package request

import (
	"errors"
	"fmt"
	"hash/fnv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/text/encoding/charmap"
)

// Bounds on what is stored in clear, in bytes.
const (
	MaxName = 256 // an agent id or a service name

	maxMethod = 32
	maxPath   = 8192
	maxText   = 512
)

// CheckName says what is wrong with an agent id or a service name. Its error
// continues a sentence that starts with the name of the field.
func CheckName(name string) error {
	if len(name) > MaxName {
		return fmt.Errorf("is %d bytes long; the limit is %d", len(name), MaxName)
	}
	for i, r := range name {
		switch {
		case ' ' <= r && r <= '~':
		case r == utf8.RuneError && !strings.HasPrefix(name[i:], "\uFFFD"):
			return errors.New("is not valid UTF-8")
		case isUnprintable(r):
			return fmt.Errorf("holds the unprintable character %U", r)
		}
	}
	return nil
}

func isUnprintable(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// borrow returns b as a string without copying. The string lives as long as b is unchanged.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// storable returns text as valid UTF-8 of at most limit bytes.
func storable(text string, limit int) string {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return bounded(text, limit)
}

// bounded replaces what it cuts off by a digest, so that different texts stay different.
func bounded(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	hash := fnv.New64a()
	hash.Write([]byte(text))
	digest := fmt.Sprintf("…%016x", hash.Sum64())
	return strings.ToValidUTF8(text[:limit-len(digest)], "") + digest
}

// escapeInvalid percent-encodes the bytes of a path that are not UTF-8.
func escapeInvalid(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	var escaped []byte
	for path != "" {
		r, size := utf8.DecodeRuneInString(path)
		if r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(escaped, "%%%02X", path[0])
		} else {
			escaped = append(escaped, path[:size]...)
		}
		path = path[size:]
	}
	return string(escaped)
}

// headerText undoes what Node.js, WSGI and HAProxy do to a header sent in
// UTF-8: they take each byte for a Latin-1 character. Without this, one agent
// would have a different name behind each of them.
func headerText(value string) string {
	if strings.IndexByte(value, 0xC3) < 0 { // starts every such pair
		return value
	}
	if sent, err := charmap.ISO8859_1.NewEncoder().String(value); err == nil && utf8.ValidString(sent) {
		return sent
	}
	return value
}
