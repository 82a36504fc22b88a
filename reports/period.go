package reports

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
	_ "time/tzdata" // so that a zone is known on a machine that has no zone files

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/metrics"
)

// Period is what a report covers, in one time zone: an ISO week, from Monday 00:00 up to the next, or any other range.
type Period struct {
	Name     string `json:"week"` // such as 2026-W52, or empty for another range
	TimeZone string `json:"time_zone"`
	// From and To are in that zone.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// ParseZone returns the time zone of an IANA name.
func ParseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // which would mean something else on each machine
		return nil, fmt.Errorf("%.80q is not a time zone such as UTC or Asia/Seoul", name)
	}
	return zone, nil
}

var weekName = regexp.MustCompile(`^(19[89]\d|20\d\d)-?[Ww](\d\d?)$`)

// ParseWeek returns the week of a name such as 2026-W52.
func ParseWeek(name string, zone *time.Location) (Period, error) {
	match := weekName.FindStringSubmatch(name)
	if match == nil {
		return Period{}, fmt.Errorf("%.80q is not a week such as 2026-W52", name)
	}
	year, _ := strconv.Atoi(match[1])
	number, _ := strconv.Atoi(match[2])
	day := time.Date(year, time.January, 4+7*(number-1), 12, 0, 0, 0, zone) // January 4 is always in week 1
	if y, n := day.ISOWeek(); y != year || n != number {
		return Period{}, fmt.Errorf("%q is not a week: %d has no week %d", name, year, number)
	}
	return WeekOf(day, zone), nil
}

// WeekOf returns the week that holds t.
func WeekOf(t time.Time, zone *time.Location) Period {
	t = t.In(zone)
	year, number := t.ISOWeek()
	sinceMonday := (int(t.Weekday()) + 6) % 7
	return Period{
		Name: fmt.Sprintf("%d-W%02d", year, number), TimeZone: zone.String(),
		From: startOfDay(t, -sinceMonday), To: startOfDay(t, 7-sinceMonday),
	}
}

// longestPeriod is as long as counts are kept by default.
const longestPeriod = 400 * 24 * time.Hour

// ParseRange returns the period between two times as package moment reads them. By default it ends now, and is a day
// long.
func ParseRange(from, to string, now time.Time, zone *time.Location) (Period, error) {
	r, err := metrics.ParseRange(from, to, now, zone)
	switch {
	case err != nil:
		return Period{}, err
	case r.From.After(now):
		return Period{}, apierror.Invalid("from", from, "a time that has passed")
	case r.To.Sub(r.From) > longestPeriod:
		return Period{}, apierror.Invalid("from", from, "a time at most 400 days before `to`")
	}
	return Period{TimeZone: zone.String(), From: r.From.In(zone), To: r.To.In(zone)}, nil
}

// startOfDay returns the first instant of the day that lies some days after t's.
func startOfDay(t time.Time, days int) time.Time {
	year, month, day := t.Date()
	start := time.Date(year, month, day+days, 0, 0, 0, 0, t.Location())
	if start.Hour() == 23 { // the clocks skipped that midnight
		_, start = start.ZoneBounds()
	}
	return start
}

// Previous returns the week before or, for another range, as long a one that ends where it begins.
func (w Period) Previous() Period {
	if w.Name == "" {
		return Period{TimeZone: w.TimeZone, From: w.From.Add(-w.To.Sub(w.From)), To: w.From}
	}
	return WeekOf(w.From.Add(-time.Hour), w.From.Location())
}

// Next is the reverse of Previous.
func (w Period) Next() Period {
	if w.Name == "" {
		return Period{TimeZone: w.TimeZone, From: w.To, To: w.To.Add(w.To.Sub(w.From))}
	}
	return WeekOf(w.To, w.To.Location())
}

func (w Period) minutes() metrics.Range { return metrics.Range{From: w.From.UTC(), To: w.To.UTC()} }

// days returns the period's part of each of its days.
func (w Period) days() (days []metrics.Range) {
	for from := w.From; from.Before(w.To); from = startOfDay(from, 1) {
		days = append(days, metrics.Range{From: from.UTC(), To: moment.Earlier(startOfDay(from, 1), w.To).UTC()})
	}
	return days
}
