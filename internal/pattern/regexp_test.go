package pattern

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

func TestARegexpMatchesWhatItsPatternDoes(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a.*\\\n")), 0, 5, -1)
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := text.Draw(t, "pattern"), text.Draw(t, "name")
		if regexp.MustCompile(Regexp(pattern)).MatchString(name) != Match(pattern, name) {
			t.Fatal(Regexp(pattern))
		}
	})
}
