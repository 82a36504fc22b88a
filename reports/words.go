package reports

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// What stands in place of a number that is not known.
const notVisible, notKept = "not visible", "no longer kept"

func duration(d time.Duration) string {
	if minutes := int(d.Round(time.Minute).Minutes()); minutes < 120 {
		return fmt.Sprintf("%d min", minutes)
	}
	return fmt.Sprintf("%.0f h", d.Hours())
}

// clock writes a time in or near the week, and date one that may be years from it.
func (w Period) clock(t time.Time) string { return t.In(w.From.Location()).Format("Mon 2 Jan 15:04") }

func (w Period) date(t time.Time) string { return t.In(w.From.Location()).Format("2 Jan 2006 15:04") }

// dates writes a week's first and last day, or another range's ends.
func (w Period) dates() string {
	const layout = "Monday 2 January 2006"
	if w.Name == "" {
		return w.From.Format(layout+" 15:04") + " to " + w.To.Format(layout+" 15:04")
	}
	return w.From.Format(layout) + " to " + w.To.Add(-time.Minute).Format(layout)
}

// label names the period in short.
func (w Period) label() string { return cmp.Or(w.Name, w.date(w.From)+" to "+w.date(w.To)) }

// within goes after "in" or "for".
func (w Period) within() string { return cmp.Or(w.Name, "this period") }

func (w Period) title() string {
	if w.Name == "" {
		return "Agent report, " + w.label()
	}
	return "Weekly agent report, " + w.Name
}

// words fits one of the product's own texts, which speak of a week, to the period.
func (w Period) words(text string) string {
	if w.Name != "" {
		return text
	}
	return strings.NewReplacer("week", "period", "Mon to Sun", "By day", "early on Monday", "early in it",
		"Sunday's requests", "requests from before it").Replace(text)
}
