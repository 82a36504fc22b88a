package wording

import (
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	for want, got := range map[string]string{
		"1 retry":         Plural(1, "retry"),
		"1,200 retries":   Plural(1200, "retry"),
		"0 real writes":   Plural(0, "real write"),
		"a, b and c":      List([]string{"a", "b", "c"}, 3),
		"a, b and 2 more": List([]string{"a", "b", "c", "d"}, 2),
		"33.3%":           Percent(1.0 / 3),
		"10.04%":          Percent(0.1004, 0.1),
		"0.001%":          Percent(0.00001),
		"99.999%":         Percent(0.99999),
		"7%":              ExactPercent(0.07),
		"90 s":            Span(90 * time.Second),
		"20 min":          Span(20 * time.Minute),
		"1 h 30 min":      Span(90 * time.Minute),
		"24 h":            Span(24 * time.Hour),
		"35 days":         Span(35 * 24 * time.Hour),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
