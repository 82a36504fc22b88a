package alerts

import (
	"context"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// readScene reads what stands behind every judgement. The pins are those of now, unless
// a range is given: then each of its minutes has the pins of its own time. The visibility is read unless it is known.
func (m *Monitor) readScene(
	ctx context.Context, policies *policies, asItWas metrics.Range, known metrics.Visibility,
) (*scene, error) {
	log, err := m.pinLog(ctx)
	if err != nil {
		return nil, err
	}
	s := &scene{policies: policies, pins: log.timeline(policies.config, asItWas), pinChanges: len(log.entries)}
	holds, err := m.HoldLog(ctx)
	if err != nil {
		return nil, err
	}
	if s.holds, s.visibility = holds.bySubject, known; known == nil {
		s.visibility, err = m.reader.Visibility(ctx)
	}
	return s, err
}

// readProfiles returns the profiles of those of the agents that have been counted. It reads first
// applications only for the agents that destructive chooses.
func (m *Monitor) readProfiles(
	ctx context.Context, agents []metrics.AgentKey, destructive func(metrics.AgentKey) bool,
) ([]*Profile, error) {
	var stems []metrics.AgentKey
	for _, agent := range agents {
		if stem := withoutVersion(agent); stem != agent {
			stems = append(stems, stem)
		}
	}
	lifetimes, err := m.reader.LifetimesOf(ctx, agents, stems, rules.VersionEnding)
	if err != nil {
		return nil, err
	}
	byKey, byStem := map[metrics.AgentKey]*Profile{}, map[metrics.AgentKey][]*Profile{}
	for _, life := range lifetimes {
		byKey[life.AgentKey] = &Profile{Lifetime: life}
		if stem := life.AgentKey; len(stems) > 0 {
			stem = withoutVersion(stem)
			byStem[stem] = append(byStem[stem], byKey[life.AgentKey])
		}
	}

	var profiles []*Profile
	var destroyers []metrics.AgentKey
	for _, agent := range agents {
		p := byKey[agent]
		if p == nil {
			continue
		}
		if stem := withoutVersion(agent); stem != agent {
			p.EarlierVersions = earlierVersions(p, byStem[stem])
		}
		if profiles = append(profiles, p); destructive(agent) {
			for _, version := range append([]*Profile{p}, p.EarlierVersions...) {
				destroyers = append(destroyers, version.AgentKey)
			}
		}
	}
	return profiles, m.reader.FirstApplied(ctx, destroyers,
		func(agent metrics.AgentKey, operation string, at time.Time) {
			if p := byKey[agent]; p.FirstApplied == nil {
				p.FirstApplied = map[string]time.Time{operation: at}
			} else {
				p.FirstApplied[operation] = at
			}
		})
}

func withoutVersion(agent metrics.AgentKey) metrics.AgentKey {
	return metrics.AgentKey{Service: agent.Service, AgentID: rules.WithoutVersion(agent.AgentID)}
}

// mostVersions bounds the work for an agent that has a new version in every build.
const mostVersions = 20

// earlierVersions returns the first of a family, which is in the order of first requests, and the latest before p.
func earlierVersions(p *Profile, family []*Profile) (earlier []*Profile) {
	end := 0
	for end < len(family) && family[end].FirstRequest.Before(p.FirstRequest) {
		end++
	}
	if end > mostVersions {
		return append([]*Profile{family[0]}, family[end-mostVersions+1:end]...)
	}
	return family[:end]
}

// readServices returns what is known of one service, or of all, but for their histories.
// Agents that are new from some time on are grouped into runs.
func (m *Monitor) readServices(
	ctx context.Context, policies *policies, name string, newFrom time.Time,
) (map[string]*rules.Service, error) {
	lifetimes, err := m.reader.ServiceLifetimes(ctx, name)
	if err != nil {
		return nil, err
	}
	newcomers, err := m.reader.Newcomers(ctx, name, rules.RunEnding, newFrom)
	services := map[string]*rules.Service{}
	for _, life := range lifetimes {
		services[life.Service] = &rules.Service{
			Policy:       &policies.of(metrics.AgentKey{Service: life.Service}).Policy,
			FirstRequest: life.FirstRequest, LastHeard: life.LastHeard, Runs: rules.GroupRuns(newcomers[life.Service]),
		}
	}
	return services, err
}

func serviceSubject(name string) rules.Subject {
	return rules.Subject{AgentKey: metrics.AgentKey{Service: name}}
}
