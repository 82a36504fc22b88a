package simulate

import "time"

// Fault is a change for the worse in an agent's habits, for a time.
type Fault struct {
	// Rule is the rule that must flag it. Others may as well.
	Rule string
	// From and Until bound the sessions that it affects. A zero Until means that it goes on.
	From, Until time.Time

	change func(*Habits)
}

// Starting returns the fault, beginning at from.
func (f Fault) Starting(from time.Time) Fault {
	f.From = from
	return f
}

// Lasting returns the fault, ending that long after it began.
func (f Fault) Lasting(d time.Duration) Fault {
	f.Until = f.From.Add(d)
	return f
}

// ActiveAt reports whether the agent has the fault at t. Its flag can last up to a day longer.
func (f Fault) ActiveAt(t time.Time) bool {
	return !t.Before(f.From) && (f.Until.IsZero() || t.Before(f.Until))
}

// SkipsPreviews is an exploring agent that makes only that share of dry runs.
func SkipsPreviews(share float64) Fault {
	return Fault{Rule: "dry_run_low", change: func(h *Habits) { h.DryRunsExploring = share }}
}

// StuckPreviewing is a steady agent whose share of dry runs jumps.
func StuckPreviewing(share float64) Fault {
	return Fault{Rule: "dry_run_high", change: func(h *Habits) { h.DryRunsSteady = share }}
}

// ConfirmsLate is an agent that presents that share of its tokens after they have expired.
func ConfirmsLate(share float64) Fault {
	return Fault{Rule: "confirmation_failures", change: func(h *Habits) { h.PresentsLate = share }}
}

// ReusesTokens is an agent that deletes a second resource with that share of its tokens.
func ReusesTokens(share float64) Fault {
	return Fault{Rule: "token_misuse", change: func(h *Habits) { h.Reuses = share }}
}

// AbandonsTokens is an agent that never presents that share of its tokens.
func AbandonsTokens(share float64) Fault {
	return Fault{Rule: "low_token_consumption", change: func(h *Habits) { h.Abandons = share }}
}

// DeletesInALoop is an agent that sends a DELETE at that pace, on top of its usual work.
func DeletesInALoop(every time.Duration) Fault {
	return Fault{Rule: "runaway_loop", change: func(h *Habits) { h.LoopEvery = every }}
}

// Hammers is an agent that is mostly rate limited, and tries each request nine times without waiting.
func Hammers() Fault {
	return Fault{Rule: "retry_storm", change: func(h *Habits) { h.RateLimits, h.Attempts, h.Hammers = 0.85, 9, true }}
}

// RetriesBlindly is an agent that sends no keys, meets that share of server errors, and resends without looking.
func RetriesBlindly(serverErrors float64) Fault {
	return Fault{
		Rule: "unsafe_retry", change: func(h *Habits) { h.Keys, h.Blind, h.ServerErrors = 0, true, serverErrors },
	}
}
