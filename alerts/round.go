package alerts

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// mostAgents is how many one evaluation judges, so that a flood of ids cannot hold up a page.
	mostAgents = 20_000
	// fewAgents are judged too quickly for a pressing one to gain by going first.
	fewAgents = 200
	// settledLife bounds how long the evaluator goes by what it has read, should a change have escaped it.
	settledLife = 10 * time.Minute
)

// settled is what the evaluator has read of all agents' lifetimes. It holds until any counts change.
type settled struct {
	at         time.Time
	policies   *policies
	visibility metrics.Visibility
	services   map[string]*rules.Service
}

// A round is the judging of one evaluation.
type round struct {
	*Evaluator
	scene    *scene
	backlog  metrics.Backlog
	now      time.Time
	coverage Coverage
	began    time.Time // by the real clock

	survey   *survey // nil until somebody is judged
	rereads  int
	cutShort bool
}

// judgePressing judges some agents and announces their alerts, if many others would hold them up.
func (r *round) judgePressing(ctx context.Context, agents []metrics.AgentKey) error {
	if len(agents) == 0 || (len(r.late) == 0 && !r.agenda.hasMoreDue(len(agents)+fewAgents, r.now)) {
		return nil
	}
	if err := r.judgeAgents(ctx, agents[:min(len(agents), fewAgents)]); err != nil {
		return err
	}
	return r.notify(ctx, r.now)
}

// judgeDue advances the alerts of the agents that are due and, with any change or once a minute, those of all others.
func (r *round) judgeDue(ctx context.Context, changed bool) (err error) {
	r.vitalsMu.Lock()
	agents := r.agenda.take(r.now, mostAgents)
	r.vitalsMu.Unlock()
	if len(agents) == 0 && !changed && r.othersAt.Truncate(time.Minute).Equal(r.now.Truncate(time.Minute)) {
		return nil
	}
	if len(agents) == mostAgents {
		r.hurryAt = r.now
	}
	for first := 0; err == nil && first < len(agents); first += surveyBatch {
		if (first > 0 || r.replayYielded) && r.mustEnd() {
			r.agenda.resumeAt = cmp.Or(r.agenda.resumeAt, agents[first])
			break
		}
		err = r.judgeAgents(ctx, agents[first:min(len(agents), first+surveyBatch)])
	}
	// Agents that keep pressing must not keep the others from being judged.
	if err == nil && (!r.cutShort || r.now.Sub(r.othersAt) > time.Minute) {
		err = r.judgeOthers(ctx)
	}
	if err != nil {
		r.agenda.next = r.now
	}
	return err
}

// beginSurvey reads what is known of the services, once in a round.
func (r *round) beginSurvey(ctx context.Context) (s *survey, err error) {
	if r.survey != nil {
		return r.survey, nil
	}
	if r.settled.services == nil {
		r.settled.services, err = r.monitor.readServices(ctx, r.policies, "", r.now.Add(-r.policies.longest()))
	}
	if err == nil {
		s, err = r.monitor.surveyOf(ctx, r.scene, r.settled.services, r.now)
	}
	if err != nil {
		r.settled.services = nil
		return nil, err
	}
	s.present, s.cache, s.uncounted, s.delay = true, r.cache, r.backlog.Since, r.coverage.Delay
	s.arrivals = func(agent metrics.AgentKey) (first, last time.Time) {
		return r.agenda.agents[agent].arrivingSince, r.agenda.agents[agent].arrivedAt
	}
	s.defers, s.mustEnd = r.defers, r.mustEnd
	uncounted := s.uncountedByService()
	for name, service := range s.services {
		service.InDoubt = r.coverage.Incomplete || r.watch.catchingUp(r.now) || !uncounted[name].IsZero()
		if r.coverage.Incomplete {
			service.LastHeard = time.Time{}
		}
	}
	r.survey = s
	return s, nil
}

// defers reports whether a subject goes without the history that its rules want, in this round.
func (r *round) defers(j *judgement) bool {
	switch entry := r.agenda.agents[j.AgentKey]; {
	case !j.WantsHistory || !j.At.Equal(r.now):
		return false
	case j.Kind() == rules.AboutPrincipal:
		return r.canWait(j, r.survey.busy[j.Subject])
	case j.Kind() == rules.AboutService || entry.pressing || entry.memory == nil:
		return false
	default:
		return entry.memory.pinChanges == r.scene.pinChanges && r.canWait(j, j.Short.Of(metrics.DestructiveApplied))
	}
}

// mustEnd reports whether a pressing agent waits for this round, or it has taken too long. Whoever is left stays due.
func (r *round) mustEnd() bool {
	if len(r.pressed) == 0 && time.Since(r.began) < evaluationTimeout/4 {
		return false
	}
	r.agenda.next, r.hurryAt, r.cutShort = r.now, r.now, true
	return true
}

