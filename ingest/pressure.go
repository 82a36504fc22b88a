package ingest

import (
	"maps"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// Ordinary traffic is stored and counted at leisure. An agent is pressing, and is counted at once, when its recent harm
// is half as much again as when it last was. So the start of a loop is followed closely, and an agent that always
// deletes or fails a lot is no reason to hurry. This decides only how soon a request is counted, never as what.
const (
	leastPressingHarm = 25
	pressingRise      = 1.5
	// Harm fades by a factor of e in harmFades, and the memory of the last pressing harm in barFades.
	harmFades, barFades = time.Minute, time.Hour
	// A request that is older than this on arrival gains little by haste.
	freshFor = 2 * time.Minute
	// mostPressures bounds the memory in a flood of ids. Any further agent is judged by each post alone.
	mostPressures = 100_000
)

// harmOf weighs a request. Three refused confirmations are pressing, or 25 deletions or other failures.
func harmOf(r *row) float32 {
	switch failed := r.Outcome != request.Succeeded; {
	case r.Confirmation && r.Outcome == request.Failed && r.Status != http.StatusTooManyRequests:
		return 10
	case failed, r.Destructive && !r.DryRun:
		return 1
	default:
		return 0
	}
}

// pressures are those of the agents that have done any harm of late, by their ids in the roster.
type pressures struct {
	mu      sync.Mutex
	byAgent map[uint64]pressure
}

type pressure struct {
	harm, bar float32
	at        int64 // Unix milliseconds
}

func (p pressure) fadedTo(now time.Time) pressure {
	passed := float64(max(now.UnixMilli()-p.at, 0)) * float64(time.Millisecond)
	fade := func(value float32, in time.Duration) float32 { return value * float32(math.Exp(-passed/float64(in))) }
	return pressure{fade(p.harm, harmFades), fade(p.bar, barFades), now.UnixMilli()}
}

// add takes in some harm of an agent, and reports whether that makes it pressing.
func (all *pressures) add(agent uint64, harm float32, now time.Time) (pressing bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	p, known := all.byAgent[agent]
	p = p.fadedTo(now)
	p.harm += harm
	if pressing = p.harm >= max(leastPressingHarm, p.bar); pressing {
		p.bar = pressingRise * p.harm
	}
	if known || len(all.byAgent) < mostPressures {
		all.byAgent[agent] = p
	}
	return pressing
}

// forget drops the agents that are as good as new.
func (all *pressures) forget(now time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byAgent, func(_ uint64, p pressure) bool {
		p = p.fadedTo(now)
		return p.harm < 0.5 && p.bar < leastPressingHarm
	})
}
