package alerts

import (
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/metrics"
)

// judged are the counts that the rules and their messages use. A backtest
// holds a day of minutes for each agent, so it keeps no others.
var judged = [...]metrics.Count{
	metrics.Requests, metrics.Writes, metrics.DryRuns, metrics.DestructiveWrites, metrics.DestructiveDryRuns,
	metrics.TokensIssued, metrics.TokensConsumed, metrics.TokensMisused, metrics.TokensUnverified,
	metrics.Confirmations, metrics.ConfirmationFailures, metrics.AgentFailures,
	metrics.FailedInterrupted, metrics.FailedForeign, metrics.FailedReused, metrics.FailedExpired,
	metrics.FailedUnknown, metrics.FailedRejected, metrics.Retries, metrics.UnsafeRetries, metrics.ServerErrors,
	metrics.WithTokenIssued, metrics.WithConfirmationToken, metrics.WithIdempotencyKey,
}

// JudgedCounts returns the counts that a backtest reads.
func JudgedCounts() []metrics.Count { return slices.Clone(judged[:]) }

// A tally is the judged counts of one minute.
type tally [len(judged)]uint32

type talliedMinute struct {
	start int64 // Unix time
	tally
}

// slidingWindows sum one run of minutes over several lengths, each ending with the present minute.
type slidingWindows struct {
	minutes []talliedMinute // oldest first
	windows []slidingWindow // shortest first
	moves   uint64          // how often a sum has changed
}

type slidingWindow struct {
	seconds int64
	first   int   // the index of its first minute
	oldest  int64 // no minute in it starts earlier; kept here because most slides then touch no minute
	sum     metrics.Counts
}

// newSlidingWindows takes the lengths shortest first.
func newSlidingWindows(lengths ...model.Duration) slidingWindows {
	windows := make([]slidingWindow, len(lengths))
	for i, length := range lengths {
		windows[i].seconds = int64(time.Duration(length) / time.Second)
	}
	return slidingWindows{windows: windows}
}

// add takes in counts of the latest minute.
func (s *slidingWindows) add(minute time.Time, c *metrics.Counts) {
	if n := len(s.minutes); n == 0 || s.minutes[n-1].start != minute.Unix() {
		s.minutes = append(s.minutes, talliedMinute{start: minute.Unix()})
	}
	s.moves++
	latest := &s.minutes[len(s.minutes)-1]
	for i, count := range judged {
		latest.tally[i] += uint32(c[count])
		for w := range s.windows {
			s.windows[w].sum[count] += c[count]
		}
	}
}

// slideTo drops from each window what lies before it, when it ends with minute.
func (s *slidingWindows) slideTo(minute time.Time) {
	for w := range s.windows {
		window := &s.windows[w]
		before := minute.Unix() - window.seconds
		if window.oldest > before {
			continue
		}
		for ; window.first < len(s.minutes); window.first++ {
			if window.oldest = s.minutes[window.first].start; window.oldest > before {
				break
			}
			s.moves++
			for i, n := range &s.minutes[window.first].tally {
				window.sum[judged[i]] -= uint64(n)
			}
		}
	}
	// The room of minutes that no window holds is used again, once there is enough of it to be worth the copying.
	if spent := s.longest().first; spent > len(s.minutes)/4 {
		s.minutes = slices.Delete(s.minutes, 0, spent)
		for w := range s.windows {
			s.windows[w].first -= spent
		}
	}
}

func (s *slidingWindows) longest() *slidingWindow { return &s.windows[len(s.windows)-1] }

func (s *slidingWindows) empty() bool { return s.longest().first == len(s.minutes) }

// clockHours holds an agent's destructive writes in each clock hour that had any, oldest first.
type clockHours []clockHour

type clockHour struct {
	start time.Time
	count uint64
}

func (h *clockHours) add(minute time.Time, count uint64) {
	if count == 0 {
		return
	}
	if n, start := len(*h), minute.Truncate(time.Hour); n == 0 || !(*h)[n-1].start.Equal(start) {
		*h = append(*h, clockHour{start: start})
	}
	(*h)[len(*h)-1].count += count
}

// busiest returns the highest count in a range, and forgets the hours before it.
func (h *clockHours) busiest(in metrics.Range) (most uint64) {
	for len(*h) > 0 && (*h)[0].start.Before(in.From) {
		*h = (*h)[1:]
	}
	for _, hour := range *h {
		if hour.start.Before(in.To) {
			most = max(most, hour.count)
		}
	}
	return most
}
