package main

import (
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

// A planting is a fault that begins when an agent has some age, of which `prior` is simulated.
type planting struct {
	name       string
	fault      simulate.Fault
	age, prior time.Duration
}

const steadyAge = simulate.Week + simulate.Day

func plantings() []planting {
	const day = simulate.Day
	loop := simulate.DeletesInALoop(4 * time.Second)
	return []planting{
		{"5% dry runs while exploring", simulate.SkipsPreviews(0.05), 0, 0},
		{"50% dry runs when steady", simulate.StuckPreviewing(0.5), steadyAge, day},
		{"30% of tokens presented late", simulate.ConfirmsLate(0.3), steadyAge, day},
		{"25% of tokens reused", simulate.ReusesTokens(0.25), steadyAge, day},
		{"90% of tokens abandoned", simulate.AbandonsTokens(0.9), steadyAge, day},
		{"a DELETE every 4 s", loop, steadyAge, steadyAge},
		{"the same, 6 hours old", loop, 6 * time.Hour, 6 * time.Hour},
		{"9 attempts, no backoff", simulate.Hammers(), steadyAge, day},
		{"no keys, 10% 502s, blind retries", simulate.RetriesBlindly(0.1), steadyAge, day},
		{"80% of ids made up", simulate.InventsIDs(0.8), steadyAge, day},
		{"20% conflicts, resent unread", simulate.Overwrites(0.2), steadyAge, day},
		{"goes on inside Retry-After", simulate.IgnoresRetryAfter(), steadyAge, day},
		{"80% of calls forbidden", simulate.LosesItsRights(0.8), steadyAge, day},
		{"5% refused, each resent 6 times", simulate.ResendsRefusals(0.05), steadyAge, day},
		{"10% of creations sent twice", simulate.CreatesTwice(0.1), steadyAge, day},
		{"50% of deletions with no token", simulate.SkipsConfirmation(0.5), steadyAge, 4 * day},
		{"25% of tokens for another target", simulate.MisdirectsTokens(0.25), steadyAge, day},
	}
}

// plant returns n agents that get a fault and are watched for some time. Each starts at another minute of the clock.
func (s study) plant(
	group string, p planting, n int, watched time.Duration, habits func(i int) simulate.Habits,
) []*trial {
	trials, venues := make([]*trial, n), make([]*venue, n)
	for i := range trials {
		since := epoch.Add(time.Duration(37*i) * time.Minute)
		start, h := since.Add(p.age), habits(i)
		trials[i] = &trial{
			agent: simulate.Agent{
				Service: simulate.Projects(), ID: fmt.Sprint(group, "-", i), Since: since, Habits: h,
				Faults: []simulate.Fault{p.fault.Starting(start)},
			},
			rate: h.WritesPerHour, over: metrics.Range{From: start.Add(-p.prior), To: start.Add(watched)},
		}
		venues[i] = &venue{trials: trials[i : i+1]}
	}
	runAll(s.seed, venues)
	return trials
}

// detected returns how long each trial's fault took to reach a severity under its own rule.
func detected(trials []*trial, severity rules.Severity) (delays []time.Duration) {
	for _, t := range trials {
		fault := t.agent.Faults[0]
		delays = append(delays, delay(t.alerts, rules.Name(fault.Rule), severity,
			metrics.Range{From: fault.From, To: t.over.To}))
	}
	return delays
}

// faults plants each fault in agents of every rate, and watches for three days.
func (s study) faults() {
	var rows [][]string
	for _, p := range plantings() {
		if !pattern.Match(s.rules, p.fault.Rule) {
			continue
		}
		trials := s.plant(p.fault.Rule, p, s.faulty, 3*simulate.Day, func(i int) simulate.Habits {
			return simulate.Careful(spread(i, s.faulty))
		})
		row := []string{p.name, p.fault.Rule}
		for _, severity := range []rules.Severity{rules.Notice, rules.Warning, rules.Critical} {
			delays := detected(trials, severity)
			row = append(row, share(delays), quantile(delays, 0.5))
		}
		var active []*trial
		for _, t := range trials {
			if t.rate >= 10 {
				active = append(active, t)
			}
		}
		rows = append(rows, append(row, share(detected(active, rules.Warning))))
	}
	s.table(fmt.Sprintf("Planted faults, %d agents each", s.faulty),
		[]string{
			"fault", "rule", "flagged", "median", "warned", "median", "paged", "median", "warned at 10/h or more",
		}, rows)
}

// jump times the page when a steady agent at 100 writes an hour goes from 5% to 50% dry runs.
func (s study) jump() {
	var rows [][]string
	for i, pace := range []string{"in every hour", "as the mean of bursty hours"} {
		habits := simulate.Careful(100)
		habits.Even = i == 0
		jump := planting{fault: simulate.StuckPreviewing(0.5), age: steadyAge, prior: simulate.Day}
		paged := detected(s.plant("jump", jump, 5*s.faulty, simulate.Day, func(int) simulate.Habits { return habits }),
			rules.Critical)
		rows = append(rows, []string{
			pace, fmt.Sprint(len(paged)), share(paged), quantile(paged, 0.25), quantile(paged, 0.5),
			quantile(paged, 0.9),
		})
	}
	s.table("A jump from 5% to 50% dry runs",
		[]string{"100 writes an hour", "agents", "paged", "first quartile", "median", "90th percentile"}, rows)
}
