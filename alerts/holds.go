package alerts

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// The actions of the change log that make and end holds. Their service and agent id are exact, and not patterns.
const (
	HoldPlaced    Action = "hold_placed"
	HoldTripped   Action = "hold_tripped"
	HoldObserved  Action = "hold_observed"
	HoldReleased  Action = "hold_released"
	BudgetGranted Action = "budget_granted"
	BudgetEnded   Action = "budget_ended"
)

// holdActions gives the actions that make and end each type of hold.
var holdActions = map[rules.HoldType]struct{ begin, end Action }{
	rules.HoldPlaced:   {HoldPlaced, HoldReleased},
	rules.HoldTripped:  {HoldTripped, HoldReleased},
	rules.HoldObserved: {HoldObserved, HoldReleased},
	rules.HoldBudget:   {BudgetGranted, BudgetEnded},
}

// ErrNoSuchHold means that no hold has the id.
var ErrNoSuchHold = errors.New("no such hold")

// mostHoldChanges bounds a HoldLog. Those that were to end last are kept.
const mostHoldChanges = 100_000

// HoldLog is the holds that the change log records. It must not be changed.
type HoldLog struct {
	// Holds are in the order of their making, newest first.
	Holds     []rules.Hold
	bySubject map[rules.Subject][]rules.Hold
	changes   uint64 // how many it was made from
}

// HoldLog reads the holds. For as long as none is made or ended, it returns the same pointer.
func (m *Monitor) HoldLog(ctx context.Context) (*HoldLog, error) {
	const aboutHolds = " FROM changes WHERE hold_id != ''"
	length, err := selectAll(ctx, m, "changes", func(n *uint64) []any { return []any{n} }, "SELECT count()"+aboutHolds)
	if err != nil {
		return nil, err
	}
	if log := m.holds.Load(); log != nil && log.changes == length[0] {
		return log, nil
	}
	changes, err := selectAll(ctx, m, "changes", (*Change).fields,
		"SELECT "+changeColumns+aboutHolds+" ORDER BY until DESC, hold_id, recorded_at DESC LIMIT {most:UInt32}",
		clickhouse.Named("most", mostHoldChanges))
	if err != nil {
		return nil, err
	}
	log := &HoldLog{Holds: holdsOf(changes), bySubject: map[rules.Subject][]rules.Hold{}, changes: length[0]}
	for _, h := range log.Holds {
		log.bySubject[h.Subject] = append(log.bySubject[h.Subject], h)
	}
	m.holds.Store(log)
	return log, nil
}

