package alerts

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/internal/reach"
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

	AgentIDs []string // nil for all
	State    State    // "" for all
	// WorstFirst orders by severity before time. Such a list goes on from an Offset, and not from After.
	WorstFirst bool
	Offset     int
}

// Place is an alert's place in a list.
type Place struct {
	FiredAt time.Time
	ID      string
}

// Place returns the alert's place in a list.
func (a *Alert) Place() Place { return Place{a.FiredAt, a.ID} }

// from returns the clauses that choose the alerts.
func (q AlertQuery) from(within reach.Reach) (query string, args []any) {
	query = " FROM alerts FINAL WHERE " + metrics.FilterSQL +
		" AND ({rule:String} = '' OR rule = {rule:String}) AND ({severity:String} = '' OR severity = {severity:String})"
	args = q.Filter.Args(clickhouse.Named("rule", string(q.Rule)), clickhouse.Named("severity", q.Severity.String()))
	if within.Limited() {
		// In hexadecimal, since a parameter's backslashes would be read as escapes.
		query += " AND match(service, unhex({services:String})) AND match(agent_id, unhex({agents:String}))"
		args = append(args, clickhouse.Named("services", fmt.Sprintf("%x", pattern.Regexp(within.Service))),
			clickhouse.Named("agents", fmt.Sprintf("%x", pattern.Regexp(within.AgentID))))
	}
	if q.To.IsZero() && q.ID == "" {
		query += " AND state = 'firing'"
	} else if !q.To.IsZero() {
		query += " AND fired_at < {to:DateTime64(6, 'UTC')} AND (state = 'firing' OR resolved_at >= " +
			"{from:DateTime64(6, 'UTC')})"
		args = q.Range.Args(args...)
	}
	if q.ID != "" {
		query += " AND id = {id:String}"
		args = append(args, clickhouse.Named("id", q.ID))
	}
	if q.AgentIDs != nil {
		query += " AND agent_id IN {agent_ids:Array(String)}"
		args = append(args, clickhouse.Named("agent_ids", q.AgentIDs))
	}
	if q.State != "" {
		query += " AND state = {state:String}"
		args = append(args, clickhouse.Named("state", string(q.State)))
	}
	return query, args
}

// CountAlerts returns how many alerts a query has in all, and how many of those are more than a notice.
func (m *Monitor) CountAlerts(ctx context.Context, q AlertQuery) (all, alarming int, err error) {
	from, args := q.from(reach.Of(ctx))
	counts, err := selectAll(ctx, m, "alerts", func(n *[2]uint64) []any { return []any{&n[0], &n[1]} },
		"SELECT count(), countIf(severity != 'notice')"+from, args...)
	if err != nil {
		return 0, 0, err
	}
	return int(counts[0][0]), int(counts[0][1]), nil
}

// Alerts returns alerts, newest first. An open one is marked as silenced by the silences in force at now.
func (m *Monitor) Alerts(ctx context.Context, q AlertQuery, now time.Time) ([]Alert, error) {
	query, args := q.from(reach.Of(ctx))
	query = "SELECT " + alertColumns + query
	if q.After != nil {
		query += " AND (fired_at, id) < ({after_time:DateTime64(6, 'UTC')}, {after_id:String})"
		args = append(args, clickhouse.Named("after_time", q.After.FiredAt), clickhouse.Named("after_id", q.After.ID))
	}
	query += " ORDER BY "
	if q.WorstFirst {
		query += "indexOf(['critical', 'warning', 'notice'], severity), "
	}
	query += "fired_at DESC, id DESC"
	if q.Limit > 0 {
		query += " LIMIT {limit:UInt32} OFFSET {offset:UInt32}"
		args = append(args, clickhouse.Named("limit", q.Limit), clickhouse.Named("offset", q.Offset))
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
