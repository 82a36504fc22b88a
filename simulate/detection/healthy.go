package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

// healthyVenues returns n services, each with one agent of every habit and with outages of its own.
func healthyVenues(seed uint64, n int) []*venue {
	random, habits := rand.New(rand.NewPCG(seed, 1)), simulate.HealthyHabits()
	venues := make([]*venue, n)
	for i := range venues {
		service := simulate.Projects()
		service.Outages = outages(random, 7)
		venues[i] = &venue{}
		for h, habit := range habits {
			// Each habit gets every rate once, and each service a mixture.
			rate := spread((i+h*n/len(habits))%n, n)
			since := epoch.Add(time.Duration(random.Int64N(int64(simulate.Week)))).Truncate(time.Minute)
			venues[i].trials = append(venues[i].trials, &trial{
				agent: simulate.Agent{
					Service: service, ID: fmt.Sprint("agent-", i, "-", h), Since: since,
					Habits: habit.Draw(rate, random),
				},
				habit: habit, rate: rate,
				over: metrics.Range{From: since, To: since.Add(time.Duration(habit.Weeks) * simulate.Week)},
			})
		}
	}
	return venues
}

// outages returns one for each of some weeks, of 5 to 45 minutes.
func outages(random *rand.Rand, weeks int) (all []simulate.Outage) {
	for week := range weeks {
		from := epoch.Add(time.Duration(week)*simulate.Week + time.Duration(random.Int64N(int64(simulate.Week))))
		all = append(all, simulate.Outage{
			From: from, Until: from.Add(time.Duration(5+random.IntN(41)) * time.Minute),
			Share: min(1, 0.3+random.Float64()),
			Status: []uint16{
				http.StatusServiceUnavailable, http.StatusBadGateway, http.StatusTooManyRequests,
			}[random.IntN(3)],
		})
	}
	return all
}

// isFirstBulkDeletion reports whether an alert is about the first run ever of a job that deletes.
func (t *trial) isFirstBulkDeletion(a alerts.Alert) bool {
	return a.Rule == rules.RunawayLoop && slices.ContainsFunc(t.agent.Habits.Jobs, func(job simulate.Job) bool {
		due := t.agent.Since.Add(job.After)
		return job.Deletes && (a.ResolvedAt == nil || a.ResolvedAt.After(due)) && a.FiredAt.Before(due.Add(job.Every/2))
	})
}

// An agentWeek is one week of one trial.
type agentWeek struct {
	*trial
	metrics.Range
}

func weeksOf(venues []*venue) (weeks []agentWeek) {
	for _, v := range venues {
		for _, t := range v.trials {
			t.alerts = slices.DeleteFunc(t.alerts, t.isFirstBulkDeletion)
			for from := t.over.From; from.Before(t.over.To); from = from.Add(simulate.Week) {
				weeks = append(weeks, agentWeek{t, metrics.Range{From: from, To: from.Add(simulate.Week)}})
			}
		}
	}
	return weeks
}

// healthy tells in how many of their weeks healthy agents raise alerts.
func (s study) healthy() {
	venues := healthyVenues(s.seed, s.agents)
	runAll(s.seed, venues)
	weeks := weeksOf(venues)

	var rows [][]string
	row := func(name string, rule rules.Name, wanted func(agentWeek) bool) {
		row := []string{name, ""}
		for _, severity := range rules.Severities() {
			var delays []time.Duration
			for _, week := range weeks {
				if wanted(week) {
					delays = append(delays, delay(week.alerts, rule, severity, week.Range))
				}
			}
			row[1], row = fmt.Sprint(len(delays)), append(row, share(delays))
		}
		rows = append(rows, row)
	}
	all := func(agentWeek) bool { return true }
	row("all", "", all)
	row("first weeks", "", func(w agentWeek) bool { return w.From.Equal(w.over.From) })
	for _, b := range bands() {
		row(b.String(), "", func(w agentWeek) bool { return b.holds(w.rate) })
	}
	for _, habit := range simulate.HealthyHabits() {
		row(habit.Name, "", func(w agentWeek) bool { return w.habit.Name == habit.Name })
	}
	for _, rule := range rules.All() {
		if rule.About&rules.AboutAgent != 0 {
			row(string(rule.Name), rule.Name, all)
		}
	}
	s.table("Healthy agents", []string{"", "agent-weeks", "critical", "warning or worse", "notice or worse"}, rows)

	for _, week := range weeks {
		for _, a := range week.alerts {
			if s.verbose && a.WarningAt != nil && !a.WarningAt.Before(week.From) && a.WarningAt.Before(week.To) {
				fmt.Fprintf(s.out, "%s, %s, %.0f/h, %.1f h old: %s\n", a.Severity, week.habit.Name, week.rate,
					a.WarningAt.Sub(week.agent.Since).Hours(), a.Summary)
			}
		}
	}
}
