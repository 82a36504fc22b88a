package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/simulate"
)

// rehearse puts each of the agent's requests through the brake. One that it refuses still
// joins the agent's history, as if its operator had granted it a budget and run it again.
func (t *trial) rehearse(seed uint64) []brake.RehearsedHold {
	history, _ := t.simulate(seed, serviceMinutes{})
	config := alerts.DefaultConfig()
	rehearsal := brake.NewRehearsal(brake.DefaultConfig(), config)
	rehearsal.Know(&rules.Observation{
		Subject: rules.Subject{AgentKey: keyOf(t.agent)}, Policy: &config.Policy,
		History: history, FirstRequest: t.agent.Since,
	})
	for r := range (simulate.Fleet{Seed: seed, Agents: []simulate.Agent{t.agent}}).Requests(t.over.From, t.over.To) {
		if w, isWrite := brake.WriteOf(&r.Record); isWrite {
			rehearsal.Take(&w, r.Time)
		}
	}
	return rehearsal.Holds
}

// holds tells in how many of their weeks the brake would hold healthy agents, if it enforced.
func (s study) holds() {
	weeks := weeksOf(healthyVenues(s.seed, s.agents))
	holds := map[*trial]*[]brake.RehearsedHold{}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, week := range weeks {
		if holds[week.trial] == nil {
			found := new([]brake.RehearsedHold)
			holds[week.trial] = found
			group.Go(func() error {
				*found = week.rehearse(s.seed)
				return nil
			})
		}
	}
	_ = group.Wait() // nothing fails

	firstRun := func(t *trial, h brake.RehearsedHold) bool {
		return t.isFirstBulkDeletion(alerts.Alert{
			Flag: alerts.Flag{Rule: rules.RunawayLoop}, FiredAt: h.CreatedAt, ResolvedAt: &h.CreatedAt,
		})
	}
	held := func(week agentWeek, onFirstRun bool) time.Duration {
		at := slices.IndexFunc(*holds[week.trial], func(h brake.RehearsedHold) bool {
			return !h.CreatedAt.Before(week.From) && h.CreatedAt.Before(week.To) &&
				firstRun(week.trial, h) == onFirstRun
		})
		if at < 0 {
			return never
		}
		return (*holds[week.trial])[at].CreatedAt.Sub(week.From)
	}
	var rows [][]string
	row := func(name string, wanted func(agentWeek) bool) {
		var otherwise, first []time.Duration
		for _, week := range weeks {
			if wanted(week) {
				otherwise, first = append(otherwise, held(week, false)), append(first, held(week, true))
			}
		}
		rows = append(rows, []string{name, fmt.Sprint(len(first)), share(otherwise), share(first)})
	}
	row("all", func(agentWeek) bool { return true })
	for _, habit := range simulate.HealthyHabits() {
		row(habit.Name, func(w agentWeek) bool { return w.habit.Name == habit.Name })
	}
	s.table("Healthy agents under the brake",
		[]string{"", "agent-weeks", "held", "held on a bulk job's first run"}, rows)

	for t, found := range holds {
		for _, h := range *found {
			if s.verbose && !firstRun(t, h) {
				fmt.Fprintf(s.out, "%s, %.0f/h, %.1f h old: %s\n", t.habit.Name, t.rate,
					h.CreatedAt.Sub(t.agent.Since).Hours(), h.Comment)
			}
		}
	}
}
