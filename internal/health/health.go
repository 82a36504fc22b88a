// Package health collects the ways in which agentvitals is itself failing to watch.
// The part that notices a problem reports it here; alerts, pages and /metrics read it from here.
package health

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// Cause is a kind of problem.
type Cause string

// The causes.
const (
	CountingStalled Cause = "counting_stalled"
	DataDamaged     Cause = "data_damaged"
	DiskLow         Cause = "disk_low"
	CapReached      Cause = "cap_reached"
)

// Causes returns every cause.
func Causes() []Cause { return []Cause{CountingStalled, DataDamaged, DiskLow, CapReached} }

// Problem is one thing that is wrong now.
type Problem struct {
	Cause Cause `json:"cause"`
	// Service and AgentID say whose numbers are affected. Each is empty if it is not just one.
	Service string `json:"service"`
	AgentID string `json:"agent_id"`
	// Summary is a sentence that names what is incomplete, and SuggestedFix one that says what to do.
	Summary      string `json:"summary"`
	SuggestedFix string `json:"suggested_fix"`
}

// Board holds the present problems. Its zero value is empty, and it is safe for concurrent use.
type Board struct {
	mu         sync.Mutex
	byReporter map[string][]Problem
}

// Report replaces what a reporter, such as "refresher", said before. With no problems, all is well with it.
func (b *Board) Report(reporter string, problems ...Problem) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byReporter == nil {
		b.byReporter = map[string][]Problem{}
	}
	b.byReporter[reporter] = slices.Clone(problems)
}

// Problems returns what all reporters last said, in a stable order.
func (b *Board) Problems() []Problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(b.byReporter))...)
	slices.SortFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Service, b.Service),
			cmp.Compare(a.AgentID, b.AgentID), cmp.Compare(a.Summary, b.Summary))
	})
	return all
}
