package retries

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agentvitals/agentvitals/metrics"
)

// Pattern is how an agent retried over a range. Its JSON says "operation" for a call.
type Pattern struct {
	// Retries equals the count of that name. Calls is how many things were retried.
	Retries int `json:"retries"`
	Calls   int `json:"operations"`
	// Attempts counts the calls by how many attempts they took, fewest first.
	Attempts []AttemptCount `json:"attempts_per_operation"`
	// Gaps are the pauses before the second attempts, the third, and so on up to the 30th.
	Gaps []GapSummary `json:"gaps"`
	// Longest are the calls with the most attempts, and among equals the latest.
	Longest []Call `json:"longest"`
}

// AttemptCount is how many calls took a number of attempts.
type AttemptCount struct {
	Attempts int `json:"attempts"`
	Calls    int `json:"operations"`
}

// GapSummary describes the pauses, in seconds, before each call's nth attempt.
type GapSummary struct {
	Attempt int     `json:"attempt"`
	Retries int     `json:"retries"`
	Min     float64 `json:"min_seconds"`
	Median  float64 `json:"median_seconds"`
	Max     float64 `json:"max_seconds"`
}

// Call is a request and its retries in the range.
type Call struct {
	metrics.AgentKey
	// Attempts includes the request that the first retry repeats, even if the log lacks it.
	Attempts int `json:"attempts"`
	// Restarts is how often the client's retry count went back to 0: an outer layer retried what an inner one gave up.
	Restarts int `json:"restarts"`
	// Requests are the first attempts, and Last is the final one.
	Requests []TimedAttempt  `json:"requests"`
	Last     metrics.Attempt `json:"last"`
}

// TimedAttempt is an attempt and the seconds since the one before, which is nil if there is none.
type TimedAttempt struct {
	metrics.Attempt
	Gap *float64 `json:"gap_seconds"`
}

// Pattern returns the attempts per call and the gaps between them, with up to
// `longest` calls in full. It reads raw requests, so f should name an agent.
func (r *Reader) Pattern(ctx context.Context, f metrics.Filter, over metrics.Range, longest int) (*Pattern, error) {
	c := newChainer(r.config, longest)
	if err := each(ctx, r, "attempts", nil, f.Args(over.Args()...), func(l *link) error {
		c.enter(*l)
		return nil
	}); err != nil {
		return nil, fmt.Errorf("reading retries: %w", err)
	}
	p := &Pattern{Attempts: []AttemptCount{}, Gaps: []GapSummary{}}
	for _, attempts := range slices.Sorted(maps.Keys(c.sizes)) {
		calls := c.sizes[attempts]
		p.Attempts = append(p.Attempts, AttemptCount{attempts, calls})
		p.Calls += calls
		p.Retries += calls * (attempts - 1)
	}
	for attempt := range c.gaps {
		if g := &c.gaps[attempt]; g.n > 0 {
			p.Gaps = append(p.Gaps, GapSummary{attempt, g.n, g.min.Seconds(), g.median().Seconds(), g.max.Seconds()})
		}
	}
	c.trim()
	var err error
	p.Longest, err = r.showCalls(ctx, f, c.longest)
	return p, err
}

func (r *Reader) showCalls(ctx context.Context, f metrics.Filter, chains []*chain) ([]Call, error) {
	var refs []ref
	for _, c := range chains {
		refs = append(append(refs, c.first...), c.last)
	}
	requests, err := r.show(ctx, f, refs)
	if err != nil {
		return nil, err
	}
	calls := make([]Call, len(chains))
	for i, c := range chains {
		last := requests[c.last.Identity]
		calls[i] = Call{AgentKey: last.AgentKey, Attempts: c.attempts, Restarts: c.restarts, Last: last.Attempt}
		for n, request := range c.first {
			timed := TimedAttempt{Attempt: requests[request.Identity].Attempt}
			if n > 0 {
				timed.Gap = new(request.since(c.first[n-1]).Seconds())
			}
			calls[i].Requests = append(calls[i].Requests, timed)
		}
	}
	return calls, nil
}
