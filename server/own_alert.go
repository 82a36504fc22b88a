package server

import (
	"context"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/server/degraded"
)

// CheckHealth brings monitor_degraded up to date with the health board. It needs no database.
func (s *Server) CheckHealth(ctx context.Context) error {
	covers := s.silences.lastKnown()
	silenced := covers != nil && covers(notify.Subject{}, degraded.Rule)
	// One outage is one alert: only the evaluator raises it, and whoever has raised it sees it through.
	config := s.config.Load().Degraded
	config.Enabled = config.Enabled && (s.election.chosen.Load() || s.watcher.Open())
	return s.watcher.Check(ctx, config, silenced, s.options.Now().UTC().Truncate(time.Microsecond))
}

// StoreOwnAlert lists monitor_degraded with the other alerts.
func (s *Server) StoreOwnAlert(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if !s.abandonedAlertsEnded {
		if err := s.endAbandonedAlerts(ctx); err != nil {
			return err
		}
		s.abandonedAlertsEnded = true
	}
	return s.watcher.Store(func(changed []degraded.Alert) error {
		rows := make([]alerts.Alert, len(changed))
		for i, a := range changed {
			rows[i] = listed(a)
		}
		return s.monitor.Import(ctx, rows)
	})
}

// endAbandonedAlerts resolves those whose state was lost with a data directory, or left out of a backup.
func (s *Server) endAbandonedAlerts(ctx context.Context) error {
	now := s.options.Now()
	open, err := s.monitor.Alerts(ctx, alerts.AlertQuery{Rule: degraded.Rule}, now)
	if err != nil {
		return err
	}
	var ended []alerts.Alert
	for _, a := range open {
		if a.ID != s.watcher.AlertID() {
			a.State, a.ResolvedAt, a.Resolution = alerts.Resolved, &now, alerts.Recovered
			ended = append(ended, a)
		}
	}
	return s.monitor.Import(ctx, ended)
}

func listed(a degraded.Alert) alerts.Alert {
	ifSet := func(t time.Time) *time.Time {
		if t.IsZero() {
			return nil
		}
		return &t
	}
	row := alerts.Alert{
		ID: a.ID, State: alerts.Firing, Silenced: a.Silenced,
		FiredAt: a.FiredAt, WorstAt: a.WorstAt, CriticalAt: ifSet(a.CriticalAt), ClearSince: ifSet(a.ClearSince),
		ResolvedAt: ifSet(a.ResolvedAt), Resolution: alerts.Resolution(a.Resolution),
		NotifiedAt: ifSet(a.Notification.At),
	}
	// Both are the names of severities.
	_, _ = row.LastSeverity.UnmarshalText([]byte(a.Severity)), row.Severity.UnmarshalText([]byte(a.WorstSeverity()))
	row.Rule, row.Text, row.At, row.WarningAt = degraded.Rule, a.WorstText, a.WorstAt, &a.FiredAt
	row.Summary, row.SuggestedFix = notify.Notification{Text: a.WorstText}.Summary(), a.WorstSuggestedFix
	if !a.Open() {
		row.State = alerts.Resolved
	}
	return row
}
