package alerts

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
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
	changed := e.takeChanges(now)
	scene, err := e.readScene(ctx, now)
	if err != nil {
		return err
	}
	if e.watch.resume(now, interrupted) {
		e.restartWaits(now)
	}
	heldErr := e.judgeHolds(ctx, scene, now)
	lateErr := e.replayLate(ctx, scene, backlog, now)
	judgeErr := e.judge(ctx, scene, backlog, now, coverage, changed)
	e.watch.unbroken = judgeErr == nil
	if err := errors.Join(heldErr, lateErr, judgeErr, e.notify(ctx, now), e.saveStates(ctx)); err != nil {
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

// takeChanges makes the agents due whose counts have changed, and reports whether there were any.
func (e *Evaluator) takeChanges(now time.Time) bool {
	e.changesMu.Lock()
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
		entry.arrivedAt, entry.urgent = now, entry.urgent || change.Urgent
		if !change.Since.IsZero() && e.isLate(agent, change.Since, now) {
			entry.lateSince, e.late[agent] = rules.Earliest(entry.lateSince, change.Since), entry
			if change.Urgent {
				entry.harm++
			}
		}
	}
	return len(changes) > 0
}

// sweepBack is how long an agent can have been idle and still be judged afresh under a new configuration or pin.
const sweepBack = 35 * 24 * time.Hour

// readScene makes all agents due if what they are judged against has changed.
func (e *Evaluator) readScene(ctx context.Context, now time.Time) (*scene, error) {
	scene, err := e.monitor.readScene(ctx, e.policies, metrics.Range{})
	if err != nil {
		return nil, err
	}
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

// judge advances the alerts of the agents that are due and, with any change or once a minute, those of all others.
func (e *Evaluator) judge(
	ctx context.Context, scene *scene, backlog metrics.Backlog, now time.Time, coverage Coverage, changed bool,
) error {
	e.vitalsMu.Lock()
	agents := e.agenda.take(now, mostAgents)
	e.vitalsMu.Unlock()
	if len(agents) == 0 && !changed && e.othersAt.Truncate(time.Minute).Equal(now.Truncate(time.Minute)) {
		return nil
	}
	if len(agents) == mostAgents {
		e.hurryAt = now
	}
	err := e.survey(ctx, scene, agents, backlog, now, coverage)
	if err != nil {
		e.agenda.next = now // some are still due
	}
	return err
}

func (e *Evaluator) survey(
	ctx context.Context, scene *scene, agents []metrics.AgentKey, backlog metrics.Backlog, now time.Time,
	coverage Coverage,
) error {
	s, err := e.monitor.newSurvey(ctx, scene, "", now)
	if err != nil {
		return err
	}
	s.present, s.cache, s.uncounted = true, e.cache, backlog.Since
	s.arrivals = func(agent metrics.AgentKey) (first, last time.Time) {
		return e.agenda.agents[agent].arrivingSince, e.agenda.agents[agent].arrivedAt
	}
	for name, service := range s.services {
		service.InDoubt = coverage == Incomplete || e.watch.catchingUp(now) || !s.uncountedIn(name).IsZero()
		if coverage == Incomplete {
			service.LastHeard = time.Time{}
		}
	}

	unknown := slices.DeleteFunc(slices.Clone(agents), func(agent metrics.AgentKey) bool {
		return e.agenda.agents[agent].state != nil
	})
	if err := e.monitor.storedVersions(ctx, unknown, func(agent metrics.AgentKey, v stateVersion) {
		e.agenda.agents[agent].state = &v
	}); err != nil {
		return err
	}
	judged := map[metrics.AgentKey]bool{}
	if err := s.judgeAgents(ctx, agents, func(j *judgement) {
		judged[j.AgentKey] = true
		e.record(s, j, now)
	}); err != nil {
		return err
	}
	for _, agent := range agents {
		if !judged[agent] {
			e.forget(agent, now)
		}
	}

	var principals []rules.Subject
	for key := range e.ledger.open {
		if key.Kind() == rules.AboutPrincipal {
			principals = append(principals, key.Subject)
		}
	}
	advance, flagged := func(j *judgement) { e.ledger.advance(j, now) }, sync.OnceValue(e.ledger.flagged)
	if err := s.judgePrincipals(ctx, principals, advance); err != nil {
		return err
	}
	if err := s.judgeServices(ctx, func(service string, rule rules.Name) []string {
		return flagged().of(service, rule)
	}, advance); err != nil {
		return err
	}
	e.othersAt = now
	return nil
}

// record advances an agent's alerts and its stored state, and says when it is next due.
func (e *Evaluator) record(s *survey, j *judgement, now time.Time) {
	next, nextMinute := j.NextChange(), now.Truncate(time.Minute).Add(time.Minute)
	if e.ledger.advance(j, now) || j.Unsettled || j.profile.LastRequest.After(now) {
		next = nextMinute
	}
	for i := range j.rules {
		if open := e.ledger.open[alertKey{j.Subject, j.rules[i].Name}]; open != nil && open.ClearSince != nil {
			if due := open.ClearSince.Add(time.Duration(j.Policy.ResolveAfter)); due.After(now) {
				next = rules.Earliest(next, due)
			}
		}
	}
	if j.Waits {
		next = rules.Earliest(next, s.restsAt(j))
		e.hurryAt = rules.Earliest(e.hurryAt, next)
	}

	agent := j.agent(s.scene.visibility.Numbers(j.Subject.Service, nextMinute, &j.long))
	entry, state := e.agenda.agents[j.AgentKey], stateOf(&agent, now)
	if entry.state == nil || entry.state.digest != state.version().digest {
		if entry.state != nil {
			state.revision = entry.state.revision + 1
		}
		entry.state, e.unsaved = new(state.version()), append(e.unsaved, state)
	}

	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	if entry.vitals = nil; j.long[metrics.Requests] > 0 {
		entry.vitals = &Vitals{
			j.AgentKey, agent.Phase, agent.Status, agent.DryRunShare, agent.TokenConsumption, agent.RetryShare,
		}
	}
	entry.harm = j.long[metrics.DestructiveApplied] + j.long[metrics.ConfirmationFailures] +
		j.long[metrics.TokensMisused]
	e.agenda.done(j.AgentKey, next)
}

// forget drops an agent that has no requests any more. Its alerts have nothing left to rest on.
func (e *Evaluator) forget(agent metrics.AgentKey, now time.Time) {
	for _, name := range rules.Names() {
		if entry := e.ledger.open[alertKey{rules.Subject{AgentKey: agent}, name}]; entry != nil &&
			name != rules.AgentHeld {
			entry.State, entry.ResolvedAt, entry.Resolution = Resolved, &now, Idle
			e.ledger.changed(entry)
		}
	}
	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	delete(e.agenda.agents, agent)
	delete(e.late, agent)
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
	return errors.Join(m.attachEvidence(ctx, needEvidence), l.flush(ctx, m, e.outbox))
}

func (e *Evaluator) saveStates(ctx context.Context) error {
	err := insertAll(ctx, e.monitor.db, "standings ("+stateColumns+")", (*agentState).fields, e.unsaved)
	if err == nil {
		e.unsaved = nil
	}
	return err
}
