package rules

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// History is what is known of one subject's past. It may reach beyond the time at which it is judged.
//
// A summary has one step for each of an observation's windows, which is all that it takes to clear most
// agents. A full history has each minute of the long window, and each hour of the weeks before.
type History struct {
	minutes, hours series
	full           bool

	// These are a service's alone.
	failures     []failureMinute
	unattributed *History

	// What the rules would otherwise work out again every minute.
	outages     memo[*serviceErrors, []minute]
	peaks       memo[hoursQuery, peak]
	proportions memo[hoursQuery, float64]
	habits      memo[habitQuery, float64]
}

// A memo remembers the answers to a few questions. It is safe for concurrent use.
type memo[Question comparable, Answer any] struct {
	mu    sync.Mutex
	known map[Question]Answer
}

func (m *memo[Question, Answer]) of(question Question, work func() Answer) Answer {
	const most = 64
	m.mu.Lock()
	defer m.mu.Unlock()
	answer, ok := m.known[question]
	if !ok {
		if m.known == nil || len(m.known) == most {
			m.known = map[Question]Answer{}
		}
		answer = work()
		m.known[question] = answer
	}
	return answer
}

type failureMinute struct {
	start minute
	metrics.Failures
}

// NewHistory returns an empty history of some counts: a full one, or a summary.
func NewHistory(counts []metrics.Count, full bool) *History {
	loaded := new([len(metrics.Counts{})]bool)
	for _, count := range counts {
		loaded[count] = true
	}
	return &History{minutes: series{loaded: loaded}, hours: series{loaded: loaded}, full: full}
}

// Blank returns an empty history like h.
func (h *History) Blank() *History {
	return &History{minutes: series{loaded: h.minutes.loaded}, hours: series{loaded: h.hours.loaded}, full: h.full}
}

// Add takes in a minute, an hour from before the first minute, or a step of a summary.
// Counts, each part and unattributed writes may come apart, but each in time order.
func (h *History) Add(sample *metrics.Sample) {
	h.forget()
	start := minuteOf(sample.Start)
	addTo := func(s *series, start minute) {
		if sample.Counts[metrics.Requests] > 0 {
			s.add(start, &sample.Counts)
		}
		for _, p := range sample.Portions {
			s.addPart(start, part{p.Count, p.Name}, p.N)
		}
	}
	if h.full {
		addTo(&h.hours, start-start%60)
	}
	if !sample.Hourly {
		addTo(&h.minutes, start)
	}
	if sample.Agents > 0 {
		h.failures = append(h.failures, failureMinute{start, sample.Failures})
	}
	if sample.Unattributed > 0 {
		if h.unattributed == nil {
			h.unattributed = NewHistory([]metrics.Count{metrics.Requests}, h.full)
		}
		h.unattributed.Add(&metrics.Sample{
			Start: sample.Start, Hourly: sample.Hourly, Counts: metrics.Counts{metrics.Requests: sample.Unattributed},
		})
	}
}

// Rewind drops all from the start of a clock hour on, so that it can be added again.
func (h *History) Rewind(hour time.Time) {
	from := minuteOf(hour)
	h.minutes.cut(from)
	h.hours.cut(from)
	h.forget()
	h.failures = slices.DeleteFunc(h.failures, func(f failureMinute) bool { return f.start >= from })
	if h.unattributed != nil {
		h.unattributed.Rewind(hour)
	}
}

func (h *History) forget() {
	h.outages.known, h.peaks.known, h.proportions.known, h.habits.known = nil, nil, nil, nil
}

// Full reports whether it is more than a summary.
func (h *History) Full() bool { return h.full }

// Sum returns a count over some of its minutes.
func (h *History) Sum(count metrics.Count, over metrics.Range) uint64 {
	return h.minutes.between(minuteOf(over.From), minuteOf(over.To)).Of(count)
}

// Steps returns how many minutes and hours it holds.
func (h *History) Steps() int { return len(h.minutes.starts) + len(h.hours.starts) }

// LastActive returns the last minute with a request up to that of some time, or failing that the last hour.
// It is zero if there is none.
func (h *History) LastActive(at time.Time) time.Time {
	for _, w := range [...]Window{h.minutes.between(anyTime, minuteOf(at)+1), h.hoursBefore(minuteOf(at), 1000*day)} {
		if w.steps() > 0 {
			return w.step(w.steps() - 1).from.time()
		}
	}
	return time.Time{}
}

// NextActive returns the first minute with a request after that of some time. It is zero if there is none.
func (h *History) NextActive(at time.Time) (next time.Time) {
	if h.unattributed != nil {
		next = h.unattributed.NextActive(at)
	}
	if w := h.minutes.between(minuteOf(at)+1, math.MaxInt32); w.steps() > 0 {
		next = Earliest(next, w.step(0).from.time())
	}
	return next
}

// Earliest returns the earliest of the times that are not zero.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}

// hoursBefore returns the whole clock hours that end by some minute, as far back as length.
func (h *History) hoursBefore(end minute, length time.Duration) Window {
	end -= end % 60
	return h.hours.between(end-minutesIn(length), end)
}
