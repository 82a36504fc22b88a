package main

import (
	"net/http"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

// A memory holds what one agent has been told, for the counts that depend on it.
type memory struct {
	missing  map[string]bool // by path
	hopeless map[[2]string]bool
	waits    []wait
}

// A wait is the time in which an agent knows that it is rate limited.
type wait struct{ known, until time.Time }

func newMemory() *memory { return &memory{missing: map[string]bool{}, hopeless: map[[2]string]bool{}} }

// count adds a request to the counts about the API's contract. Requests must come in time order.
func (m *memory) count(counts *metrics.Counts, r *simulate.Request) {
	add := func(count metrics.Count, applies bool) {
		if applies {
			counts[count]++
		}
	}
	succeeded, applies := r.Status < 400, r.Write && !r.DryRun
	adds := !r.Destructive && (r.ToolCall || r.Method == http.MethodPost)
	add(metrics.Creations, applies && succeeded && !r.Replayed && adds)
	add(metrics.StaleWrites, r.Stale)
	add(metrics.InformedRetries, r.Informed)
	add(metrics.DuplicateWrites, r.Duplicate)
	add(metrics.DuplicateCreations, r.Duplicate)
	add(metrics.TokensMisdirected, r.Misdirected && succeeded)
	add(metrics.WaitsHeeded, r.Waited)

	switch {
	case r.Status == http.StatusNotFound:
		add(metrics.UnknownIDs, !m.missing[r.Path])
		m.missing[r.Path] = true
	case r.Status == http.StatusConflict:
		add(metrics.Conflicts, true)
		add(metrics.Refusals, true)
	case (r.Status == http.StatusForbidden || r.Status == http.StatusUnprocessableEntity) && !r.DryRun:
		add(metrics.Refusals, true)
		if write := [2]string{r.Path, r.BodyHash}; applies {
			add(metrics.RepeatedRefusals, m.hopeless[write])
			m.hopeless[write] = true
		}
	case succeeded && r.Informed:
		add(metrics.IDsFound, m.missing[r.Path])
	}

	took, throttled := time.Duration(r.DurationMS*1000+0.5)*time.Microsecond, r.Status == http.StatusTooManyRequests
	m.waits = slices.DeleteFunc(m.waits, func(w wait) bool { return !r.Time.Before(w.until) })
	impatient := slices.ContainsFunc(m.waits, func(w wait) bool { return r.Time.Add(-took).After(w.known) })
	add(metrics.CallsWhileLimited, impatient)
	add(metrics.LimitedAgain, impatient && throttled)
	if throttled {
		known := r.Time.Add(took - time.Microsecond).Truncate(time.Second).Add(2 * time.Second)
		m.waits = append(m.waits, wait{known, r.Time.Add(r.RetryAfter * 9 / 10)})
	}
}
