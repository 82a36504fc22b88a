package ingest

import (
	"strings"
	"time"
)

// unstored counts the lines of one service and hour that gave no row. Destructive ones are counted by the minute.
type unstored struct {
	Hour                                                 time.Time
	Service                                              string
	Post                                                 uint64
	Skipped, SkippedWrites, SkippedDestructive, Rejected uint64
}

// unstoredLines counts those of one post. A line with no time counts in the hour of the line before it, or after it.
type unstoredLines struct {
	periods  map[period]*unstored
	undated  unstored
	hour     period    // of the last line that had a time
	recounts [2]period // the last hour and minute that recount was told of
}

// A period is an hour or a minute of one service.
type period struct {
	service string
	start   int64 // Unix seconds
}

func periodOf(service string, t time.Time, length time.Duration) period {
	return period{service, t.Unix() - t.Unix()%int64(length/time.Second)}
}

// date sets the service and hour in which the next lines count.
func (u *unstoredLines) date(service string, t time.Time) {
	hour := periodOf(service, t, time.Hour)
	if hour == u.hour {
		return
	}
	u.hour = period{strings.Clone(service), hour.start}
	if u.undated != (unstored{}) {
		lines := u.current()
		u.undated.SkippedDestructive = lines.SkippedDestructive
		*lines, u.undated = u.undated, unstored{}
	}
}

func (u *unstoredLines) current() *unstored {
	if u.hour == (period{}) {
		return &u.undated
	}
	return u.in(u.hour)
}

func (u *unstoredLines) in(at period) *unstored {
	if u.periods == nil {
		u.periods = map[period]*unstored{}
	}
	if u.periods[at] == nil {
		u.periods[at] = &unstored{}
	}
	return u.periods[at]
}

// recount has the periods of an accepted line written even if they count nothing, so that they replace what
// the same post once counted there.
func (u *unstoredLines) recount(service string, t time.Time, destructive bool) {
	if u.hour != u.recounts[0] {
		u.recounts[0] = u.hour
		u.current()
	}
	if minute := periodOf(service, t, time.Minute); destructive && minute != u.recounts[1] {
		u.recounts[1] = minute
		u.in(minute)
	}
}

// take returns what has been counted and starts afresh. If no line had a time, they count at their arrival.
func (u *unstoredLines) take(post uint64, service string, arrived time.Time) (all []unstored) {
	if u.hour == (period{}) {
		u.date(service, arrived)
	}
	for at, lines := range u.periods {
		lines.Service, lines.Hour, lines.Post = at.service, time.Unix(at.start, 0), post
		all = append(all, *lines)
	}
	*u = unstoredLines{hour: u.hour}
	return all
}
