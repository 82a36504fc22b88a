package retries

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// link is a request that is, or may become, a part of a chain.
type link struct {
	ref
	Step       uint64 `ch:"step"`
	Call       uint64 `ch:"call"`
	Key        uint64 `ch:"idempotency_key"`
	RetryCount uint32 `ch:"retry_count"`
	Succeeded  bool   `ch:"succeeded"`
	IsRetry    bool   `ch:"is_retry"`

	chain *chain
}

// A chain is the attempts of one call so far.
type chain struct {
	attempts, restarts int
	first              []ref // those that are shown
	last               ref
	lastRetryCount     uint32
	listed             bool // among the longest
}

// chainer joins retries to what they repeat. Requests come step by step, since no retry leaves its step.
type chainer struct {
	window, lookBack time.Duration
	limit            int

	// The latest requests of the step being read.
	latest        *link
	byCall, byKey recent
	byCount       recent // those that failed and have not been retried

	sizes   map[int]int // how many chains have each number of attempts
	gaps    [shownAttempts + 1]gaps
	longest []*chain
}

func newChainer(config metrics.Config, limit int) *chainer {
	return &chainer{
		window: time.Duration(config.AttemptWindow), lookBack: time.Duration(config.LookBack), limit: limit,
		latest: &link{}, sizes: map[int]int{},
	}
}

func (c *chainer) enter(l link) {
	if l.ref == c.latest.ref { // it is stored twice
		return
	}
	if l.Step != c.latest.Step {
		c.byCall, c.byKey, c.byCount = recent{}, recent{}, recent{}
	}
	c.latest = &l
	if l.IsRetry {
		c.extend(c.repeated(&l), &l)
	}
	c.byCall.put(l.Call, &l)
	if l.Key != 0 {
		c.byKey.put(l.Key, &l)
	}
	if !l.Succeeded {
		c.byCount.put(uint64(l.RetryCount), &l)
	}
}

// repeated returns the request that a retry repeats, or nil. That is its previous attempt, else the
// last use of its key, else, for one declared under a fresh key, the failure whose count was one less.
func (c *chainer) repeated(retry *link) *link {
	within := func(l *link, d time.Duration) *link {
		if l == nil || retry.since(l.ref) > d {
			return nil
		}
		return l
	}
	return cmp.Or(within(c.byCall.get(retry.Call), c.window), within(c.byKey.get(retry.Key), c.lookBack),
		within(c.byCount.get(uint64(retry.RetryCount)-1), c.window))
}

func (c *chainer) extend(previous, retry *link) {
	ch := &chain{attempts: 1}
	if previous != nil {
		if previous.chain == nil {
			previous.chain = &chain{
				attempts: 1, first: []ref{previous.ref}, last: previous.ref, lastRetryCount: previous.RetryCount,
			}
		}
		ch = previous.chain
		if count := uint64(previous.RetryCount); c.byCount.get(count) == previous {
			c.byCount.put(count, nil)
		}
		if retry.RetryCount == 0 && ch.lastRetryCount > 0 {
			ch.restarts++
		}
		if ch.attempts < shownAttempts {
			c.gaps[ch.attempts+1].add(retry.since(ch.last))
		}
	}
	if c.sizes[ch.attempts]--; c.sizes[ch.attempts] <= 0 {
		delete(c.sizes, ch.attempts)
	}
	if ch.attempts++; ch.attempts <= shownAttempts {
		ch.first = append(ch.first, retry.ref)
	}
	c.sizes[ch.attempts]++
	retry.chain, ch.last, ch.lastRetryCount = ch, retry.ref, retry.RetryCount

	// One that is dropped from the list comes back if it grows.
	if !ch.listed {
		if ch.listed, c.longest = true, append(c.longest, ch); len(c.longest) > 2*c.limit {
			c.trim()
		}
	}
}

func (c *chainer) trim() {
	slices.SortFunc(c.longest, func(a, b *chain) int {
		return cmp.Or(cmp.Compare(b.attempts, a.attempts), b.last.compare(a.last))
	})
	keep := min(len(c.longest), c.limit)
	for _, dropped := range c.longest[keep:] {
		dropped.listed = false
	}
	c.longest = c.longest[:keep]
}

// remembered is how many of a step's other calls may come between two attempts. Past
// that the retry begins a new chain, so it is still counted, but as a call of its own.
const remembered = 10_000

// recent is a map that keeps at least the last `remembered` keys that were put, and at most twice as many.
type recent struct {
	newer, older map[uint64]*link
}

func (r *recent) put(key uint64, l *link) {
	if r.newer == nil || len(r.newer) >= remembered {
		r.newer, r.older = map[uint64]*link{}, r.newer
	}
	r.newer[key] = l
}

func (r *recent) get(key uint64) *link {
	if l, ok := r.newer[key]; ok {
		return l
	}
	return r.older[key]
}

// exactGaps is how many different gaps are kept as they are. Past that, each is cut to three significant digits.
const exactGaps = 1000

// gaps are the pauses before the nth attempts.
type gaps struct {
	n        int
	min, max time.Duration
	seen     map[time.Duration]int
}

func (g *gaps) add(gap time.Duration) {
	if g.n++; g.n == 1 {
		g.min, g.max, g.seen = gap, gap, map[time.Duration]int{}
	}
	g.min, g.max = min(g.min, gap), max(g.max, gap)
	if len(g.seen) >= exactGaps {
		unit := time.Duration(1)
		for gap/unit >= 1000 {
			unit *= 10
		}
		gap = gap.Round(unit)
	}
	g.seen[gap]++
}

func (g *gaps) median() time.Duration {
	var sum time.Duration
	passed := 0
	for _, gap := range slices.Sorted(maps.Keys(g.seen)) {
		for _, middle := range []int{(g.n - 1) / 2, g.n / 2} {
			if passed <= middle && middle < passed+g.seen[gap] {
				sum += gap
			}
		}
		passed += g.seen[gap]
	}
	return min(max(sum/2, g.min), g.max)
}
