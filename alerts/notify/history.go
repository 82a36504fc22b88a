package notify

import (
	"context"
	"slices"
	"time"
)

// lastQueued is what one receiver has been told about one alert, or is about to be.
type lastQueued struct {
	address
	AlertID  string `ch:"alert_id"`
	Incident string `ch:"incident"`
	// Queued is the highest sequence that was ever queued, and Certain the highest that has arrived or still will.
	Queued  uint32 `ch:"queued"`
	Certain uint32 `ch:"certain"`
	// These are of the last notification that may have arrived. With none, Sequence is 0.
	Sequence uint32 `ch:"sequence"`
	Kind     string `ch:"kind"`
	Severity string `ch:"severity"`
}

// historyQuery asks what was queued about some alerts, and about all the alerts of some incidents.
type historyQuery struct {
	alerts, incidents []string
	since             time.Time
	withdrawn         []string // the ids of pending messages that will not be sent after all
}

// readHistory covers the notifications' alerts, and those that share an incident with one that resolves.
func readHistory(ctx context.Context, t table, about []Notification, withdrawn ...string) ([]lastQueued, error) {
	q := historyQuery{withdrawn: withdrawn}
	resolves := map[string]bool{}
	for _, n := range about {
		q.alerts = append(q.alerts, n.AlertID)
		resolves[n.AlertID] = resolves[n.AlertID] || n.Kind == Resolved
	}
	// Nothing is told of an alert before it fires. The extra day allows for a clock that was set back.
	first := slices.MinFunc(about, func(a, b Notification) int { return a.FiredAt.Compare(b.FiredAt) })
	q.since = first.FiredAt.Add(-24 * time.Hour)
	rows, err := t.history(ctx, q)
	for _, row := range rows {
		if row.Incident != "" && resolves[row.AlertID] {
			q.incidents = append(q.incidents, row.Incident)
		}
	}
	if q.incidents == nil {
		return rows, err
	}
	return t.history(ctx, q)
}

// recall gives each planner its receiver's part of a history, under whatever names the receiver has had.
func recall(planners []planner, history []lastQueued) {
	var all destinations
	byName := map[string]map[string]lastQueued{}
	for _, p := range planners {
		all, byName[p.to.Name] = append(all, p.to), p.history
	}
	for _, row := range history {
		to, configured := all.find(row.address)
		if !configured || row.Sequence == 0 {
			continue
		}
		last := byName[to.Name][row.AlertID]
		certain := max(last.Certain, row.Certain)
		if row.Sequence > last.Sequence {
			last = row
		}
		last.Certain = certain
		byName[to.Name][row.AlertID] = last
	}
}

// notYetQueued drops the notifications that history has, and those given twice.
func notYetQueued(notifications []Notification, history []lastQueued) []Notification {
	last := map[string]uint32{}
	for _, row := range history {
		last[row.AlertID] = max(last[row.AlertID], row.Queued)
	}
	var fresh []Notification
	for _, n := range slices.Concat(rounds(notifications)...) {
		if n.Sequence > last[n.AlertID] {
			last[n.AlertID] = n.Sequence
			fresh = append(fresh, n)
		}
	}
	return fresh
}
