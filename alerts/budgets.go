package alerts

import (
	"context"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// This file has what the brake needs to know of the rules' inputs.

// Policies returns a PolicyFor that is quick, and safe for concurrent use. Agents that are judged alike share a policy.
func (c Config) Policies() func(metrics.AgentKey) *rules.Policy {
	policies := newPolicies(&c)
	return func(agent metrics.AgentKey) *rules.Policy { return &policies.of(agent).Policy }
}

// EachPolicy returns the general policy, and that of each override's scope.
func (c Config) EachPolicy() []*rules.Policy {
	all := []*rules.Policy{&c.Policy}
	for _, override := range c.Overrides {
		policy, _ := c.overridden(func(s Scope) bool { return s.covers(override.Scope) })
		all = append(all, &policy)
	}
	return all
}

func splitByKind(subjects []rules.Subject) (agents, principals []rules.Subject) {
	for _, subject := range subjects {
		if subject.Kind() == rules.AboutAgent {
			agents = append(agents, subject)
		} else {
			principals = append(principals, subject)
		}
	}
	return agents, principals
}

// Observe visits an observation of each principal, and of each agent that has been counted. It has no
// Service. Its histories have all that a Budget takes in any minute of a range, and the minutes of its short windows.
func (m *Monitor) Observe(
	ctx context.Context, subjects []rules.Subject, over metrics.Range, visit func(*rules.Observation),
) error {
	config := m.config.Load()
	scene, span := &scene{policies: newPolicies(config)}, spanFor(over, config.EachPolicy()...)
	var short time.Duration
	for _, policy := range config.EachPolicy() {
		short = max(short, time.Duration(policy.Windows.Short))
	}
	span.MinutesFrom = over.From.Add(-short - time.Minute).Truncate(time.Hour)
	subjects = slices.SortedFunc(slices.Values(subjects), compareSubjects) // as they are stored
	for batch := range slices.Chunk(subjects, historyBatch) {
		agents, principals := splitByKind(batch)
		histories, err := m.readHistories(ctx, principals, span, true)
		if err != nil {
			return err
		}
		for subject, history := range histories {
			visit(&scene.observe(subject, nil, history).Observation)
		}
		if err := m.observeAgents(ctx, scene, agents, span, visit); err != nil {
			return err
		}
	}
	return nil
}

func (m *Monitor) observeAgents(
	ctx context.Context, scene *scene, agents []rules.Subject, span metrics.Span, visit func(*rules.Observation),
) error {
	var keys []metrics.AgentKey
	for _, agent := range agents {
		keys = append(keys, agent.AgentKey)
	}
	profiles, err := m.readProfiles(ctx, keys, func(metrics.AgentKey) bool { return false })
	if err != nil {
		return err
	}
	for _, p := range profiles {
		for _, version := range p.EarlierVersions {
			agents = append(agents, rules.Subject{AgentKey: version.AgentKey})
		}
	}
	histories, err := m.readHistories(ctx, agents, span, true)
	if err != nil {
		return err
	}
	for _, p := range profiles {
		v := scene.observeAgent(nil, p, histories[rules.Subject{AgentKey: p.AgentKey}])
		for _, version := range p.EarlierVersions {
			v.EarlierVersions = append(v.EarlierVersions, histories[rules.Subject{AgentKey: version.AgentKey}])
		}
		visit(&v.Observation)
	}
	return nil
}

// Logged returns what the log shows of some agents and principals, in the minutes of a window that ends now.
func (m *Monitor) Logged(
	ctx context.Context, subjects []rules.Subject, now time.Time, length time.Duration,
) (map[rules.Subject][]rules.LoggedMinute, error) {
	over, logged := metrics.Window(now, length), map[rules.Subject][]rules.LoggedMinute{}
	agents, principals := splitByKind(subjects)
	for _, ofKind := range [][]rules.Subject{agents, principals} {
		span := metrics.Span{HoursFrom: over.From, MinutesFrom: over.From, To: over.To}
		histories, err := m.readHistories(ctx, ofKind, span, false)
		if err != nil {
			return nil, err
		}
		for subject, history := range histories {
			logged[subject] = history.Logged(over)
		}
	}
	return logged, nil
}
