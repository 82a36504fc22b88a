package request

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Shape is what a path parameter's schema allows. Its zero value allows anything.
type Shape struct {
	Type      string // "integer" or "number"; any other allows any text
	Format    string // only "uuid" is checked
	Pattern   *regexp.Regexp
	Enum      []string
	MinLength int
	MaxLength int // 0 for no limit
}

// Fits reports whether a value, with its percent-encoding undone, has the shape.
func (s *Shape) Fits(value string) bool {
	switch length := utf8.RuneCountInString(value); {
	case length < s.MinLength, s.MaxLength > 0 && length > s.MaxLength:
		return false
	case len(s.Enum) > 0:
		return slices.Contains(s.Enum, value)
	case s.Type == "integer":
		digits, rest := cutDigits(strings.TrimPrefix(value, "-"))
		return digits != "" && rest == ""
	case s.Type == "number":
		_, ok := Number(value)
		return ok
	case s.Format == "uuid" && !isUUIDInAnyForm(value):
		return false
	}
	return s.Pattern == nil || s.Pattern.MatchString(value)
}

// String says what fits, as in "an integer".
func (s *Shape) String() string {
	switch {
	case len(s.Enum) > 0:
		return "one of " + strings.Join(s.Enum, ", ")
	case s.Type == "integer":
		return "an integer"
	case s.Type == "number":
		return "a number"
	case s.Format == "uuid":
		return "a UUID"
	case s.Pattern != nil:
		return "text that matches " + s.Pattern.String()
	case s.MaxLength > 0:
		return fmt.Sprintf("%d to %d characters", s.MinLength, s.MaxLength)
	case s.MinLength > 1:
		return fmt.Sprintf("%d characters or more", s.MinLength)
	}
	return "any text"
}

// isUUIDInAnyForm also takes one without its hyphens, as most servers do.
func isUUIDInAnyForm(value string) bool {
	digits := 0
	for i := range len(value) {
		if isHex(value[i]) {
			digits++
		} else if value[i] != '-' {
			return false
		}
	}
	return digits == 32
}
