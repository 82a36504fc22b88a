package alerts

import (
	"context"
	"errors"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/moment"
)

// ErrNoSuchAlert means that no alert has the id, and ErrResolved that it is over.
var (
	ErrNoSuchAlert = errors.New("no such alert")
	ErrResolved    = errors.New("the alert has resolved")
)

// Acknowledge stops an open alert's repeats until it gets worse. Acknowledging it again changes nothing.
func (m *Monitor) Acknowledge(ctx context.Context, by Author, id, comment string) (Alert, error) {
	found, err := m.Alerts(ctx, AlertQuery{ID: id}, by.At)
	switch {
	case err != nil:
		return Alert{}, err
	case len(found) == 0:
		return Alert{}, ErrNoSuchAlert
	case found[0].State == Resolved:
		return found[0], ErrResolved
	case found[0].Acknowledged != nil:
		return found[0], nil
	}
	a := found[0]
	// What is acknowledged is the alert as it is stored now, whatever this instance's clock says.
	by.At = moment.Later(by.At, a.worsenedAt)
	change, err := m.record(ctx, Change{
		Author: by, Action: AlertAcknowledged, Scope: ExactScope(a.AgentKey), Rule: string(a.Rule), AlertID: id,
		Comment: comment,
	}, nil)
	a.Acknowledged = &change.Author
	return a, err
}

// markAcknowledged sets Acknowledged on each of the alerts.
func (m *Monitor) markAcknowledged(ctx context.Context, alerts []*Alert) error {
	if len(alerts) == 0 {
		return nil
	}
	byID, since := map[string]*Alert{}, alerts[0].FiredAt
	for _, a := range alerts {
		if byID[a.ID] = a; a.FiredAt.Before(since) {
			since = a.FiredAt
		}
	}
	changes, err := selectAll(ctx, m, "changes", func(c *Change) []any { return []any{&c.AlertID, &c.By, &c.At} },
		"SELECT alert_id, author, at FROM changes WHERE alert_id != '' AND at >= {since:DateTime64(6, 'UTC')} "+
			"ORDER BY at",
		clickhouse.Named("since", since))
	for _, c := range changes {
		if a := byID[c.AlertID]; a != nil && !c.At.Before(a.worsenedAt) {
			a.Acknowledged = &c.Author
		}
	}
	return err
}
