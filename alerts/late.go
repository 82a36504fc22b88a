package alerts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// A log that comes late may hold an incident that has already left the windows. So its
// minutes are replayed, and what would have fired in them is raised now, with its own times.
const (
	// latest is how old a request can be and still alert anybody.
	latest = 24 * time.Hour
	// One evaluation replays about as many agents as it can in replayTurn, so that it is soon back with the present.
	replayTurn                    = 2 * time.Second
	leastLateBatch, mostLateBatch = 100, 8_000
	// mostNamed ids fit in a query's parameter.
	mostNamed = 500
)

// isLate reports whether a time is too long ago to be left to the windows of now.
func (e *Evaluator) isLate(agent metrics.AgentKey, t, now time.Time) bool {
	return now.Sub(t) > e.policies.of(agent).Windows.Lengths()[0]+time.Minute
}

// A lateBatch is what one evaluation replays.
type lateBatch struct {
	agents []metrics.AgentKey
	// isLast is set if no agent has to wait for another batch. Principals and services,
	// which cost as much to replay as many batches, are replayed with that one.
	isLast bool
	over   metrics.Range
	since  map[rules.Subject]time.Time // the first minute that has changed, of each agent and service
}

// takeLate returns up to most of the agents whose past minutes have changed, those that have done most harm first.
func (e *Evaluator) takeLate(backlog metrics.Backlog, now time.Time, most int) lateBatch {
	b := lateBatch{over: metrics.Range{From: now, To: now.Truncate(time.Minute)}, since: map[rules.Subject]time.Time{}}
	for agent := range e.late {
		if since, counting := backlog.Since[agent]; !counting || !e.isLate(agent, since, now) {
			b.agents = append(b.agents, agent)
		}
	}
	if b.isLast = len(b.agents) <= most; !b.isLast {
		// Agents that are stored side by side are much quicker to read, so only the order of magnitude decides.
		harm := func(agent metrics.AgentKey) int { return bits.Len64(e.late[agent].harm) / 3 }
		slices.SortFunc(b.agents, func(a, b metrics.AgentKey) int { return cmp.Or(harm(b)-harm(a), a.Compare(b)) })
		b.agents = b.agents[:most]
	}
	cover := func(subject rules.Subject, from time.Time) {
		b.since[subject] = rules.Earliest(b.since[subject], from)
		// The first minute shows what was already so without these requests.
		b.over.From = rules.Earliest(b.over.From, from.Add(-time.Minute))
	}
	for _, agent := range b.agents {
		from := moment.Later(e.late[agent].lateSince, now.Add(-latest)).Truncate(time.Minute)
		cover(rules.Subject{AgentKey: agent}, from)
		cover(serviceSubject(agent.Service), from)
		e.lateServices[agent.Service] = rules.Earliest(e.lateServices[agent.Service], from)
	}
	for name, from := range e.lateServices {
		if b.isLast {
			cover(serviceSubject(name), from)
		}
	}
	return b
}

// replayLate replays a batch, and raises what it finds.
func (e *Evaluator) replayLate(ctx context.Context, scene *scene, backlog metrics.Backlog, now time.Time) error {
	began := time.Now()
	b := e.takeLate(backlog, now, max(e.lateBatchSize, leastLateBatch))
	if len(b.agents) == 0 {
		return nil
	}
	services, err := e.monitor.readServices(ctx, scene.policies, "", now)
	if err != nil {
		return err
	}
	maps.DeleteFunc(services, func(name string, _ *rules.Service) bool {
		return b.since[serviceSubject(name)].IsZero()
	})
	var replayed []Alert
	pressed := e.pressed
	if e.replayYielded {
		pressed = nil
	}
	if e.replayYielded, err = unlessPressed(ctx, pressed, func(ctx context.Context) (err error) {
		replayed, err = e.monitor.replay(ctx, &Replay{scene, b.over}, services, b.agents, b.isLast)
		return err
	}); err != nil {
		return fmt.Errorf("replaying logs that came late: %w", err)
	}
	if e.replayYielded || !b.isLast {
		e.hurryAt = now
	}
	if e.replayYielded {
		return nil
	}
	inATurn := int(float64(len(b.agents)) * float64(replayTurn) / float64(time.Since(began)))
	replayed = slices.DeleteFunc(replayed, func(a Alert) bool {
		return rules.Describe(a.Rule).Present || a.peakAt().Before(b.since[rules.Subject{AgentKey: a.AgentKey}])
	})
	if err := e.raiseLate(ctx, replayed, b.over, now); err != nil {
		return err
	}

	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	for _, agent := range b.agents {
		e.agenda.schedule(agent, now).lateSince = time.Time{}
		delete(e.late, agent)
	}
	e.othersAt, e.lateBatchSize = time.Time{}, min(inATurn, 2*len(b.agents), mostLateBatch)
	if b.isLast {
		clear(e.lateServices)
		e.lateBatchSize = 0
	}
	return nil
}

