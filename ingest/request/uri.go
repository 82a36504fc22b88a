package request

import (
	"net/url"
	"slices"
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
	userinfo := userinfoLength(rest)
	if path != "" && !isURL && userinfo == 0 {
		return path
	}
	host, _, hasPath := strings.Cut(rest[userinfo:], "/")
	// What is no port is the start of a password, whose "?" or "#" has cut off the rest.
	if port := host[strings.LastIndexAny(host, ":]")+1:]; !hasPath || strings.Contains(host, ":") && !isNumber(port) {
		return "/"
	}
	return rest[userinfo+len(host):]
}

// userinfoLength returns how much of what follows a URL's "//" is a user, a password and their "@".
// A password should have no bare "/" or "@", but those that people paste do.
func userinfoLength(rest string) int {
	authority, path, _ := strings.Cut(rest, "/")
	length := strings.LastIndexByte(authority, '@') + 1
	name, port, hasColon := strings.Cut(authority, ":")
	nextSegment, _, _ := strings.Cut(path, "/")
	isPort := port != "" && isNumber(port) && (strings.Contains(name, ".") || !strings.Contains(nextSegment, "@"))
	switch {
	case !hasColon, strings.HasPrefix(name, "["), length > 0 && strings.Contains(authority[length:], "."):
		return length
	case length == 0 && isPort:
		return 0
	}
	// The "/" came before any likely host, so the password goes on to the "@" that one follows.
	for start := len(authority); start < len(rest); {
		segment, _, _ := strings.Cut(rest[start+1:], "/")
		if at := strings.LastIndexByte(segment, '@'); at >= 0 {
			if length = start + 1 + at + 1; strings.ContainsAny(segment[at:], ".:") {
				break
			}
		}
		start += 1 + len(segment)
	}
	return length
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
		name, value, hasValue := strings.Cut(pair, "=")
		name = unescape(name)
		for _, p := range b.rules.parameters {
			switch {
			case len(name) != len(p.name) || !strings.EqualFold(name, p.name):
			case p.field == DryRun:
				dryRun = dryRun || !hasValue || isTrue(unescape(value))
			case p.field == Target:
				b.parameters = append(b.parameters, [2]string{name, value})
			case fields[p.field] == "":
				fields[p.field] = Present(unescape(value))
				b.derived |= 1 << p.field
				b.Draft.Logs(p.field)
			}
		}
	}
	return dryRun
}

// takesDryRunInQuery reports whether a log with no queries could hide one.
func (r *rules) takesDryRunInQuery() bool {
	return slices.ContainsFunc(r.parameters, func(p parameter) bool { return p.field == DryRun })
}

// unescape keeps a "+", which in a token is far more often base64 than a space.
func unescape(s string) string {
	if strings.IndexByte(s, '%') < 0 {
		return s
	}
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}
