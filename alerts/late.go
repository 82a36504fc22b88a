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
	leastLateBatch, mostLateBatch = 500, 8_000
)

// isLate reports whether a time is too long ago to be left to the windows of now.
func (e *Evaluator) isLate(agent metrics.AgentKey, t, now time.Time) bool {
	return now.Sub(t) > e.policies.of(agent).Windows.Lengths()[0]+time.Minute
}

// replayLate replays some of the agents whose past minutes have changed, those that have done most harm first.
func (e *Evaluator) replayLate(ctx context.Context, scene *scene, backlog metrics.Backlog, now time.Time) error {
	var agents []metrics.AgentKey
	for agent := range e.late {
		if since, counting := backlog.Since[agent]; !counting || !e.isLate(agent, since, now) {
			agents = append(agents, agent)
		}
	}
	if len(agents) == 0 {
		return nil
	}
	// Principals and services cost as much to replay as many batches, so they wait for the last one.
	lateBatch, began := max(e.lateBatch, leastLateBatch), time.Now()
	withOthers := len(agents) <= lateBatch
	if len(agents) > lateBatch {
		// Agents that are stored side by side are much quicker to read, so only the order of magnitude decides.
		harm := func(agent metrics.AgentKey) int { return bits.Len64(e.late[agent].harm) / 3 }
		slices.SortFunc(agents, func(a, b metrics.AgentKey) int { return cmp.Or(harm(b)-harm(a), a.Compare(b)) })
		agents, e.hurryAt = agents[:lateBatch], now
	}

	// The first minute shows what was already so without these requests.
	over, since, names := metrics.Range{From: now, To: now.Truncate(time.Minute)}, map[rules.Subject]time.Time{},
		map[string]bool{}
	for _, agent := range agents {
		from, service := later(e.late[agent].lateSince, now.Add(-latest)).Truncate(time.Minute),
			serviceSubject(agent.Service)
		since[rules.Subject{AgentKey: agent}], since[service] = from, rules.Earliest(since[service], from)
		over.From, names[agent.Service] = rules.Earliest(over.From, from.Add(-time.Minute)), true
	}
	for name := range names {
		e.lateServices[name] = rules.Earliest(e.lateServices[name], since[serviceSubject(name)])
	}
	for name, from := range e.lateServices {
		if withOthers {
			since[serviceSubject(name)], names[name] = from, true
			over.From = rules.Earliest(over.From, from.Add(-time.Minute))
		}
	}
	services, err := e.monitor.readServices(ctx, scene.policies, "", now)
	if err != nil {
		return err
	}
	maps.DeleteFunc(services, func(name string, _ *rules.Service) bool { return !names[name] })
	var replayed []Alert
	pressed := e.pressed
	if e.replayYielded {
		pressed = nil
	}
	if e.replayYielded, err = unlessPressed(ctx, pressed, func(ctx context.Context) (err error) {
		replayed, err = e.monitor.replay(ctx, &Replay{scene, over}, services, agents, withOthers)
		return err
	}); err != nil {
		return fmt.Errorf("replaying logs that came late: %w", err)
	} else if e.replayYielded {
		e.hurryAt = now
		return nil
	}
	e.lateBatch = 0
	if !withOthers {
		e.lateBatch = min(int(float64(lateBatch)*float64(replayTurn)/float64(time.Since(began))), 2*lateBatch, mostLateBatch)
	}
	replayed = slices.DeleteFunc(replayed, func(a Alert) bool {
		return rules.Describe(a.Rule).Present || a.peakAt().Before(since[rules.Subject{AgentKey: a.AgentKey}])
	})
	if err := e.raiseLate(ctx, replayed, over, now); err != nil {
		return err
	}

	e.vitalsMu.Lock()
	defer e.vitalsMu.Unlock()
	for _, agent := range agents {
		e.agenda.schedule(agent, now).lateSince = time.Time{}
		delete(e.late, agent)
	}
	if e.othersAt = (time.Time{}); withOthers {
		clear(e.lateServices)
	}
	return nil
}

// raiseLate enters the replayed alerts that no stored one accounts for, and announces them.
func (e *Evaluator) raiseLate(ctx context.Context, replayed []Alert, over metrics.Range, now time.Time) error {
	if len(replayed) == 0 {
		return nil
	}
	over.To = now.Add(time.Minute)
	stored, err := e.monitor.Alerts(ctx, AlertQuery{Range: over}, now)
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
