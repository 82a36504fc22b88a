package moment_test

import (
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/moment"
)

func TestParse(t *testing.T) {
	now, seoul := time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), time.FixedZone("KST", 9*3600)
	for text, want := range map[string]string{
		"90m":                       "Jan  2 10:30:00 to Jan  2 10:30:00",
		"2026-12-31":                "Dec 30 15:00:00 to Dec 31 15:00:00",
		" 2027-01-01 05:00 ":        "Dec 31 20:00:00 to Dec 31 20:00:00",
		"2027-01-01T05:00:07":       "Dec 31 20:00:07 to Dec 31 20:00:07",
		"2027-01-01 05:00Z":         "Jan  1 05:00:00 to Jan  1 05:00:00",
		"2027-01-01T05:00:00 02:00": "Jan  1 03:00:00 to Jan  1 03:00:00",
		"yesterday":                 "",
		"2027-02-30":                "",
		"1969-01-01":                "",
		"":                          "",
	} {
		got := ""
		if from, to, ok := moment.Parse(text, now, seoul); ok {
			got = from.Format(time.Stamp) + " to " + to.Format(time.Stamp)
		}
		if got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}