func (r *round) judgeAgents(ctx context.Context, agents []metrics.AgentKey) error {
	s, err := r.beginSurvey(ctx)
	if err != nil {
		return err
	}
	unknown := slices.DeleteFunc(slices.Clone(agents), func(agent metrics.AgentKey) bool {
		return r.agenda.agents[agent].state != nil
	})
	if err := r.monitor.storedVersions(ctx, unknown, func(agent metrics.AgentKey, v stateVersion) {
		r.agenda.agents[agent].state = &v
	}); err != nil {
		return err
	}
	judged := map[metrics.AgentKey]bool{}
	if err := s.judgeAgents(ctx, agents, func(j *judgement) {
		if judged[j.AgentKey] = true; j.progress == left {
			r.agenda.resumeAt = cmp.Or(r.agenda.resumeAt, j.AgentKey)
		} else {
			r.record(j)
		}
	}); err != nil {
		return err
	}
	for _, agent := range agents {
		if !judged[agent] {
			r.forget(agent, r.now)
		}
	}
	return nil
}

// judgeOthers judges the principals and the services.
func (r *round) judgeOthers(ctx context.Context) error {
	s, err := r.beginSurvey(ctx)
	if err != nil {
		return err
	}
	var principals []rules.Subject
	for key := range r.ledger.open {
		if key.Kind() == rules.AboutPrincipal {
			principals = append(principals, key.Subject)
		}
	}
	var flags []SubjectFlag
	flagged := sync.OnceValue(r.ledger.flagged)
	kept := map[rules.Subject]bool{}
	advance := func(j *judgement) {
		if kept[j.Subject] = j.progress != done; j.progress == done {
			r.ledger.advance(j, r.now)
			r.ration(j)
			flags = append(flags, j.subjectFlags()...)
		}
	}
	if err := s.judgePrincipals(ctx, principals, advance); err != nil {
		return err
	}
	if err := s.judgeServices(ctx, func(service string, rule rules.Name) []string {
		return flagged().of(service, rule)
	}, advance); err != nil {
		return err
	}
	if earlier := r.otherFlags.Load(); earlier != nil {
		flags = append(flags, slices.DeleteFunc(slices.Clone(*earlier), func(f SubjectFlag) bool {
			return !kept[f.Subject]
		})...)
	}
	r.otherFlags.Store(&flags)
	r.othersAt = r.now
	r.rationing.forget(r.now)
	return nil
}

// record advances an agent's alerts and its stored state, remembers it, and says when it is next due.
func (r *round) record(j *judgement) {
	entry, nextMinute := r.agenda.agents[j.AgentKey], r.now.Truncate(time.Minute).Add(time.Minute)
	var m memory
	next := nextMinute
	if j.progress == deferred {
		m = *entry.memory
		m.windowWrites, m.lastRequest = j.long[metrics.Writes], j.profile.LastRequest
	} else {
		m = memory{standing: j.standing(), pinChanges: r.scene.pinChanges}
		r.ration(j)
		next = r.advance(j, nextMinute)
	}
	numbers := r.scene.visibility.Numbers(j.Subject.Service, nextMinute, &j.long)
	m.countedAt, m.counts, m.hidden = r.now, j.long.Pack(), numbers.NotVisible

	state := stateOf(new(m.agent(j.AgentKey, numbers)), r.now)
	if version := state.version(); entry.state == nil || entry.state.digest != version.digest {
		if entry.state != nil {
			state.revision = entry.state.revision + 1
		}
		entry.state, r.unsaved = &stateVersion{version.digest, state.revision}, append(r.unsaved, state)
	}

	r.vitalsMu.Lock()
	defer r.vitalsMu.Unlock()
	if entry.memory = nil; j.long[metrics.Requests] > 0 {
		entry.memory = &m
	}
	entry.harm = j.long[metrics.DestructiveApplied] + j.long[metrics.ConfirmationFailures] +
		j.long[metrics.TokensMisused]
	r.agenda.done(j.AgentKey, next)
}

// advance takes an agent's alerts to their next states, and returns when time alone can next change anything.
func (r *round) advance(j *judgement, nextMinute time.Time) time.Time {
	next := j.NextChange()
	if r.ledger.advance(j, r.now) || j.Unsettled || j.profile.LastRequest.After(r.now) {
		next = nextMinute
	}
	for i := range j.rules {
		if open := r.ledger.open[alertKey{j.Subject, j.rules[i].Name}]; open != nil && open.ClearSince != nil {
			if due := open.ClearSince.Add(time.Duration(j.Policy.ResolveAfter)); due.After(r.now) {
				next = rules.Earliest(next, due)
			}
		}
	}
	switch rests := r.survey.restsAt(j); {
	case !j.Waits:
	case rests.After(r.now):
		next = rules.Earliest(next, rests)
		r.hurryAt = rules.Earliest(r.hurryAt, next)
	default: // more of its requests may be on their way
		next = rules.Earliest(next, r.now.Add(time.Second))
	}
	return next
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
