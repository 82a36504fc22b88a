package request

import (
	"regexp"
	"strings"
)

// findByShape finds the secrets in a decoded path that its own request does not declare.
func (m *masker) findByShape(path string) {
	// before is the previous segment, passing over those that it named as secret.
	for from, before := 0, ""; from < len(path); {
		to, kinds := from, byteKind(0)
		for ; to < len(path) && path[to] != '/'; to++ {
			kinds |= byteKinds[path[to]]
		}
		segment := path[from:to]
		plainWord := kinds == smallLetter && len(segment) <= longestWord
		shortID := kinds == digit && len(segment) < 6 // /confirm/7001 has an id, and /verify/481516 a code
		if kinds&punctuation != 0 {
			m.findInPunctuated(path, from, to)
		} else if len(segment) >= minSecret && !plainWord && m.isSecretWord(segment) {
			m.found(from, to)
		}
		switch {
		case shortID:
		case plainWord, isName(segment), !m.followsSecretName(before):
			before = segment
		default:
			m.found(from, to)
		}
		from = to + 1
	}
}

// findInPunctuated looks at a segment that is more than one word, and at the URL or query that it may begin.
func (m *masker) findInPunctuated(path string, from, to int) {
	if m.isRemembered(path[from:to]) {
		m.found(from, to)
		return
	}
	for start := from; start < to; {
		end := start
		for end < to && isWordByte(path[end]) {
			end++
		}
		word, rest := path[start:end], path[end:]
		switch {
		case strings.HasPrefix(word, "eyJ") && len(word) >= 16: // a JWT, or other JSON in base64
			for end < to && (isWordByte(path[end]) || path[end] == '.') {
				end++
			}
			m.found(start, end)
		case len(word) >= minSecret && m.isSecretWord(word):
			m.found(start, end)
		case strings.HasPrefix(rest, "=") && word != "":
			end = m.findValue(path, start, end, to) - 1
		}
		switch {
		case strings.HasPrefix(rest, "?"), strings.HasPrefix(rest, "#") && isPair(rest[1:]):
			m.found(len(path)-len(rest)+1, len(path))
			return
		case strings.HasPrefix(rest, ":/"):
			at := len(path) - len(strings.TrimLeft(rest[1:], "/"))
			url := path[at:min(len(path), at+maxText)] // which bounds the time that a path of many URLs takes
			m.found(at, at+userinfoLength(url)-len("@"))
		}
		start = max(start, end) + 1
	}
}

// findValue takes a name that is followed by "=", and returns where to go on. After ";" or "&" the
// pair is as private as a query. Elsewhere it names things, as in Products(ID=7), unless the name is telling.
func (m *masker) findValue(path string, name, equals, segmentEnd int) int {
	isParameter := name > 0 && (path[name-1] == ';' || path[name-1] == '&')
	lower := strings.ToLower(path[name:equals])
	end := equals + 1
	if !isParameter && !secretName.MatchString(lower) {
		return end
	}
	for end < segmentEnd && !strings.ContainsRune(";&?#", rune(path[end])) {
		end++
	}
	if isParameter && strings.Contains(lower, "sess") { // the same target in another session is the same target
		m.spans = append(m.spans, span{from: name - 1, to: end, dropped: true})
	} else {
		m.found(equals+1, end)
	}
	return end
}

func isPair(text string) bool {
	name, _, found := strings.Cut(text[:min(len(text), longSecret)], "=")
	return found && isWord(name)
}

var (
	secretName = regexp.MustCompile(`token$|secret|passw|^pwd$|api.?key|^sig(nature)?$|sess|^auth(orization)?$`)
	uuidShape  = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
)

// followsSecretName is namesSecret, which most paths ask of the same few names.
func (m *masker) followsSecretName(name string) bool {
	harmless := &m.harmless[len(name)%len(m.harmless)]
	if name == string(*harmless) {
		return false
	}
	if namesSecret(name) {
		return true
	}
	*harmless = append((*harmless)[:0], name[:min(len(name), longSecret)]...)
	return false
}

