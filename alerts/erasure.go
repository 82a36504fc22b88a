package alerts

import (
	"context"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
)

// The actions of the change log that concern erasure. Their service and agent id are exact, and not patterns.
const (
	ErasureRequested Action = "erasure_requested"
	ErasureApplied   Action = "erasure_applied" // all is gone but the messages that receivers have yet to get
	ErasureFinished  Action = "erasure_finished"
	ReportsRemoved   Action = "reports_removed"
	BackupTaken      Action = "backup_taken" // so that an erasure can say which backups hold its subject
)

// Erased is the resolution of an alert whose subject was erased.
const Erased Resolution = "erased"

// ErasedName stands where a name was.
const ErasedName = "[erased]"

// Erasures are the steps of all that were asked for.
type Erasures []Change

// Erasures reads them from the change log.
func (m *Monitor) Erasures(ctx context.Context) (Erasures, error) {
	return selectAll(ctx, m, "changes", (*Change).fields, "SELECT "+changeColumns+" FROM changes WHERE "+isErasure)
}

const isErasure = "silence_id = '' AND startsWith(action, 'erasure_')"

// Redact takes out of an entry of the change log, made at some time, the names that were erased then or later.
func (all Erasures) Redact(at time.Time, s *Scope, principal *string) {
	for _, e := range all {
		switch {
		case e.At.Before(at):
		case e.Principal != "":
			for _, name := range []*string{principal, &s.AgentID} {
				if *name == e.Principal || strings.HasSuffix(*name, " ("+e.Principal+")") {
					*name = ErasedName
				}
			}
		case e.AgentID != "" && s.AgentID == e.AgentID:
			s.AgentID = ErasedName
		case e.AgentID == "" && s.Service == e.Service:
			s.Service = ErasedName
		}
	}
}

// Record appends a change that needs nothing else stored.
func (m *Monitor) Record(ctx context.Context, c Change) (Change, error) { return m.record(ctx, c, nil) }

// UnfinishedErasures returns the last step of each.
func (m *Monitor) UnfinishedErasures(ctx context.Context) ([]Change, error) {
	return selectAll(ctx, m, "changes", (*Change).fields, `SELECT * FROM (
			SELECT `+changeColumns+` FROM changes WHERE `+isErasure+`
			ORDER BY recorded_at DESC LIMIT 1 BY service, agent_id, principal
		) WHERE action != '`+string(ErasureFinished)+`' ORDER BY at`)
}

// Dismiss resolves the open alerts of subjects that are being erased, and hands their notifications to the outbox.
func (e *Evaluator) Dismiss(ctx context.Context, now time.Time, erased func(rules.Subject) bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	now = now.UTC().Truncate(time.Microsecond)
	if err := e.load(ctx, now); err != nil {
		return err
	}
	for key, entry := range e.ledger.open {
		if erased(key.Subject) {
			entry.State, entry.ResolvedAt, entry.Resolution = Resolved, &now, Erased
			e.ledger.changed(entry)
		}
	}
	return e.notify(ctx, now)
}
