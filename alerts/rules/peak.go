package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// A peak is the most that a subject did in an hour.
type peak struct {
	count uint64
	// straddles is set if that is the sum of two clock hours, between which one run fell.
	straddles bool
}

type hoursQuery struct {
	operation string
	from, to  minute
}

// busiest returns the peak of what was destroyed in the hours before some minute, by one operation or by all.
func (h *History) busiest(operation string, end minute, length time.Duration) peak {
	hours := h.hoursBefore(end, length)
	return h.peaks.of(hoursQuery{operation, hours.from, hours.to}, func() peak {
		// Hours that do not say which operations they held may have held this one.
		unnamed := busiestOf(hours.beforeParts(metrics.DestructiveApplied), func(w Window) uint64 {
			return destroyed(w, "")
		})
		return unnamed.higher(busiestOf(hours, func(w Window) uint64 { return destroyed(w, operation) }))
	})
}

// busiestOf returns the peak of a count over some hours. A job that runs from 01:50 to 02:10 is not taken for two
// of half the size: two hours count together if the hours on either side of them hold next to nothing.
func busiestOf(hours Window, count func(Window) uint64) (busiest peak) {
	if count(hours) == 0 {
		return busiest
	}
	counts := make([]uint64, (hours.to-hours.from)/60+2) // with an empty hour at either end
	for i := range hours.steps() {
		hour := hours.step(i)
		counts[1+(hour.from-hours.from)/60] = count(hour)
	}
	busiest.count = slices.Max(counts)
	for i := 1; i+2 < len(counts); i++ {
		if pair := counts[i] + counts[i+1]; 5*(counts[i-1]+counts[i+2]) <= pair {
			busiest = busiest.higher(peak{pair, true})
		}
	}
	return busiest
}

func (p peak) higher(other peak) peak {
	if other.count > p.count {
		return other
	}
	return p
}

// describe words the peak of some period.
func (p peak) describe(period string) string {
	switch {
	case p.count == 0:
		return "there was none in " + period
	case p.straddles:
		return fmt.Sprintf("the largest run in %s had %s, over two clock hours", period, wording.Number(p.count))
	default:
		return fmt.Sprintf("the busiest hour in %s had %s", period, wording.Number(p.count))
	}
}
