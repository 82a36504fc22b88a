package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// A minute is a time, in whole minutes since 1970.
type minute int32

// anyTime is before every minute.
const anyTime minute = math.MinInt32

func minuteOf(t time.Time) minute { return minute(t.Unix() / 60) }

func minutesIn(d time.Duration) minute { return minute(d / time.Minute) }

func (m minute) time() time.Time { return time.Unix(int64(m)*60, 0).UTC() }

// series holds some counts of one subject in steps of time. Steps with no requests are left out.
//
// It keeps running totals, so that any window is one subtraction. They wrap around, which does no harm
// while a window holds under 2³² requests.
type series struct {
	loaded *[len(metrics.Counts{})]bool
	starts []minute
	// totals[count][i] is the sum of the steps before starts[i]. It is nil for a count that has always been zero.
	totals [len(metrics.Counts{})][]uint32
	parts  map[part][]partTotal
}

// A part is the share of a count that has one name: an operation of an agent, or an agent of a principal.
type part struct {
	count metrics.Count
	name  string
}

// A partTotal is a part's count in one step, and the sum of the steps before it.
type partTotal struct {
	start         minute
	before, count uint32
}

// add adds counts to the step that begins at start, which must be the last step or after it.
func (s *series) add(start minute, counts *metrics.Counts) {
	if len(s.starts) == 0 || s.starts[len(s.starts)-1] != start {
		s.starts = append(s.starts, start)
	}
	steps := len(s.starts)
	for count, n := range counts {
		totals := s.totals[count]
		switch {
		case totals == nil && (n == 0 || !s.loaded[count]):
			continue
		case totals == nil:
			totals = make([]uint32, steps+1)
		case len(totals) == steps:
			totals = append(totals, totals[steps-1])
		}
		totals[steps] += uint32(n)
		s.totals[count] = totals
	}
}

func (s *series) addPart(start minute, key part, n uint32) {
	if s.parts == nil {
		s.parts = map[part][]partTotal{}
	}
	switch totals := s.parts[key]; {
	case len(totals) == 0:
		s.parts[key] = []partTotal{{start, 0, n}}
	case totals[len(totals)-1].start == start:
		totals[len(totals)-1].count += n
	default:
		last := totals[len(totals)-1]
		s.parts[key] = append(totals, partTotal{start, last.before + last.count, n})
	}
}

// cut drops the steps from some minute on.
func (s *series) cut(from minute) {
	steps := s.between(anyTime, from).end
	s.starts = s.starts[:steps]
	for count, totals := range s.totals {
		if totals != nil {
			s.totals[count] = totals[:steps+1]
		}
	}
	for key, totals := range s.parts {
		s.parts[key] = within(totals, anyTime, from)
	}
}

func within(totals []partTotal, from, to minute) []partTotal {
	byStart := func(t partTotal, start minute) int { return cmp.Compare(t.start, start) }
	first, _ := slices.BinarySearchFunc(totals, from, byStart)
	end, _ := slices.BinarySearchFunc(totals, max(from, to), byStart)
	return totals[first:end]
}

// between returns the steps that start from `from` up to, but not including, `to`.
func (s *series) between(from, to minute) Window {
	end := len(s.starts)
	if end > 0 && s.starts[end-1] >= to {
		end, _ = slices.BinarySearch(s.starts, to)
	}
	first, _ := slices.BinarySearch(s.starts[:end], from)
	return Window{s, first, end, from, to}
}

// Window is a run of a series' steps.
type Window struct {
	series     *series
	first, end int
	from, to   minute
}

// Of returns the sum of a count, which some rule must have declared.
func (w Window) Of(count metrics.Count) uint64 {
	totals := w.series.totals[count]
	if totals != nil {
		return uint64(totals[w.end] - totals[w.first])
	}
	if !w.series.loaded[count] {
		panic(fmt.Sprintf("a rule reads %s without declaring it", count))
	}
	return 0
}

// share returns the two numbers of a ratio.
func (w Window) share(ratio metrics.Ratio) metrics.Fraction {
	f := metrics.Fraction{Part: w.Of(ratio.Part)}
	for _, count := range ratio.Less {
		f.Part -= min(f.Part, w.Of(count))
	}
	for _, count := range ratio.Whole {
		f.Whole += w.Of(count)
	}
	return f
}

// ofPart returns the sum of one part of a count. The empty name stands for all of it.
func (w Window) ofPart(count metrics.Count, name string) uint64 {
	if name == "" {
		return w.Of(count)
	}
	totals := within(w.series.parts[part{count, name}], w.from, w.to)
	if len(totals) == 0 {
		return 0
	}
	last := totals[len(totals)-1]
	return uint64(last.before + last.count - totals[0].before)
}

// beforeParts returns the steps that were counted before a count was kept by its parts.
func (w Window) beforeParts(count metrics.Count) Window {
	end := w.to
	for key, totals := range w.series.parts {
		if key.count == count && len(totals) > 0 {
			end = min(end, totals[0].start)
		}
	}
	return w.series.between(w.from, max(w.from, end))
}

// parts returns the parts of a count that are above zero, the largest first.
func (w Window) parts(count metrics.Count) []metrics.Portion {
	var parts []metrics.Portion
	for key := range w.series.parts {
		if key.count != count {
			continue
		}
		if n := w.ofPart(count, key.name); n > 0 {
			parts = append(parts, metrics.Portion{Count: count, Name: key.name, N: uint32(n)})
		}
	}
	slices.SortFunc(parts, func(a, b metrics.Portion) int {
		return cmp.Or(cmp.Compare(b.N, a.N), cmp.Compare(a.Name, b.Name))
	})
	return parts
}

func (w Window) length() time.Duration { return time.Duration(w.to-w.from) * time.Minute }

// steps returns how many steps have requests.
func (w Window) steps() int { return w.end - w.first }

// step returns the ith of those, from the oldest. Its end is that of the minute in which it starts.
func (w Window) step(i int) Window {
	start := w.series.starts[w.first+i]
	return Window{w.series, w.first + i, w.first + i + 1, start, start + 1}
}

// since returns what the window holds from some minute on.
func (w Window) since(from minute) Window { return w.series.between(max(from, w.from), w.to) }
