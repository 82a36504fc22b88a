package metrics

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
)

// shownAttempts is how many of one operation's attempts are named. All are counted.
const shownAttempts = 30

// RetryPattern is how an agent retried over a range.
type RetryPattern struct {
	// Retries equals the count of that name. Operations is how many things were retried.
	Retries    int `json:"retries"`
	Operations int `json:"operations"`
	// Attempts counts the operations by how many attempts they took, fewest first.
	Attempts []AttemptCount `json:"attempts_per_operation"`
	// Gaps are the pauses before the second attempts, the third, and so on up to the 30th.
	Gaps []GapSummary `json:"gaps"`
	// Longest are the operations with the most attempts, and among equals the latest.
	Longest []Operation `json:"longest"`
}

// AttemptCount is how many operations took a number of attempts.
type AttemptCount struct {
	Attempts   int `json:"attempts"`
	Operations int `json:"operations"`
}

// GapSummary describes the pauses, in seconds, before each operation's nth attempt.
type GapSummary struct {
	Attempt int     `json:"attempt"`
	Retries int     `json:"retries"`
	Min     float64 `json:"min_seconds"`
	Median  float64 `json:"median_seconds"`
	Max     float64 `json:"max_seconds"`
}

// Operation is a request and its retries in the range.
type Operation struct {
	AgentKey
	// Attempts includes the request that the first retry repeats, even if the log lacks it.
	Attempts int `json:"attempts"`
	// Restarts is how often the client's retry count went back to 0: an outer layer retried what an inner one gave up.
	Restarts int `json:"restarts"`
	// Requests are the first attempts, and Last is the final one.
	Requests []TimedAttempt `json:"requests"`
	Last     Attempt        `json:"last"`
}

// TimedAttempt is an attempt and the seconds since the one before, which is nil if there is none.
type TimedAttempt struct {
	Attempt
	Gap *float64 `json:"gap_seconds"`
}

// Retries returns the attempts per operation and the gaps between them, with up to
// `longest` operations in full. It reads raw requests, so f should name an agent.
func (r *Reader) Retries(ctx context.Context, config Config, f Filter, over Range, longest int) (*RetryPattern, error) {
	t := tally{
		window: time.Duration(config.AttemptWindow), lookBack: time.Duration(config.LookBack), limit: longest,
		sizes: map[int]int{}, gaps: map[int][]float64{}, longest: []Operation{},
	}
	t.endStep()
	if err := store.Each(ctx, r.db, query("attempts", nil), config.args(f.Args(over.Args()...)...), func(row *link) error {
		t.enter(new(*row))
		return nil
	}); err != nil {
		return nil, fmt.Errorf("reading retries: %w", err)
	}
	t.endStep()
	return t.pattern(), nil
}

// link is a request that is, or may become, a part of an Operation.
type link struct {
	AgentKey
	Attempt
	Step      uint64 `ch:"step"`
	Call      uint64 `ch:"call"`
	Key       uint64 `ch:"idempotency_key"`
	Succeeded bool   `ch:"succeeded"`
	IsRetry   bool   `ch:"is_retry"`

	chain *Operation
}

// tally joins retries to what they repeat. Requests come step by step, since no retry leaves its step.
type tally struct {
	window, lookBack time.Duration
	limit            int

	// The step being read: its operations, and its latest requests.
	step    uint64
	chains  []*Operation
	byCall  map[uint64]*link
	byKey   map[uint64]*link
	byCount map[uint32]*link // those that failed and have not been retried

	sizes   map[int]int
	gaps    map[int][]float64
	longest []Operation
}

func (t *tally) enter(l *link) {
	if l.Step != t.step {
		t.endStep()
		t.step = l.Step
	}
	if l.IsRetry {
		t.extend(t.repeated(l), l)
	}
	t.byCall[l.Call] = l
	if l.Key != 0 {
		t.byKey[l.Key] = l
	}
	if !l.Succeeded {
		t.byCount[l.RetryCount] = l
	}
}

// repeated returns the request that a retry repeats, or nil. That is its previous attempt, else the
// last use of its key, else, for one declared under a fresh key, the failure whose count was one less.
func (t *tally) repeated(retry *link) *link {
	within := func(l *link, d time.Duration) *link {
		if l == nil || retry.Time.Sub(l.Time) > d {
			return nil
		}
		return l
	}
	return cmp.Or(within(t.byCall[retry.Call], t.window), within(t.byKey[retry.Key], t.lookBack),
		within(t.byCount[retry.RetryCount-1], t.window))
}

func (t *tally) extend(previous, retry *link) {
	if previous == nil || previous.chain == nil {
		retry.chain = &Operation{AgentKey: retry.AgentKey, Attempts: 1}
		t.chains = append(t.chains, retry.chain)
	} else {
		retry.chain = previous.chain
	}
	chain, timed := retry.chain, TimedAttempt{Attempt: retry.Attempt}
	if previous != nil {
		if previous.chain == nil {
			previous.chain, chain.Last, chain.Requests = chain, previous.Attempt, []TimedAttempt{{Attempt: previous.Attempt}}
		}
		if t.byCount[previous.RetryCount] == previous {
			delete(t.byCount, previous.RetryCount)
		}
		if retry.RetryCount == 0 && chain.Last.RetryCount > 0 {
			chain.Restarts++
		}
		timed.Gap = new(retry.Time.Sub(chain.Last.Time).Seconds())
	}
	chain.Last = retry.Attempt
	if chain.Attempts++; chain.Attempts <= shownAttempts {
		chain.Requests = append(chain.Requests, timed)
		if timed.Gap != nil {
			t.gaps[chain.Attempts] = append(t.gaps[chain.Attempts], *timed.Gap)
		}
	}
}

func (t *tally) endStep() {
	for _, chain := range t.chains {
		t.sizes[chain.Attempts]++
		if t.longest = append(t.longest, *chain); len(t.longest) > 2*t.limit {
			t.trim()
		}
	}
	t.chains, t.byCall, t.byKey, t.byCount = nil, map[uint64]*link{}, map[uint64]*link{}, map[uint32]*link{}
}

func (t *tally) trim() {
	slices.SortFunc(t.longest, func(a, b Operation) int {
		return cmp.Or(cmp.Compare(b.Attempts, a.Attempts), b.Last.Time.Compare(a.Last.Time), cmp.Compare(a.Last.Path, b.Last.Path))
	})
	t.longest = t.longest[:min(len(t.longest), t.limit)]
}

func (t *tally) pattern() *RetryPattern {
	t.trim()
	p := &RetryPattern{Attempts: []AttemptCount{}, Gaps: []GapSummary{}, Longest: t.longest}
	for _, attempts := range slices.Sorted(maps.Keys(t.sizes)) {
		operations := t.sizes[attempts]
		p.Attempts = append(p.Attempts, AttemptCount{attempts, operations})
		p.Operations += operations
		p.Retries += operations * (attempts - 1)
	}
	for _, attempt := range slices.Sorted(maps.Keys(t.gaps)) {
		gaps := t.gaps[attempt]
		slices.Sort(gaps)
		n := len(gaps)
		p.Gaps = append(p.Gaps, GapSummary{attempt, n, gaps[0], (gaps[(n-1)/2] + gaps[n/2]) / 2, gaps[n-1]})
	}
	return p
}