func holdsOf(changes []Change) (holds []rules.Hold) {
	ends := map[string]*time.Time{}
	for _, c := range changes {
		if h, _ := c.Hold(); c.Action == holdActions[h.Type].begin {
			holds = append(holds, h)
		} else {
			ends[c.HoldID] = &c.At
		}
	}
	for i := range holds {
		holds[i].EndedAt = ends[holds[i].ID]
	}
	slices.SortFunc(holds, func(a, b rules.Hold) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return slices.CompactFunc(holds, func(a, b rules.Hold) bool { return a.ID == b.ID }) // an insert may be retried
}

// Where returns the holds that are wanted, newest first.
func (l *HoldLog) Where(wanted func(*rules.Hold) bool) []rules.Hold {
	holds := []rules.Hold{}
	for i := range l.Holds {
		if wanted(&l.Holds[i]) {
			holds = append(holds, l.Holds[i])
		}
	}
	return holds
}

// Hold returns what a change says of the hold that it made or ended. A release does not say which type that was.
func (c *Change) Hold() (rules.Hold, bool) {
	if c.HoldID == "" {
		return rules.Hold{}, false
	}
	h := rules.Hold{
		ID: c.HoldID, Type: rules.HoldPlaced, Budget: c.Budget, Until: *c.Until,
		Subject: rules.Subject{AgentKey: metrics.AgentKey{Service: c.Service}, Principal: c.Principal},
		Comment: c.Comment, CreatedBy: c.By, CreatedAt: c.At,
	}
	switch c.Action {
	case HoldTripped:
		h.Type, h.TrippedBy = rules.HoldTripped, c.AgentID
	case HoldObserved:
		h.Type, h.TrippedBy = rules.HoldObserved, c.AgentID
	case BudgetGranted, BudgetEnded:
		h.Type = rules.HoldBudget
	}
	if h.Principal == "" {
		h.AgentID = c.AgentID
	}
	return h, true
}

func holdChange(h *rules.Hold, action Action, by Author, comment string) *Change {
	return &Change{
		ID: uuid.NewString(), Author: by, Action: action, Comment: comment,
		Scope:  Scope{Service: h.Service, AgentID: cmp.Or(h.AgentID, h.TrippedBy)},
		HoldID: h.ID, Principal: h.Principal, Budget: h.Budget, Until: &h.Until,
	}
}

func beginning(h *rules.Hold) *Change {
	return holdChange(h, holdActions[h.Type].begin, Author{h.CreatedBy, h.CreatedAt}, h.Comment)
}

// StoreHolds records holds that the brake has made.
func (m *Monitor) StoreHolds(ctx context.Context, holds []rules.Hold) error {
	changes := make([]*Change, len(holds))
	for i := range holds {
		changes[i] = beginning(&holds[i])
	}
	return m.recordAll(ctx, changes)
}

func (m *Monitor) recordAll(ctx context.Context, changes []*Change) error {
	return insertAll(ctx, m.db, "changes ("+changeColumns+")", (*Change).fields, changes)
}

// AddHold holds the subject of h or, if h has a budget, grants it that. It takes the place of the subject's
// earlier one of that type. A budget also releases what the brake itself has held of the subject.
func (m *Monitor) AddHold(ctx context.Context, by Author, h rules.Hold) (rules.Hold, error) {
	by.At = by.At.UTC().Truncate(time.Microsecond)
	h.ID, h.Type, h.Until = uuid.NewString(), rules.HoldPlaced, h.Until.UTC().Truncate(time.Microsecond)
	if h.CreatedBy, h.CreatedAt = by.By, by.At; h.Budget > 0 {
		h.Type = rules.HoldBudget
	}
	log, err := m.HoldLog(ctx)
	if err != nil {
		return h, err
	}
	replaced := log.Where(func(other *rules.Hold) bool {
		byTheBrake := other.TrippedBy != "" && other.Concerns(h.Subject)
		return other.Subject == h.Subject && other.Type == h.Type || h.Type == rules.HoldBudget && byTheBrake
	})
	return h, m.recordAll(ctx, append(endings(replaced, by, h.Comment), beginning(&h)))
}

// ReleaseHold ends a budget, or a hold and with it every other hold on its subject.
// Releasing one that is already over changes nothing.
func (m *Monitor) ReleaseHold(ctx context.Context, by Author, id, comment string) (rules.Hold, error) {
	by.At = by.At.UTC().Truncate(time.Microsecond)
	log, err := m.HoldLog(ctx)
	if err != nil {
		return rules.Hold{}, err
	}
	at := slices.IndexFunc(log.Holds, func(h rules.Hold) bool { return h.ID == id })
	if at < 0 {
		return rules.Hold{}, ErrNoSuchHold
	}
	h := log.Holds[at]
	if h.EndedAt != nil || !by.At.Before(h.Until) {
		return h, nil
	}
	alike := log.Where(func(other *rules.Hold) bool {
		return other.Subject == h.Subject && (other.Type == rules.HoldBudget) == (h.Type == rules.HoldBudget)
	})
	h.EndedAt = &by.At
	return h, m.recordAll(ctx, endings(alike, by, comment))
}

// endings returns the changes that end those of the holds that are not over.
func endings(holds []rules.Hold, by Author, comment string) (changes []*Change) {
	for i := range holds {
		if h := &holds[i]; h.EndedAt == nil && by.At.Before(h.Until) {
			changes = append(changes, holdChange(h, holdActions[h.Type].end, by, comment))
		}
	}
	return changes
}
