package alerts

import (
	"context"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
)

// grantsOnly returns the budgets among some holds.
// What would have fired depends on those, and not on what the brake did.
func grantsOnly(holds []rules.Hold) []rules.Hold {
	return slices.DeleteFunc(slices.Clone(holds), func(h rules.Hold) bool { return h.Type != rules.HoldBudget })
}

// Wake makes the next evaluation due now, as for a hold that has just been made or released.
func (e *Evaluator) Wake() { e.wakeup.Ring() }

// judgeHolds opens an alert for each hold and ends it with the hold. It needs no
// counts, since the brake can hold an agent before any line of its log has come.
// It announces them at once, and so does not wait for the other rules.
func (e *Evaluator) judgeHolds(ctx context.Context, scene *scene, now time.Time) error {
	changed := false
	blank := rules.NewHistory(rules.CountsRead(rules.AboutAgent), false)
	for subject, holds := range scene.holds {
		open := e.ledger.open[alertKey{subject, rules.AgentHeld}]
		heldSince := func(t time.Time) bool {
			return slices.ContainsFunc(holds, func(h rules.Hold) bool {
				return h.Type != rules.HoldBudget && h.ActiveAt(now) && !h.CreatedAt.After(t)
			})
		}
		if open == nil && !heldSince(now) {
			continue
		}
		v := scene.observe(subject, nil, blank)
		v.MoveTo(now, "")
		v.Phase = "" // that takes counts
		held := v.judge(slices.IndexFunc(v.rules, func(r rules.Rule) bool { return r.Name == rules.AgentHeld }))
		if open != nil && held.Severity == open.LastSeverity && heldSince(open.FiredAt) {
			continue
		}
		if open != nil && held.Severity <= open.LastSeverity {
			e.endHeld(open, now)
		}
		e.ledger.advance(&judgement{view: v, rulings: []ruling{held}}, now)
		e.restate(subject, now)
		changed = true
	}
	for key, open := range e.ledger.open {
		if key.rule == rules.AgentHeld && scene.holds[key.Subject] == nil { // its holds were erased
			e.endHeld(open, now)
		}
	}
	if !changed {
		return nil
	}
	return e.notify(ctx, now)
}

func (e *Evaluator) endHeld(open *entry, now time.Time) {
	open.State, open.ClearSince, open.ResolvedAt, open.Resolution = Resolved, &now, &now, HoldEnded
	e.ledger.changed(open)
}

// restate makes an agent due, so that its stored status follows its holds.
func (e *Evaluator) restate(subject rules.Subject, now time.Time) {
	if subject.Kind() == rules.AboutAgent {
		e.vitalsMu.Lock()
		defer e.vitalsMu.Unlock()
		e.agenda.schedule(subject.AgentKey, now)
	}
}