// namesSecret reports whether a segment such as "reset" or "verify-email" says that the next one is a secret.
func namesSecret(name string) bool {
	var buffer [maxVerb]byte
	for name = name[:min(len(name), longSecret)]; name != ""; {
		var word []byte
		word, name = cutWord(name, &buffer)
		switch string(word) {
		case "reset", "resets", "confirm", "confirmation", "confirmations", "verify", "verification", "activate",
			"activation", "recover", "recovery", "invite", "magic", "unsubscribe", "otp", "password", "token", "secret",
			"apikey", "session":
			return true
		}
	}
	return false
}

const longestWord = len("notifications")

// isName reports whether a segment is a placeholder, a version or words, as in "resend-code" or "ChangeMine".
func isName(segment string) bool {
	if segment == "" || strings.IndexByte("{:<*", segment[0]) >= 0 || isVersion(segment) {
		return true
	}
	length := 0
	for i := range len(segment) {
		switch c := segment[i]; {
		case isSmall(c) && length < longestWord:
			length++
		case isCapital(c) && i+2 < len(segment) && isSmall(segment[i+1]) && isSmall(segment[i+2]):
			length = 1
		case c == '-' || c == '_' || c == '.':
			length = 0
		default:
			return false
		}
	}
	return true
}

// isSecretWord tells a token or a key from 7001, a UUID, cus_NffrFeUfNVHib and a slug.
func (m *masker) isSecretWord(word string) bool {
	const shortestKey, longestID = 12, 64
	if m.isRemembered(word) {
		return true
	}
	if len(word) <= shortestKey {
		return false
	}
	prefix := 0
	for prefix < len(word) && isSmall(word[prefix]) {
		prefix++
	}
	if prefix >= 2 && prefix+shortestKey < len(word) && (word[prefix] == '_' || word[prefix] == '-') {
		switch rest := word[prefix+1:]; word[:prefix] {
		case "ct", "tok", "token", "secret", "sk", "rk", "whsec", "ghp", "gho", "ghs", "ghu", "glpat", "xoxb", "xoxp":
			return !isName(rest)
		default:
			if word[prefix] == '_' && len(rest) < longestID && !strings.ContainsAny(rest, "_-") {
				return false
			}
		}
	}
	return len(word) >= longSecret && looksRandom(word)
}

// looksRandom goes by how often digits, capitals and small letters take turns.
func looksRandom(word string) bool {
	var turns, digits, capitals, smalls, separators, hexes int
	last := &separators
	for i := range len(word) {
		class := &separators
		switch c := word[i]; {
		case isDigit(c):
			class = &digits
		case isCapital(c):
			class = &capitals
		case isSmall(c):
			class = &smalls
		}
		if *class++; class != last && class != &separators && last != &separators {
			turns++
		}
		if last = class; isHex(word[i]) {
			hexes++
		}
	}
	if capitals == 0 || smalls == 0 { // with separators, it is a UUID or a generated name
		return separators == 0 && (hexes == len(word) && digits < len(word) || turns*5 >= len(word))
	}
	return turns*5 >= len(word)*2 && (digits > 0 || turns*2 >= len(word)) && !uuidShape.MatchString(word)
}

type byteKind uint8

const (
	smallLetter byteKind = 1 << iota
	digit
	otherInWord
	punctuation
)

var byteKinds = func() (kinds [256]byteKind) {
	for i := range kinds {
		switch c := byte(i); {
		case isSmall(c):
			kinds[i] = smallLetter
		case isDigit(c):
			kinds[i] = digit
		case isCapital(c), c == '-', c == '_':
			kinds[i] = otherInWord
		default:
			kinds[i] = punctuation
		}
	}
	return kinds
}()

func isWordByte(c byte) bool { return byteKinds[c] != punctuation }

func isWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > 'z' || !isWordByte(byte(r)) })
}

func isHex(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

func isNumber(text string) bool {
	_, rest := cutDigits(text)
	return rest == ""
}
