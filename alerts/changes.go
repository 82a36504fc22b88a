package alerts

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

// Author is who makes a change, and when.
type Author struct {
	By string    `json:"by"` // the name of the caller's token
	At time.Time `json:"at"`
}

// Change is an entry in the change log. The log is the only record of silences,
// pins, holds and acknowledgements, so that none can exist without its entry.
type Change struct {
	ID string `json:"id"`
	Author
	Action Action `json:"action"`
	Scope
	Comment string `json:"comment"`

	SilenceID string     `json:"silence_id,omitempty"`
	AlertID   string     `json:"alert_id,omitempty"`
	Rule      string     `json:"rule,omitempty"`
	Until     *time.Time `json:"until,omitempty"`

	Phase rules.Phase `json:"phase,omitempty"`
	// Pins is how many pins it set or removed.
	Pins uint32 `json:"pins,omitempty"`

	HoldID    string `json:"hold_id,omitempty"`
	Principal string `json:"principal,omitempty"`
	Budget    uint64 `json:"budget,omitempty"`
}

// Action is what a change did.
type Action string

// The actions.
const (
	SilenceCreated    Action = "silence_created"
	SilenceEnded      Action = "silence_ended"
	AlertAcknowledged Action = "alert_acknowledged"
	PhasePinned       Action = "phase_pinned"
	ExistingPinned    Action = "existing_pinned"
	PhaseUnpinned     Action = "phase_unpinned"
	ExistingUnpinned  Action = "existing_unpinned"
)

const changeColumns = "id, author, at, action, service, agent_id, comment, silence_id, rule, until, phase, pins, " +
	"alert_id, hold_id, principal, budget"

func (c *Change) fields() []any {
	return []any{&c.ID, &c.By, &c.At, (*string)(&c.Action), &c.Service, &c.AgentID, &c.Comment,
		&c.SilenceID, &c.Rule, &c.Until, (*string)(&c.Phase), &c.Pins, &c.AlertID, &c.HoldID, &c.Principal, &c.Budget}
}

// record appends a change to the log, with the agents that it pins as existing.
func (m *Monitor) record(ctx context.Context, c Change, existing []metrics.AgentKey) (Change, error) {
	c.ID, c.At = uuid.NewString(), c.At.UTC().Truncate(time.Microsecond)
	services, agentIDs := make([]string, len(existing)), make([]string, len(existing))
	for i, agent := range existing {
		services[i], agentIDs[i] = agent.Service, agent.AgentID
	}
	return c, m.db.Insert(ctx, "changes ("+changeColumns+", existing_services, existing_agent_ids)",
		func(batch store.Batch) error {
			return batch.Append(append(c.fields(), services, agentIDs)...)
		})
}

// Changes returns the changes made in a range, newest first.
func (m *Monitor) Changes(ctx context.Context, over metrics.Range) ([]Change, error) {
	return selectAll(ctx, m, "changes", (*Change).fields, "SELECT "+changeColumns+` FROM changes
		WHERE at >= {from:DateTime64(6, 'UTC')} AND at < {to:DateTime64(6, 'UTC')} ORDER BY recorded_at DESC`,
		over.Args()...)
}
