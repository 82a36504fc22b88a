// Command detection measures how often the default rules page about healthy agents, and how
// surely and how soon they flag faulty ones. docs/detection.md explains the model and the tables.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

func main() {
	s := study{out: os.Stdout}
	flag.Uint64Var(&s.seed, "seed", 1, "the seed of the simulated traffic")
	flag.IntVar(&s.agents, "agents", 500, "how many healthy agents to follow for two weeks; each fault gets a fifth as many")
	flag.Parse()
	if s.agents < 5 {
		log.Fatal("-agents must be at least 5")
	}
	if err := s.run(); err != nil {
		log.Fatal(err)
	}
}

type study struct {
	out    io.Writer
	seed   uint64
	agents int
}

func (s study) run() error {
	for _, part := range []func() error{
		func() error { return s.healthy("Healthy agents", s.agents, 0) },
		func() error {
			return s.healthy("Healthy agents that repeat their last choice of dry run or real write half the time", s.agents/2, 0.5)
		},
		s.faults, s.jump,
	} {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

func (s study) table(title string, header []string, rows [][]string) {
	fmt.Fprintf(s.out, "%s\n\n", title)
	terminal.Table(s.out, header, rows)
	fmt.Fprintln(s.out)
}

// A band is a range of writes an hour.
type band struct{ low, high float64 }

func bands() []band { return []band{{2, 10}, {10, 100}, {100, 1000}} }

func (b band) String() string { return fmt.Sprintf("%v to %v/h", b.low, b.high) }

func (b band) of(trials []trial) []trial {
	return slices.DeleteFunc(slices.Clone(trials), func(t trial) bool {
		return t.agent.Habits.WritesPerHour < b.low || t.agent.Habits.WritesPerHour >= b.high
	})
}

// healthy follows each agent through its first week, in which it explores and settles, and its second, in which it is steady.
func (s study) healthy(title string, n int, clumping float64) error {
	trials, err := runAll(s.seed, n, func(i int) trial {
		t := newTrial("healthy", i, spread(i, n))
		t.agent.Habits.Clumping = clumping
		t.over = metrics.Range{From: t.agent.Since, To: t.agent.Since.Add(2 * week)}
		return t
	})
	if err != nil {
		return err
	}
	type ages struct{ from, to time.Duration }
	first, steady := ages{0, week}, ages{week, 2 * week}
	row := func(name string, trials []trial, rule alerts.Rule, weeks ...ages) []string {
		var o outcomes
		for _, t := range trials {
			for _, age := range weeks {
				o.add(t.delays(rule, metrics.Range{From: t.over.From.Add(age.from), To: t.over.From.Add(age.to)}))
			}
		}
		return []string{name, fmt.Sprint(len(o.paged)), share(o.paged), share(o.flagged)}
	}
	rows := [][]string{
		row("all", trials, "", first, steady), row("first week", trials, "", first),
		row("  without its first day", trials, "", ages{simulate.Day, week}), row("steady week", trials, "", steady),
	}
	for _, b := range bands() {
		rows = append(rows, row(b.String(), b.of(trials), "", first, steady))
	}
	for _, rule := range alerts.Rules() {
		rows = append(rows, row(string(rule), trials, rule, first, steady))
	}
	s.table(title, []string{"", "agent-weeks", "critical", "warning or worse"}, rows)
	return nil
}

// faults plants each fault in agents of every rate, and watches for three days.
func (s study) faults() error {
	header, n := []string{"fault", "rule", "flagged"}, s.agents/5
	for _, b := range bands() {
		header = append(header, "at "+b.String())
	}
	var rows [][]string
	const day, steady = simulate.Day, week + simulate.Day
	loop := simulate.DeletesInALoop(4 * time.Second)
	for _, p := range []struct {
		name       string
		fault      simulate.Fault
		age, prior time.Duration // prior is as much of its past as the rule looks at
	}{
		{"5% dry runs while exploring", simulate.SkipsPreviews(0.05), 0, 0},
		{"50% dry runs when steady", simulate.StuckPreviewing(0.5), steady, day},
		{"30% of tokens presented late", simulate.ConfirmsLate(0.3), steady, day},
		{"25% of tokens reused", simulate.ReusesTokens(0.25), steady, day},
		{"90% of tokens abandoned", simulate.AbandonsTokens(0.9), steady, day},
		{"a DELETE every 4 s", loop, steady, steady},
		{"the same, 6 hours old", loop, 6 * time.Hour, 6 * time.Hour},
		{"9 attempts, no backoff", simulate.Hammers(), steady, day},
		{"no keys, 10% 502s, blind retries", simulate.RetriesBlindly(0.1), steady, day},
	} {
		trials, err := runAll(s.seed, n, func(i int) trial {
			return newTrial(p.fault.Rule, i, spread(i, n)).plant(p.fault, p.age, p.prior, 3*day)
		})
		if err != nil {
			return err
		}
		all := detected(trials)
		row := []string{p.name, p.fault.Rule, share(all.flagged)}
		for _, b := range bands() {
			row = append(row, share(detected(b.of(trials)).flagged))
		}
		rows = append(rows, append(row, quantile(all.flagged, 0.5), share(all.paged), quantile(all.paged, 0.5)))
	}
	s.table(fmt.Sprintf("Planted faults, %d agents each", n), append(header, "median to flag", "paged", "median to page"), rows)
	return nil
}

// jump times the page when a steady agent at 100 writes an hour goes from 5% to 50% dry runs.
func (s study) jump() error {
	var rows [][]string
	for _, pace := range []struct {
		name string
		even bool
	}{{"in every hour", true}, {"as the mean of bursty hours", false}} {
		trials, err := runAll(s.seed, s.agents, func(i int) trial {
			t := newTrial("jump", i, 100)
			t.agent.Habits.Even = pace.even
			return t.plant(simulate.StuckPreviewing(0.5), week+simulate.Day, simulate.Day, simulate.Day)
		})
		if err != nil {
			return err
		}
		paged := detected(trials).paged
		rows = append(rows, []string{pace.name, fmt.Sprint(len(paged)), share(paged), quantile(paged, 0.25), quantile(paged, 0.5), quantile(paged, 0.9)})
	}
	s.table("A jump from 5% to 50% dry runs", []string{"100 writes an hour", "agents", "paged", "first quartile", "median", "90th percentile"}, rows)
	return nil
}

// plant starts a fault when the agent has that age, and makes the trial run from `before` it to `after` it.
func (t trial) plant(fault simulate.Fault, age, before, after time.Duration) trial {
	start := t.agent.Since.Add(age)
	t.agent.Faults, t.over = []simulate.Fault{fault.Starting(start)}, metrics.Range{From: start.Add(-before), To: start.Add(after)}
	return t
}

// outcomes are the delays of a group of trials.
type outcomes struct{ flagged, paged []time.Duration }

func (o *outcomes) add(flagged, paged time.Duration) {
	o.flagged, o.paged = append(o.flagged, flagged), append(o.paged, paged)
}

// detected returns how long each trial's fault went unnoticed by its own rule.
func detected(trials []trial) (o outcomes) {
	for _, t := range trials {
		fault := t.agent.Faults[0]
		o.add(t.delays(alerts.Rule(fault.Rule), metrics.Range{From: fault.From, To: t.over.To}))
	}
	return o
}

// share returns in how many of the trials the thing happened at all.
func share(delays []time.Duration) string {
	if len(delays) == 0 {
		return "-"
	}
	happened := slices.DeleteFunc(slices.Clone(delays), func(d time.Duration) bool { return d == never })
	return fmt.Sprintf("%.2f%%", 100*float64(len(happened))/float64(len(delays)))
}

// quantile is over all trials, so those in which nothing happened count as the slowest.
func quantile(delays []time.Duration, q float64) string {
	d := slices.Sorted(slices.Values(delays))[int(q*float64(len(delays)))]
	if d == never {
		return "never"
	}
	return fmt.Sprintf("%.0f min", d.Minutes())
}