// raiseLate enters the replayed alerts that no stored one accounts for, and announces them.
func (e *Evaluator) raiseLate(ctx context.Context, replayed []Alert, over metrics.Range, now time.Time) error {
	if len(replayed) == 0 {
		return nil
	}
	over.To = now.Add(time.Minute)
	q := AlertQuery{Range: over}
	for i := range replayed {
		q.AgentIDs = append(q.AgentIDs, replayed[i].AgentID)
	}
	if q.AgentIDs = slices.Compact(slices.Sorted(slices.Values(q.AgentIDs))); len(q.AgentIDs) > mostNamed {
		q.AgentIDs = nil
	}
	stored, err := e.monitor.Alerts(ctx, q, now)
	if err != nil {
		return err
	}
	known := map[alertKey][]*Alert{}
	for i := range stored {
		known[stored[i].key()] = append(known[stored[i].key()], &stored[i])
	}
	slices.SortFunc(replayed, CompareWorst)
	for _, a := range replayed {
		if slices.ContainsFunc(known[a.key()], a.accountedForBy) {
			continue
		}
		if delay := now.Sub(a.peakAt()); e.isLate(a.AgentKey, a.peakAt(), now) {
			a.setText(a.Subject, fmt.Sprintf("%s The log came late: this would have been raised at %s, %s earlier.",
				a.Text, a.peakAt().Format("2006-01-02 15:04 UTC"), wording.Span(delay.Round(time.Minute))))
		}
		e.ledger.enterLate(a, now)
	}
	return e.notify(ctx, now)
}

func (a *Alert) accountedForBy(other *Alert) bool {
	overlaps := (a.ResolvedAt == nil || !other.FiredAt.After(*a.ResolvedAt)) &&
		(other.ResolvedAt == nil || !other.ResolvedAt.Before(a.peakAt()))
	return other.ID == a.ID && other.State == Resolved && other.Severity >= a.Severity ||
		overlaps && other.Severity >= a.Severity
}

// enterLate opens a replayed alert, or raises the open one to it. Only then can receivers hear of it, and later of its
// end.
func (l *ledger) enterLate(a Alert, now time.Time) {
	open := l.open[a.key()]
	switch {
	case a.State == Resolved && (a.Severity == rules.Notice || (open != nil && open.Severity >= a.Severity)):
		l.changed(&entry{Alert: a, revision: uint64(now.Unix())}) // for the history and the digest alone
		return
	case open == nil:
		open = &entry{Alert: a, revision: uint64(now.Unix())} // after any earlier life under this id
		open.State, open.ResolvedAt, open.Resolution = Firing, nil, ""
	case open.Severity >= a.Severity:
		return
	default:
		open.Flag, open.WorstAt, open.excess, open.damage, open.Acknowledged = a.Flag, a.WorstAt, a.excess, a.damage,
			nil
		open.WarningAt, open.CriticalAt = cmp.Or(open.WarningAt, a.WarningAt), a.CriticalAt
	}
	open.LastSeverity, open.ClearSince, open.worsenedAt, open.present = a.Severity, nil, now, nil
	l.changed(open)
}
