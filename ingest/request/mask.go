package request

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
)

const (
	maskOpening = "{secret-"
	// A secret shorter than minSecret could be part of an id by chance, so it must stand alone to be masked.
	minSecret, minLoneToken = 8, 4
	// A masked text of longSecret bytes or more keeps its first few, by which people know a digest or a long id.
	longSecret, shownOfLong = 32, 6
)

// A masker takes the secrets out of the text that is stored in clear.
type masker struct {
	secrets  *Secrets
	own      []ownSecret // of the request at hand
	shortest int         // of those
	spans    []span      // found in the text at hand
	harmless [16][]byte  // names that no secret follows, by their length
}

type ownSecret struct {
	text  string
	label string // what stands for it where it need not stay distinct
}

// A span is where a text holds a secret.
type span struct {
	from, to int
	label    string
	dropped  bool // it is no part of what the text names
}

// begin starts on a request.
func (m *masker) begin(r *Record) {
	m.own, m.shortest = m.own[:0], math.MaxInt
	for _, token := range [...]string{r.ConfirmationToken, r.TokenIssued} {
		if len(token) >= minLoneToken {
			m.add(token, "{token}")
		}
	}
	if len(r.IdempotencyKey) >= minSecret {
		m.add(r.IdempotencyKey, "{key}")
	}
	if r.TokenIssued != "" {
		m.secrets.Remember(m.secrets.Hash(r.TokenIssued))
	}
}

func (m *masker) add(secret, label string) {
	secret = decoded(secret)
	m.own, m.shortest = append(m.own, ownSecret{secret, label}), min(m.shortest, len(secret))
}

// place masks a path or a target. A keyed digest stands for each secret, so that different targets stay different.
func (m *masker) place(text string) string {
	plain := decoded(text)
	m.findOwn(plain)
	for _, s := range m.spans { // a read of this target will not say that it is a secret
		m.secrets.Remember(m.secrets.Hash(plain[s.from:s.to]))
	}
	m.findOthers(text, plain)
	if len(m.spans) == 0 {
		return text
	}
	return pathEscaper.Replace(m.replace(plain, true))
}

var pathEscaper = strings.NewReplacer(
	"?", "%3F", "#", "%23", " ", "%20", "%", "%25", "\n", "%0A", "\r", "%0D", "\x00", "%00")

// message masks text by which requests are grouped, and so leaves no digest.
func (m *masker) message(text string) string {
	plain := decoded(text)
	m.findOwn(plain)
	if m.findOthers(text, plain); len(m.spans) == 0 {
		return text
	}
	return m.replace(plain, false)
}

// id masks only the request's own secrets, since an id is meant to look random.
func (m *masker) id(text string) string {
	if len(text) < m.shortest {
		return text
	}
	plain := decoded(text)
	if m.findOwn(plain); len(m.spans) == 0 {
		return text
	}
	return m.replace(plain, true)
}

func (m *masker) findOwn(text string) {
	m.spans = m.spans[:0]
	for _, own := range m.own {
		m.findAll(text, own)
	}
}

func (m *masker) findAll(text string, secret ownSecret) {
	for to := 0; ; {
		at := strings.Index(text[to:], secret.text)
		if at < 0 {
			return
		}
		from := to + at
		to = from + len(secret.text)
		standsAlone := (from == 0 || !isWordByte(text[from-1])) && (to == len(text) || !isWordByte(text[to]))
		if standsAlone || len(secret.text) >= minSecret {
			m.spans = append(m.spans, span{from: from, to: to, label: secret.label})
		}
	}
}

// findOthers finds what other requests have shown to be secret, and what looks it.
func (m *masker) findOthers(text, plain string) {
	if len(plain) != len(text) { // a token may hold a slash
		for segment := range strings.SplitSeq(text, "/") {
			if segment = decoded(segment); strings.Contains(segment, "/") && m.isRemembered(segment) {
				m.findAll(plain, ownSecret{text: segment})
			}
		}
	}
	m.findByShape(plain)
}

// isRemembered passes over short numbers, since among so many codes one would equal
// an id, and over plain words, which a client could otherwise hide in everyone's paths.
func (m *masker) isRemembered(word string) bool {
	if len(word) < minSecret || len(word) < 12 && isNumber(word) || isName(word) {
		return false
	}
	return m.secrets.remembers(m.secrets.Hash(word))
}

func (m *masker) found(from, to int) {
	if from < to {
		m.spans = append(m.spans, span{from: from, to: to})
	}
}

func (m *masker) replace(text string, distinct bool) string {
	slices.SortStableFunc(m.spans, func(a, b span) int { return cmp.Or(a.from-b.from, b.to-a.to) })
	var masked []byte
	done := 0
	for i := 0; i < len(m.spans); {
		s := m.spans[i]
		for i++; i < len(m.spans) && m.spans[i].from < s.to; i++ {
			s.to = max(s.to, m.spans[i].to)
		}
		masked, done = append(masked, text[done:s.from]...), s.to
		switch secret := text[s.from:s.to]; {
		case s.dropped:
		case !distinct:
			masked = append(masked, cmp.Or(s.label, "{secret}")...)
		default:
			if len(secret) >= longSecret && isWord(secret) {
				masked = append(masked, secret[:shownOfLong]...)
			}
			masked = fmt.Appendf(masked, "%s%012x}", maskOpening, m.secrets.Hash(secret)>>16)
		}
	}
	return string(append(masked, text[done:]...))
}

// decoded undoes percent-encoding, twice if need be, and leaves alone a "%" that begins none.
func decoded(text string) string {
	for pass := 0; pass < 2 && strings.IndexByte(text, '%') >= 0; pass++ {
		plain := make([]byte, 0, len(text))
		for i := 0; i < len(text); i++ {
			c := [1]byte{text[i]}
			if c[0] == '%' && i+2 < len(text) && isHex(text[i+1]) && isHex(text[i+2]) {
				_, _ = hex.Decode(c[:], []byte(text[i+1:i+3])) // checked above
				i += 2
			}
			plain = append(plain, c[0])
		}
		text = string(plain)
	}
	return text
}
