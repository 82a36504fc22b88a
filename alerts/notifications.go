package alerts

import (
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
)

// due says what receivers must be told about an alert now, or "" for nothing.
func (e *entry) due(now time.Time, repeatEvery time.Duration) notify.Kind {
	told := e.notification.Sequence > 0
	switch {
	case e.State == Resolved && told:
		return notify.Resolved // even when silenced, or a pager would stay open for good
	case e.State == Resolved || e.Silenced:
		return ""
	case !told:
		return notify.Fired
	case e.LastSeverity > e.announcedSeverity():
		return notify.Escalated
	case e.worsenedAt.After(e.notification.At) && e.damage > 0:
		return notify.Worsened
	case e.Acknowledged != nil:
		return ""
	case e.wasSilenced || now.Sub(e.notification.At) >= repeatEvery:
		return notify.Repeated
	}
	return ""
}

func (e *entry) announcedSeverity() (s rules.Severity) {
	_ = s.UnmarshalText([]byte(e.notification.Severity)) // it is zero before the first
	return s
}

// announce gives each of the entries the notification that is due, if any, and returns those that need evidence.
// It makes no query.
func (l *ledger) announce(entries []*entry, silences []Silence, config *Config, now time.Time) (needEvidence []*entry) {
	// A repeat that is due takes along those that soon will be, so that they go as one message.
	repeating := false
	for _, e := range entries {
		if isSilenced := silenced(silences, &e.Alert); isSilenced != e.Silenced {
			e.Silenced, e.wasSilenced = isSilenced, true
			l.changed(e)
		}
		if !e.wasSilenced && e.due(now, config.repeatEvery(e.LastSeverity)) == notify.Repeated {
			repeating = true
		}
	}
	for _, e := range entries {
		every := config.repeatEvery(e.LastSeverity)
		if repeating {
			every -= every / 8
		}
		kind := e.due(now, every)
		if kind == "" {
			continue
		}
		e.announce(kind, now)
		l.pending = append(l.pending, e)
		l.changed(e)
		if kind != notify.Resolved && e.told.Only != "" {
			needEvidence = append(needEvidence, e)
		}
	}
	return needEvidence
}

// announce gives the entry its next notification, with the numbers of now if the flag holds.
func (e *entry) announce(kind notify.Kind, now time.Time) {
	n := &e.notification
	n.AlertID, n.Subject, n.Rule, n.FiredAt = e.ID, notifySubject(e.Subject), string(e.Rule), e.FiredAt
	n.Kind, n.At, n.Resolution, n.Runbook = kind, now, string(e.Resolution), RunbookPath(e.Rule)
	n.Sequence++
	e.pending, e.wasSilenced, e.NotifiedAt = true, false, &now
	if kind == notify.Resolved {
		return
	}
	if e.told = e.Flag; e.present != nil {
		e.told = *e.present
	}
	n.Severity = max(e.LastSeverity, e.announcedSeverity()).String()
	n.Text, n.Confidence, n.SuggestedFix = e.told.Text, e.told.Confidence, e.told.SuggestedFix
}

// RunbookPath returns where the service shows a rule's runbook entry.
func RunbookPath(rule rules.Name) string { return "/runbook#" + string(rule) }
