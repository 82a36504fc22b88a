// Package health collects the ways in which agentvitals is itself failing to watch.
// The part that notices a problem reports it here; alerts, pages and /metrics read it from here.
package health

import (
	"cmp"
	"maps"
	"slices"
	"strings"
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
		StorageUnavailable, DiskLow, SpoolBacklog, CountingStalled, EvaluationFailing,
		DataDamaged, CapReached, JobFailing,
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

// Severity returns "critical" or "warning" for the worst of some problems, and "" for none.
func Severity(problems []Problem) string {
	switch {
	case slices.ContainsFunc(problems, func(p Problem) bool { return p.Critical }):
		return "critical"
	case len(problems) > 0:
		return "warning"
	}
	return ""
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

// Withdraw drops what the reporters whose names begin with prefix have said.
func (b *Board) Withdraw(prefix string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.byReporter, func(name string, _ []Problem) bool { return strings.HasPrefix(name, prefix) })
}

// Problems returns what all reporters last said, the critical first and then the likelier causes of the rest.
func (b *Board) Problems() []Problem {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(b.byReporter))...)
	slices.SortFunc(all, func(a, b Problem) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.Service, b.Service),
			cmp.Compare(a.AgentID, b.AgentID), cmp.Compare(a.Summary, b.Summary))
	})
	return all
}

func (p Problem) rank() int {
	if p.Critical {
		return slices.Index(Causes(), p.Cause) - len(Causes())
	}
	return slices.Index(Causes(), p.Cause)
}
