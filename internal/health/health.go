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
	CountingStalled    Cause = "counting_stalled"
	DataDamaged        Cause = "data_damaged"
	DiskLow            Cause = "disk_low"
	CapReached         Cause = "cap_reached"
	StorageUnavailable Cause = "storage_unavailable"
	SpoolBacklog       Cause = "spool_backlog"
	EvaluationFailing  Cause = "evaluation_failing"
	JobFailing         Cause = "job_failing"
)

// Causes returns every cause, each before those that it can lead to.
func Causes() []Cause {
	return []Cause{
		StorageUnavailable, DiskLow, SpoolBacklog, CountingStalled, EvaluationFailing, DataDamaged, CapReached, JobFailing,
	}
}

// Problem is one thing that is wrong now.
type Problem struct {
	Cause Cause `json:"cause"`
	// Critical means that no agent is being watched, or that none soon will be. It wakes someone.
	Critical bool `json:"critical"`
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

// Problems returns what all reporters last said, the critical first and then the likelier causes of the rest.
func (b *Board) Problems() []Problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(b.byReporter))...)
	slices.SortFunc(all, func(a, b Problem) int {
		if a.Critical != b.Critical {
			return map[bool]int{true: -1, false: 1}[a.Critical]
		}
		return cmp.Or(slices.Index(Causes(), a.Cause)-slices.Index(Causes(), b.Cause), cmp.Compare(a.Service, b.Service),
			cmp.Compare(a.AgentID, b.AgentID), cmp.Compare(a.Summary, b.Summary))
	})
	return all
}
