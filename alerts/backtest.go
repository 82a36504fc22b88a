package alerts

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/metrics"
)

// BacktestQuery asks what would have fired on the stored counts, under the configuration in force.
type BacktestQuery struct {
	// Filter limits the agents. With an AgentID there are no alerts about principals or whole services.
	metrics.Filter
	// Range is the minutes to evaluate. A zero From is the first request's.
	metrics.Range
	// Phase, if set, pins every agent. Otherwise each minute has the pins of its own time.
	Phase rules.Phase
}

// replaySteps bounds the minutes and hours that a backtest holds at once, at about 170 bytes each.
const replaySteps = 150_000

// Backtest returns the alerts in the order of firing.
func (m *Monitor) Backtest(ctx context.Context, q BacktestQuery) ([]Alert, error) {
	q.Range = q.Widen(time.Minute)
	scene, err := m.readScene(ctx, newPolicies(m.config.Load()), q.Range, nil)
	if err != nil {
		return nil, err
	}
	scene.forced = q.Phase
	since := q.From.Add(-scene.policies.longest())
	if q.From.IsZero() {
		since = time.Date(1971, 1, 1, 0, 0, 0, 0, time.UTC) // before any request
	}
	services, err := m.readServices(ctx, scene.policies, q.Service, since)
	if err != nil {
		return nil, err
	}
	agents, err := m.reader.AgentsSeen(ctx, q.Filter, since)
	if err != nil {
		return nil, err
	}
	if q.From.IsZero() {
		q.From = q.To
		for _, service := range services {
			q.From = rules.Earliest(q.From, service.FirstRequest.Truncate(time.Minute))
		}
	}
	alerts, err := m.replay(ctx, &Replay{scene, q.Range}, services, agents, q.AgentID == "")
	slices.SortFunc(alerts, compareAlerts)
	return alerts, err
}

// replay feeds a replay from ClickHouse: some agents and, if others is set, their services and their principals.
func (m *Monitor) replay(
	ctx context.Context, r *Replay, services map[string]*rules.Service, agents []metrics.AgentKey, others bool,
) ([]Alert, error) {
	policies := []*rules.Policy{&r.scene.policies.config.Policy}
	var subjects []rules.Subject
	for name, service := range services {
		subjects, policies = append(subjects, serviceSubject(name)), append(policies, service.Policy)
	}
	for _, agent := range agents {
		policies = append(policies, &r.scene.policies.of(agent).Policy)
	}
	span := spanFor(r.over, policies...)
	histories, err := m.readHistories(ctx, subjects, span, true)
	if err != nil {
		return nil, err
	}
	for subject, history := range histories {
		services[subject.Service].History = history
	}

	alerts := []Alert{}
	agents = slices.DeleteFunc(slices.Clone(agents), func(agent metrics.AgentKey) bool {
		return services[agent.Service] == nil
	})
	for batch := range slices.Chunk(agents, surveyBatch) {
		found, err := m.replayAgents(ctx, r, services, batch, span)
		if alerts = append(alerts, found...); err != nil {
			return nil, err
		}
	}
	if !others {
		return alerts, nil
	}
	ofAgents := alerts
	for name, service := range services {
		alerts = append(alerts, r.Service(name, service, ofAgents)...)
	}
	principals, err := m.busyPrincipals(ctx, services, r.over)
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(slices.SortedFunc(maps.Keys(principals), compareSubjects), historyBatch/4) {
		histories, err := m.readHistories(ctx, batch, span, true)
		if err != nil {
			return nil, err
		}
		for subject, history := range histories {
			alerts = append(alerts, r.follow(r.scene.observe(subject, services[subject.Service], history))...)
		}
	}
	return alerts, nil
}

// replayAgents reads as many agents' histories at a time as fit, and follows them on every core.
func (m *Monitor) replayAgents(
	ctx context.Context, r *Replay, services map[string]*rules.Service, agents []metrics.AgentKey, span metrics.Span,
) ([]Alert, error) {
	profiles, err := m.readProfiles(ctx, agents, func(metrics.AgentKey) bool { return true })
	if err != nil {
		return nil, err
	}
	sizes, err := m.reader.Steps(ctx, agents, span)
	if err != nil {
		return nil, err
	}
	found := make([][]Alert, len(profiles))
	for first, end := 0, 0; first < len(profiles); first = end {
		var subjects []rules.Subject
		for steps := 0; end < len(profiles) && steps < replaySteps; end++ {
			for _, version := range append([]*Profile{profiles[end]}, profiles[end].EarlierVersions...) {
				subjects, steps = append(subjects, rules.Subject{AgentKey: version.AgentKey}),
					steps+sizes[version.AgentKey]+20
			}
		}
		histories, err := m.readHistories(ctx, subjects, span, true)
		if err != nil {
			return nil, err
		}
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i, p := range profiles[first:end] {
			var earlier []*rules.History
			for _, version := range p.EarlierVersions {
				earlier = append(earlier, histories[rules.Subject{AgentKey: version.AgentKey}])
			}
			group.Go(panics.Catch(func() error {
				found[first+i] = r.Agent(services[p.Service], p, histories[rules.Subject{AgentKey: p.AgentKey}],
					earlier...)
				return ctx.Err()
			}))
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return slices.Concat(found...), nil
}
