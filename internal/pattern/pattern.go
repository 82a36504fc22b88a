// Package pattern matches service names and agent ids against the patterns of
// the configuration, of silences and of phase pins.
package pattern

import (
	"regexp"
	"strings"
)

// Match reports whether name fits pattern. A "*" stands for any text, slashes
// included, and `\*` for a star. Everything else stands for itself, since agent
// ids may hold any character. The empty pattern matches every name.
func Match(pattern, name string) bool {
	if pattern == "" {
		return true
	}
	literal, pattern, wild := cut(pattern)
	name, ok := strings.CutPrefix(name, literal)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		literal, pattern, wild = cut(pattern)
		if !wild {
			return strings.HasSuffix(name, literal)
		}
		if _, name, ok = strings.Cut(name, literal); !ok {
			return false
		}
	}
}

// Quote returns the pattern that matches a non-empty name and nothing else.
func Quote(name string) string {
	return strings.ReplaceAll(name, "*", `\*`)
}

// Literal returns the name that a pattern matches, if it matches only one.
func Literal(pattern string) (name string, ok bool) {
	name, _, wild := cut(pattern)
	return name, name != "" && !wild
}

// Regexp returns a regular expression, for Go or ClickHouse, that matches what the pattern does.
func Regexp(pattern string) string {
	if pattern == "" {
		return ""
	}
	var literals []string
	for literal, wild := "", true; wild; {
		literal, pattern, wild = cut(pattern)
		literals = append(literals, regexp.QuoteMeta(literal))
	}
	return "(?s)^" + strings.Join(literals, ".*") + "$"
}

// cut splits pattern around its first wildcard and unquotes the text before it.
func cut(pattern string) (literal, rest string, found bool) {
	literal = pattern
	for i := range len(pattern) {
		if pattern[i] == '*' && (i == 0 || pattern[i-1] != '\\') {
			literal, rest, found = pattern[:i], pattern[i+1:], true
			break
		}
	}
	return strings.ReplaceAll(literal, `\*`, "*"), rest, found
}
