package alerts

import (
	"cmp"
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

const alertColumns = "id, service, agent_id, principal, rule, severity, summary, text, confidence, suggested_fix, " +
	"only, window_ns, window_end, worst_at, excess, worsened_at, damage, last_severity, phase, " +
	"state, fired_at, warning_at, critical_at, clear_since, resolved_at, resolution, silenced, notified_at, evidence"

func (a *Alert) fields() []any {
	return []any{
		&a.ID, &a.Service, &a.AgentID, &a.Principal, (*string)(&a.Rule), severityColumn{&a.Severity},
		&a.Summary, &a.Text, &a.Confidence, &a.SuggestedFix, &a.Only, (*int64)(&a.Window), &a.At,
		&a.WorstAt, &a.excess, &a.worsenedAt, &a.damage, severityColumn{&a.LastSeverity}, (*string)(&a.Phase),
		(*string)(&a.State), &a.FiredAt, &a.WarningAt, &a.CriticalAt, &a.ClearSince, &a.ResolvedAt,
		(*string)(&a.Resolution), &a.Silenced, &a.NotifiedAt, jsonColumn{&a.Evidence},
	}
}

// AlertQuery asks for alerts.
type AlertQuery struct {
	metrics.Filter
	// Range asks for the alerts that were open at some time in it. Without one, they are those open now.
	metrics.Range
	ID       string         // "" for all
	Rule     rules.Name     // "" for all
	Severity rules.Severity // the highest reached; 0 for all
	After    *Place         // where the list goes on from; nil for its start
	Limit    int            // 0 for all
}

// Place is an alert's place in a list.
type Place struct {
	FiredAt time.Time
	ID      string
}

// Place returns the alert's place in a list.
func (a *Alert) Place() Place { return Place{a.FiredAt, a.ID} }

// Alerts returns alerts, newest first. An open one is marked as silenced by the silences in force at now.
func (m *Monitor) Alerts(ctx context.Context, q AlertQuery, now time.Time) ([]Alert, error) {
	query := "SELECT " + alertColumns + " FROM alerts FINAL WHERE " + metrics.FilterSQL +
		" AND ({rule:String} = '' OR rule = {rule:String}) AND ({severity:String} = '' OR severity = {severity:String})"
	args := q.Filter.Args(clickhouse.Named("rule", string(q.Rule)), clickhouse.Named("severity", q.Severity.String()))
	if q.To.IsZero() && q.ID == "" {
		query += " AND state = 'firing'"
	} else if !q.To.IsZero() {
		query += " AND fired_at < {to:DateTime64(6, 'UTC')} AND (state = 'firing' OR resolved_at >= {from:DateTime64(6, 'UTC')})"
		args = q.Range.Args(args...)
	}
	if q.ID != "" {
		query += " AND id = {id:String}"
		args = append(args, clickhouse.Named("id", q.ID))
	}
	if q.After != nil {
		query += " AND (fired_at, id) < ({after_time:DateTime64(6, 'UTC')}, {after_id:String})"
		args = append(args, clickhouse.Named("after_time", q.After.FiredAt), clickhouse.Named("after_id", q.After.ID))
	}
	query += " ORDER BY fired_at DESC, id DESC"
	if q.Limit > 0 {
		query += " LIMIT {limit:UInt32}"
		args = append(args, clickhouse.Named("limit", q.Limit))
	}
	alerts, err := selectAll(ctx, m, "alerts", (*Alert).fields, query, args...)
	if err != nil {
		return nil, err
	}
	silences, err := m.ActiveSilences(ctx, now)
	each := make([]*Alert, len(alerts))
	for i := range alerts {
		if each[i] = &alerts[i]; each[i].State == Firing {
			each[i].Silenced = silenced(silences, each[i])
		}
	}
	return alerts, cmp.Or(err, m.markAcknowledged(ctx, each))
}

// Import stores a backtest's alerts as history that was never announced. Call it before
// the first evaluation, which then announces those that are open and carries them on.
func (m *Monitor) Import(ctx context.Context, alerts []Alert) error {
	entries := make([]*entry, len(alerts))
	for i, a := range alerts {
		entries[i] = &entry{Alert: a}
	}
	return insertAll(ctx, m.db, "alerts ("+entryColumns+")", (*entry).fields, entries)
}

// Expire drops the alerts that fired before a time, in whole months. The change log is kept for good.
func Expire(ctx context.Context, db *store.DB, before time.Time) error {
	return db.DropBefore(ctx, before, "alerts")
}
