// Package moment compares times, and reads one as people write it in a URL, a form or a flag.
package moment

import (
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Forms names what Parse takes, for an error message.
const Forms = "a time such as 2026-12-01, 2026-12-01 09:00 or 2026-12-01T09:00:00Z, or how long ago, such as 6h or 7d"

// Parse reads an RFC 3339 time, a date or a time with no offset in zone, or a duration before now.
// A date stands for the whole day, so from and to differ for it. For any other form they are equal.
func Parse(text string, now time.Time, zone *time.Location) (from, to time.Time, ok bool) {
	from, to, ok = parse(strings.TrimSpace(text), now, zone)
	// ClickHouse's DateTime would wrap around.
	return from.UTC(), to.UTC(), ok && from.Year() >= 1971 && to.Year() <= 2100
}

func parse(text string, now time.Time, zone *time.Location) (from, to time.Time, ok bool) {
	if ago, err := model.ParseDuration(text); err == nil {
		t := now.Add(-time.Duration(ago))
		return t, t, true
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
		return day, day.AddDate(0, 0, 1), true
	}
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + text[date+1:]
	}
	text = strings.Replace(text, " ", "+", 1) // which is how an offset arrives that a query did not escape
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15:04Z07:00"} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, t, true
		}
	}
	return from, to, false
}
