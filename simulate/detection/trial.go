package main

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

// epoch is a Monday.
var epoch = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// A trial is one agent's time under the rules.
type trial struct {
	agent  simulate.Agent
	habit  simulate.Habit
	rate   float64 // writes an hour
	over   metrics.Range
	alerts []alerts.Alert
}

// A venue is a service and its agents.
type venue struct {
	trials []*trial
	alerts []alerts.Alert // about the service
}

// spread returns the ith of n rates that lie evenly, on a logarithmic scale, between 2 and 1,000 writes an hour.
func spread(i, n int) float64 { return 2 * math.Pow(500, (float64(i)+0.5)/float64(n)) }

// runAll runs the venues on every core.
func runAll(seed uint64, venues []*venue) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, v := range venues {
		group.Go(func() error {
			v.run(seed)
			return nil
		})
	}
	_ = group.Wait() // nothing fails
}

// run takes the agents' minutes through the product's replay. The service is older than all of them,
// and has shown a dry run and a confirmation, so that no rule holds back for want of those.
func (v *venue) run(seed uint64) {
	all, sums := v.trials[0].over, serviceMinutes{}
	histories, profiles := make([]*rules.History, len(v.trials)), make([]*alerts.Profile, len(v.trials))
	for i, t := range v.trials {
		histories[i], profiles[i] = t.simulate(seed, sums)
		all.From = rules.Earliest(all.From, t.over.From)
	}
	service := &rules.Service{
		Policy: new(rules.DefaultPolicy()), FirstRequest: epoch.Add(-simulate.Week),
		History: rules.NewHistory(rules.CountsRead(rules.AboutService), true),
	}
	service.History.Add(&metrics.Sample{Start: all.From.Add(-2 * time.Hour), Hourly: true, Counts: metrics.Counts{
		metrics.Requests: 1, metrics.DryRuns: 1, metrics.TokensIssued: 1, metrics.Confirmations: 1,
	}})
	for _, minute := range slices.SortedFunc(maps.Keys(sums), time.Time.Compare) {
		service.History.Add(sums[minute])
		all.To = minute
	}

	var ofAgents []alerts.Alert
	for i, t := range v.trials {
		config := alerts.DefaultConfig()
		if t.habit.PreviewsAll {
			config.Bands.Steady.High = 0.6
		}
		t.alerts = alerts.NewReplay(config, t.over).Agent(service, profiles[i], histories[i])
		ofAgents = append(ofAgents, t.alerts...)
	}
	if len(v.trials) > 1 {
		v.alerts = alerts.NewReplay(alerts.DefaultConfig(), all).Service(v.trials[0].agent.Service.Name, service,
			ofAgents)
	}
}

func (t *trial) simulate(seed uint64, service serviceMinutes) (*rules.History, *alerts.Profile) {
	history := rules.NewHistory(rules.CountsRead(rules.AboutAgent), true)
	profile := &alerts.Profile{Lifetime: metrics.Lifetime{AgentKey: keyOf(t.agent), FirstRequest: t.agent.Since}}
	profile.FirstApplied = map[string]time.Time{}
	if t.over.From.After(t.agent.Since) {
		profile.FirstWrite = &t.agent.Since
	}
	for sample := range minutes(seed, t.agent, t.over) {
		history.Add(sample)
		service.add(sample)
		if profile.FirstWrite == nil && sample.Counts[metrics.Writes] > 0 {
			profile.FirstWrite = new(sample.Start)
		}
		for _, portion := range sample.Portions {
			if portion.Count == metrics.DestructiveApplied {
				profile.FirstApplied[portion.Name] = rules.Earliest(profile.FirstApplied[portion.Name], sample.Start)
			}
		}
	}
	return history, profile
}

// never is the delay of something that did not happen.
const never = time.Duration(math.MaxInt64)

// delay returns how long into a range a rule first had an alert of some severity or worse. An empty rule means any.
// An alert that is still open from before counts at once, unless it is a page: that does not page again.
func delay(all []alerts.Alert, rule rules.Name, severity rules.Severity, in metrics.Range) time.Duration {
	soonest := never
	for i := range all {
		a := &all[i]
		at := [...]*time.Time{
			rules.Notice: &a.FiredAt, rules.Warning: a.WarningAt, rules.Critical: a.CriticalAt,
		}[severity]
		over := a.ClearSince != nil && !a.ClearSince.After(in.From)
		switch {
		case (rule != "" && a.Rule != rule) || at == nil || over || !at.Before(in.To):
		case severity == rules.Critical && at.Before(in.From):
		default:
			soonest = min(soonest, max(0, at.Sub(in.From)))
		}
	}
	return soonest
}
