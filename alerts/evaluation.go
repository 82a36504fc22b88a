package alerts

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

func (e *Evaluator) evaluate(ctx context.Context, now time.Time, coverage Coverage) error {
	interrupted := e.watch.begin()
	if err := e.load(ctx, now); err != nil {
		return err
	}
	if err := e.ledger.flush(ctx, e.monitor, e.outbox); err != nil {
		return err
	}
	// The backlog comes before the changes and the counts, so that what it lacks is in those.
	backlog, err := e.monitor.reader.Backlog(ctx)
	if err != nil {
		return err
	}
	if config := e.monitor.config.Load(); e.policies == nil || e.policies.config != config {
		e.policies = newPolicies(config)
	}
	changed, pressing := e.takeChanges(now)
	scene, err := e.readScene(ctx, now, changed)
	if err != nil {
		return err
	}
	if e.watch.resume(now, interrupted) {
		e.restartWaits(now)
	}
	heldErr := e.judgeHolds(ctx, scene, now)
	r := &round{Evaluator: e, scene: scene, backlog: backlog, now: now, coverage: coverage, began: time.Now()}
	pressingErr := r.judgePressing(ctx, pressing)
	lateErr := e.replayLate(ctx, scene, backlog, now)
	judgeErr := r.judgeDue(ctx, changed)
	e.watch.unbroken = judgeErr == nil
	if err := errors.Join(heldErr, pressingErr, lateErr, judgeErr, e.notify(ctx, now), e.saveStates(ctx)); err != nil {
		return err
	}
	return e.watch.store(ctx, e.monitor, now, len(e.late) == 0)
}

// load takes up where the last evaluator on this database left off.
func (e *Evaluator) load(ctx context.Context, now time.Time) error {
	if e.ledger != nil {
		return nil
	}
	unjudged, err := e.watch.load(ctx, e.monitor, now)
	if err != nil {
		return err
	}
	e.Changed(unjudged)
	ledger, err := e.monitor.loadLedger(ctx)
	if err == nil {
		e.ledger = ledger
	}
	return err
}

// takeChanges makes the agents due whose counts have changed, and says whether any had, and which are pressing.
func (e *Evaluator) takeChanges(now time.Time) (changed bool, pressing []metrics.AgentKey) {
	e.changesMu.Lock()
	e.pressed.Clear()
	changes := e.changes
	e.changes = map[metrics.AgentKey]metrics.Change{}
	e.changesMu.Unlock()

	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	for agent, change := range changes {
		entry := e.agenda.schedule(agent, now)
		if now.Sub(entry.arrivedAt) > longestPause {
			entry.arrivingSince = now
		}
		entry.arrivedAt = now
		entry.urgent, entry.pressing = entry.urgent || change.Urgent, entry.pressing || change.Pressing
		if !change.Since.IsZero() && e.isLate(agent, change.Since, now) {
			entry.lateSince, e.late[agent] = rules.Earliest(entry.lateSince, change.Since), entry
			if change.Urgent {
				entry.harm++
			}
		} else if change.Pressing {
			pressing = append(pressing, agent)
		}
	}
	return len(changes) > 0, pressing
}

// sweepBack is how long an agent can have been idle and still be judged afresh under a new configuration or pin.
const sweepBack = 35 * 24 * time.Hour

// readScene makes all agents due if what they are judged against has changed.
func (e *Evaluator) readScene(ctx context.Context, now time.Time, countsChanged bool) (*scene, error) {
	if countsChanged || now.Sub(e.settled.at).Abs() > settledLife || e.settled.policies != e.policies {
		e.settled = settled{at: now, policies: e.policies}
	}
	scene, err := e.monitor.readScene(ctx, e.policies, metrics.Range{}, e.settled.visibility)
	if err != nil {
		return nil, err
	}
	e.settled.visibility = scene.visibility
	filter, changed := scene.differsFrom(e.judgedIn, now)
	if !changed {
		return scene, nil
	}
	agents, err := e.monitor.reader.AgentsSeen(ctx, filter, now.Add(-max(sweepBack, e.policies.longest())))
	if err != nil {
		return nil, err
	}
	for key := range e.ledger.open {
		if key.AgentID != "" {
			agents = append(agents, key.AgentKey)
		}
	}
	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	for _, agent := range agents {
		e.agenda.schedule(agent, now)
	}
	e.judgedIn, e.othersAt = scene, time.Time{}
	return scene, nil
}

// restartWaits makes the wait for each resolution start again after a time in which nobody was looking.
func (e *Evaluator) restartWaits(now time.Time) {
	for _, entry := range e.ledger.open {
		if entry.ClearSince != nil {
			entry.ClearSince = &now
			e.ledger.changed(entry)
		}
	}
}

// notify writes the notifications that are due, and hands them over.
func (e *Evaluator) notify(ctx context.Context, now time.Time) error {
	l, m := e.ledger, e.monitor
	if len(l.pending) > 0 {
		if err := l.flush(ctx, m, e.outbox); err != nil {
			return err
		}
	}
	entries := slices.AppendSeq(slices.Clone(l.ended), maps.Values(l.open))
	if len(entries) == 0 {
		return l.flush(ctx, m, e.outbox)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return compareAlerts(a.Alert, b.Alert) })
	silences, err := m.ActiveSilences(ctx, now)
	if err != nil {
		return err
	}
	alerts := make([]*Alert, len(entries))
	for i, entry := range entries {
		alerts[i] = &entry.Alert
	}
	if err := m.markAcknowledged(ctx, alerts); err != nil {
		return err
	}
	needEvidence := l.announce(entries, silences, m.config.Load(), now)
	l.ended = nil
	// Notifications go out even if their evidence cannot be read.
	return errors.Join(m.attachEvidence(ctx, needEvidence, e.pressed), l.flush(ctx, m, e.outbox))
}

func (e *Evaluator) saveStates(ctx context.Context) error {
	err := insertAll(ctx, e.monitor.db, "standings ("+stateColumns+")", (*agentState).fields, e.unsaved)
	if err == nil {
		e.unsaved = nil
	}
	return err
}
