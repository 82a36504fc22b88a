package rules

import (
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
)

// Hold is an order to the brake about one agent, or one principal under all its ids: to refuse its destructive
// requests or, for the type HoldBudget, to allow more of them.
type Hold struct {
	ID string `json:"id"`
	Subject
	Type HoldType `json:"type"`
	// TrippedBy is the agent id on the request that went past the budget.
	TrippedBy string `json:"tripped_by,omitempty"`
	// Budget is the destructive writes in a short window that were granted, or that the brake found spent.
	Budget uint64    `json:"budget,omitempty"`
	Until  time.Time `json:"until"`
	// Comment is the operator's, or the brake's account of what was spent.
	Comment string `json:"comment"`

	CreatedBy string    `json:"created_by"`
	CreatedAt time.Time `json:"created_at"`
	// EndedAt is set if it was released before Until.
	EndedAt *time.Time `json:"ended_at"`
}

// HoldType says who made a hold, and to what effect.
type HoldType string

// The types of hold.
const (
	HoldPlaced   HoldType = "placed"   // by an operator; it refuses in either mode
	HoldTripped  HoldType = "tripped"  // by the brake, in enforce mode
	HoldObserved HoldType = "observed" // what the brake would have done in enforce mode; it refuses nothing
	HoldBudget   HoldType = "budget"   // a larger budget, for a planned job
)

// End returns when the hold ends, or ended.
func (h *Hold) End() time.Time {
	if h.EndedAt != nil {
		return Earliest(h.Until, *h.EndedAt)
	}
	return h.Until
}

// ActiveAt reports whether the hold is in force at t.
func (h *Hold) ActiveAt(t time.Time) bool { return !t.Before(h.CreatedAt) && t.Before(h.End()) }

// Concerns reports whether the hold is on a subject, or was tripped by it. An empty field matches all.
func (h *Hold) Concerns(s Subject) bool {
	return (s.Service == "" || s.Service == h.Service) && (s.Principal == "" || s.Principal == h.Principal) &&
		(s.AgentID == "" || s.AgentID == h.AgentID || s.AgentID == h.TrippedBy)
}

// Effect says in a few words what the hold does.
func (h *Hold) Effect() string {
	switch h.Type {
	case HoldBudget:
		return "budget of " + wording.Number(h.Budget)
	case HoldObserved:
		return "would be held"
	}
	return "held"
}

// Granted returns the largest budget among the holds that is in force at t, or was less than linger before.
func Granted(holds []Hold, t time.Time, linger time.Duration) (budget uint64) {
	for i := range holds {
		if h := &holds[i]; h.Type == HoldBudget && !t.Before(h.CreatedAt) && t.Before(h.End().Add(linger)) {
			budget = max(budget, h.Budget)
		}
	}
	return budget
}
