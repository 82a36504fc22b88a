package reports

import (
	"fmt"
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
func (w Week) clock(t time.Time) string { return t.In(w.From.Location()).Format("Mon 2 Jan 15:04") }

func (w Week) date(t time.Time) string { return t.In(w.From.Location()).Format("2 Jan 2006 15:04") }

// dates writes the week's first and last day.
func (w Week) dates() string {
	const layout = "Monday 2 January 2006"
	return w.From.Format(layout) + " to " + w.To.Add(-time.Minute).Format(layout)
}
