package alerts

import (
	"cmp"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
)

// Alert is the life of a flag, from when it first held until it had been gone for a while.
type Alert struct {
	ID string `json:"id"`
	rules.Subject

	// Flag is the worst that it has been, in severity and then in numbers.
	Flag
	WorstAt time.Time `json:"worst_at"`
	// LastSeverity and Phase are from when the flag last held.
	LastSeverity rules.Severity `json:"last_severity"`
	Phase        rules.Phase    `json:"phase,omitempty"`

	State      State      `json:"state"`
	FiredAt    time.Time  `json:"fired_at"`
	WarningAt  *time.Time `json:"warning_at"` // when it first was a warning or worse
	CriticalAt *time.Time `json:"critical_at"`
	// ClearSince is since when the flag has been gone.
	ClearSince *time.Time `json:"clear_since"`
	ResolvedAt *time.Time `json:"resolved_at"`
	Resolution Resolution `json:"resolution,omitempty"`

	// Silenced says whether a silence covers it, or did when it resolved.
	Silenced bool `json:"silenced"`
	// Acknowledged is who has taken it on, unless it has got worse since.
	Acknowledged *Author `json:"acknowledged"`
	// NotifiedAt is when it was last announced, and Evidence what was sent along.
	NotifiedAt *time.Time      `json:"notified_at"`
	Evidence   notify.Evidence `json:"evidence,omitzero"`

	excess float64 // of the result that Flag describes
	// worsenedAt is when its severity last rose or its damage tripled, and damage what that was then.
	worsenedAt time.Time
	damage     uint64
}

// State says whether an alert is over.
type State string

// The states.
const (
	Firing   State = "firing"
	Resolved State = "resolved"
)

// Resolution says why an alert ended.
type Resolution string

// The resolutions.
const (
	Recovered    Resolution = "recovered"
	Eased        Resolution = "eased" // it is now only a notice
	Idle         Resolution = "idle"  // too little traffic to judge
	PhaseChanged Resolution = "phase_changed"
	RuleDisabled Resolution = "rule_disabled"
	HoldEnded    Resolution = "hold_ended"
)

// worseningFactor is by how much a loop's damage must grow to be announced again.
const worseningFactor = 3

// A ruling is what one rule made of one observation.
type ruling struct {
	rule *rules.Rule
	o    *rules.Observation
	rules.Result
}

func (r *ruling) flag() Flag { return newFlag(r.rule, r.o, &r.Result) }

// next is the one state function, which the evaluator and replays share. It takes a rule's open alert,
// or nil, to what follows from a ruling at now. If nothing changes it returns open itself.
func (r *ruling) next(open *Alert, now time.Time) *Alert {
	// A notice does not hold a page open, or one agent's habit would hide its next fault.
	eased := open != nil && r.Severity == rules.Notice && open.Severity > rules.Notice
	switch {
	case r.Severity != 0 && !eased:
		return r.raise(open, now)
	case open == nil:
		return nil
	case r.awaitedLog(open, now): // so what the log now shows is a new run, not the old one going on
	case r.KeepsOpen != 0 && r.KeepsOpen <= open.Severity && eased:
		return r.raise(open, now)
	case r.KeepsOpen != 0 && r.KeepsOpen <= open.Severity:
		return open.withClearSince(nil)
	}

	clearSince := cmp.Or(open.ClearSince, &now)
	due := clearSince.Add(time.Duration(r.o.Policy.ResolveAfter))
	if now.Before(due) || !r.o.CountedBefore(due) {
		return open.withClearSince(clearSince)
	}
	resolution := r.resolution(open)
	// Missing data resolves nothing.
	restsOnData := !r.rule.Present && resolution != RuleDisabled && resolution != PhaseChanged
	if restsOnData && !r.o.Service.HeardUpTo(due) {
		return open.withClearSince(clearSince)
	}
	a := *open
	a.State, a.ClearSince, a.ResolvedAt, a.Resolution = Resolved, clearSince, &now, resolution
	return &a
}

// awaitedLog reports whether an alert would have resolved long ago, but for a pause in its service's log.
func (r *ruling) awaitedLog(open *Alert, now time.Time) bool {
	return open.ClearSince != nil && now.Sub(*open.ClearSince) > 2*time.Duration(r.o.Policy.ResolveAfter) &&
		!r.rule.Present
}

// raise returns the alert of a flag that holds.
func (r *ruling) raise(open *Alert, now time.Time) *Alert {
	if open == nil {
		open = &Alert{ID: alertID(r.o.Subject, r.rule.Name, now), Subject: r.o.Subject, State: Firing, FiredAt: now}
	}
	worst := r.Compare(rules.Result{Severity: open.Severity, Excess: open.excess}) > 0
	tripled := r.Damage > open.damage && r.Damage >= worseningFactor*open.damage
	worsened := r.Severity > open.Severity || tripled || (r.Damage > 0 && r.awaitedLog(open, now))
	if !worst && !worsened && open.ClearSince == nil && open.LastSeverity == r.Severity && open.Phase == r.o.Phase {
		return open
	}
	a := *open
	a.ClearSince, a.LastSeverity, a.Phase = nil, r.Severity, r.o.Phase
	if worst {
		a.Flag, a.WorstAt, a.excess = r.flag(), now, r.Excess
	}
	if worsened {
		a.worsenedAt, a.damage, a.Acknowledged = now, r.Damage, nil
	}
	if r.Severity >= rules.Warning {
		a.WarningAt = cmp.Or(a.WarningAt, &now)
	}
	if r.Severity == rules.Critical {
		a.CriticalAt = cmp.Or(a.CriticalAt, &now)
	}
	return &a
}

// alertID gives the same alert the same id in a replay.
func alertID(s rules.Subject, rule rules.Name, firedAt time.Time) string {
	name := fmt.Appendf(nil, "%q %q %q %s %d", s.Service, s.AgentID, s.Principal, rule, firedAt.UnixMicro())
	return uuid.NewSHA1(uuid.Nil, name).String()
}

func (a *Alert) withClearSince(since *time.Time) *Alert {
	if since == a.ClearSince {
		return a
	}
	changed := *a
	changed.ClearSince = since
	return &changed
}

func (r *ruling) resolution(open *Alert) Resolution {
	formerly := *r.o
	formerly.Phase = open.Phase
	switch {
	case !r.rule.Enabled():
		return RuleDisabled
	case r.Idle:
		return Idle
	case r.Severity != 0:
		return Eased
	case open.Phase != r.o.Phase && r.rule.Judge(&formerly).Severity != 0:
		return PhaseChanged
	default:
		return Recovered
	}
}

// peakAt returns when the alert reached its severity.
func (a *Alert) peakAt() time.Time { return *cmp.Or(a.CriticalAt, a.WarningAt, &a.FiredAt) }

// CompareWorst puts the worse of two alerts of one rule first: by severity, and then by how far it was beyond its
// limit.
func CompareWorst(a, b Alert) int {
	return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.excess, a.excess))
}

// compareAlerts puts the earlier alert first.
func compareAlerts(a, b Alert) int {
	return cmp.Or(a.FiredAt.Compare(b.FiredAt), compareSubjects(a.Subject, b.Subject), cmp.Compare(a.Rule, b.Rule))
}
