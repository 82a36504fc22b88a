package request

import (
	"net/url"
	"strings"
)

// splitTarget takes apart a path, a full URL or a whole request line. The
// scheme, userinfo, host and fragment are dropped. The path is empty if target
// is none of these.
func splitTarget(target string) (method, path, query string) {
	if target == "" {
		return "", "", ""
	}
	if target[0] != '/' {
		if word, rest, ok := strings.Cut(target, " "); ok && isMethod(word) {
			method, target = word, rest
			if version := strings.LastIndex(rest, " HTTP/"); version >= 0 {
				target = rest[:version]
			} else if !strings.HasPrefix(rest, "/") {
				return "", "", ""
			}
		}
	}
	target, _, _ = strings.Cut(target, "#")
	path, query, _ = strings.Cut(target, "?")
	return method, dropAuthority(path), query
}

func dropAuthority(path string) string {
	if strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") {
		return path
	}
	scheme, rest, isURL := strings.Cut(path, "://")
	if isURL = isURL && !strings.Contains(scheme, "/"); !isURL {
		rest = strings.TrimPrefix(path, "//")
	}
	authority, _, _ := strings.Cut(rest, "/")
	if path != "" && !isURL && !strings.Contains(authority, "@") {
		return path
	}
	if len(authority) == len(rest) {
		return "/"
	}
	return rest[len(authority):]
}

func isMethod(word string) bool {
	for i := range len(word) {
		if c := word[i] | 0x20; (c < 'a' || c > 'z') && (i == 0 || word[i] != '-' && word[i] != '_') {
			return false
		}
	}
	return word != "" && len(word) <= maxMethod
}

// readQuery fills the fields that are still empty from the query, and collects the target's parameters.
// A dry-run parameter counts even where the header says otherwise, so it is returned.
func (b *Builder) readQuery(query string) (dryRun bool) {
	fields := &b.Draft.Fields
	b.parameters = b.parameters[:0]
	for query != "" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		name, value, _ := strings.Cut(pair, "=")
		name = unescape(name)
		for _, p := range b.rules.parameters {
			switch {
			case len(name) != len(p.name) || !strings.EqualFold(name, p.name):
			case p.field == DryRun:
				dryRun = dryRun || isTrue(unescape(value))
			case p.field == Target:
				b.parameters = append(append(b.parameters, '&'), pair...)
				b.parameters[0] = '?'
			case fields[p.field] == "":
				fields[p.field] = Present(unescape(value))
				b.derived |= 1 << p.field
				b.Draft.Logs(p.field)
			}
		}
	}
	return dryRun
}

// unescape keeps a "+", which in a token is far more often base64 than a space.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// minMaskedToken keeps a six-digit code from being mistaken for part of an id.
const minMaskedToken = 8

// maskToken puts "{token}" where a path holds token, percent-encoded or not.
func maskToken(path, token string) string {
	if len(token) < minMaskedToken {
		return path
	}
	path = strings.ReplaceAll(path, token, "{token}")
	if plain := unescape(path); plain != path && strings.Contains(plain, token) {
		pieces := strings.Split(plain, token)
		for i, piece := range pieces {
			pieces[i] = strings.ReplaceAll(url.PathEscape(piece), "%2F", "/")
		}
		return strings.Join(pieces, "{token}")
	}
	return path
}
