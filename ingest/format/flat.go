package format

import "strings"

// collectFlat takes in an object with no nesting, tab or escaped key, as most logs
// write them, without building a tree. For anything else, valid or not, it
// returns false, and the entry must be reset. Values with no escape point into object.
func (e *entry) collectFlat(object string) bool {
	rest, ok := strings.CutPrefix(object, "{")
	if !ok {
		return false
	}
	for {
		k, after := e.cutKey(skipBlank(rest))
		if k == nil {
			return false
		}
		text, kind, after, ok := e.cutScalar(skipBlank(after))
		if !ok || after == "" || k.nativeHeaders {
			return false
		}
		if k.id != 0 || k.isHeader {
			e.set(k, text, kind)
		}
		if after[0] != ',' {
			return after == "}"
		}
		rest = after[1:]
	}
}

// cutKey reads a name and its colon, or returns nil. The key that came next last time is tried before any search.
func (e *entry) cutKey(s string) (k *key, rest string) {
	if k = e.last.next; k != nil && k.written != "" && strings.HasPrefix(s, k.written) {
		return e.enter(k), s[len(k.written):]
	}
	name, rest, ok := cutString(s)
	if !ok || rest == "" || rest[0] != ':' {
		return nil, ""
	}
	return e.child(e.root, name), rest[1:]
}

func skipBlank(s string) string { return strings.TrimPrefix(s, " ") }

// cutString reads a string that has no escape.
func cutString(s string) (text, rest string, ok bool) {
	if s == "" || s[0] != '"' {
		return "", "", false
	}
	end := 1 + plainLength(s[1:])
	if end == len(s) || s[end] != '"' {
		return "", "", false
	}
	return s[1:end], s[end+1:], true
}

// cutEscaped reads any string but one with half a surrogate pair, which the parser keeps as it was written.
func (e *entry) cutEscaped(s string) (text, rest string, ok bool) {
	c := cursor{text: s, unescaped: e.unescaping}
	text = c.quoted()
	e.unescaping = c.unescaped
	return e.join(text), s[c.at:], !c.failed && !strings.Contains(text, "\uFFFD")
}

func (e *entry) cutScalar(s string) (text string, k kind, rest string, ok bool) {
	if text, rest, ok := cutString(s); ok {
		return text, scalar, rest, true
	}
	if strings.HasPrefix(s, `"`) {
		text, rest, ok = e.cutEscaped(s)
		return text, scalar, rest, ok
	}
	end := 0
	for end < len(s) && ('0' <= s[end] && s[end] <= '9' || s[end] == '.' && end > 0) {
		end++
	}
	switch {
	case end > 0:
		return s[:end], scalar, s[end:], true
	case strings.HasPrefix(s, "true"):
		return "true", boolean, s[len("true"):], true
	case strings.HasPrefix(s, "false"):
		return "false", boolean, s[len("false"):], true
	}
	rest, ok = strings.CutPrefix(s, "null")
	return "", scalar, rest, ok
}
