package web

import (
	"cmp"
	"context"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
)

// A flagRow is a flag, with what can be done about it.
type flagRow struct {
	rules.Subject
	alerts.Flag
	// Link leads to the requests behind it, if it rests on any.
	Link string
	// Alert is the flag's open alert. There is none for a past range, or before the next evaluation.
	Alert    *alerts.Alert
	Evidence requestTable
}

func newFlagRow(subject rules.Subject, flag alerts.Flag) *flagRow {
	return &flagRow{Subject: subject, Flag: flag, Link: evidenceLink(subject, &flag)}
}

// attachAlerts finds the alerts that were open at some time, and still are, of flags in a service or in all.
func (s *site) attachAlerts(ctx context.Context, flags []*flagRow, service string, at time.Time) error {
	if len(flags) == 0 {
		return nil
	}
	var q alerts.AlertQuery
	q.Service = service
	for _, flag := range flags {
		q.AgentIDs = append(q.AgentIDs, flag.AgentID)
	}
	open, err := s.Monitor.Alerts(ctx, q, s.router.Now())
	for _, flag := range flags {
		for i := range open {
			if a := &open[i]; a.Subject == flag.Subject && a.Rule == flag.Rule && !a.FiredAt.After(at) {
				flag.Alert = a
			}
		}
	}
	return err
}

// A silenceForm silences one rule for one subject.
type silenceForm struct {
	Action string
	Rule   rules.Name
}

// SilenceForm returns that form, or nil for a reader who may not use it.
func (f frame) SilenceForm(subject rules.Subject, rule rules.Name) *silenceForm {
	if !f.Admin {
		return nil
	}
	caller := cmp.Or(subject.AgentID, subject.Principal) // which a silence matches alike
	return &silenceForm{link("silence", nil, "service", subject.Service, "agent_id", caller, "back", f.Here()), rule}
}

// A flagCard is a flagRow with the page that it stands on.
type flagCard struct {
	*flagRow
	Page frame
}

// Card returns what the template "flag" takes.
func (f frame) Card(flag *flagRow) flagCard { return flagCard{flag, f} }
