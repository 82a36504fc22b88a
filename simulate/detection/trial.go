package main

import (
	"fmt"
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

const week = 7 * simulate.Day

// A trial is one agent's time under the default rules.
type trial struct {
	agent  simulate.Agent
	over   metrics.Range
	alerts []alerts.Alert
}

// newTrial returns the ith of a group of healthy agents, each of which starts at another minute of the clock.
func newTrial(group string, i int, writesPerHour float64) trial {
	since := time.Date(2026, 1, 5, 0, 37*i, 0, 0, time.UTC)
	return trial{agent: simulate.Agent{
		Service: simulate.Projects(), ID: fmt.Sprint(group, "-", i), Since: since, Habits: simulate.Careful(writesPerHour),
	}}
}

// spread returns the ith of n rates that lie evenly, on a logarithmic scale, between 2 and 1,000 writes an hour.
func spread(i, n int) float64 { return 2 * math.Pow(500, (float64(i)+0.5)/float64(n)) }

// runAll makes and runs n trials on every core.
func runAll(seed uint64, n int, makeTrial func(i int) trial) ([]trial, error) {
	trials := make([]trial, n)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range trials {
		trials[i] = makeTrial(i)
		group.Go(func() error { return trials[i].run(seed) })
	}
	return trials, group.Wait()
}

// run takes the agent's minutes through the product's backtest. Others keep
// its service old and busy, and show that the log holds tokens and keys.
func (t *trial) run(seed uint64) error {
	others := metrics.Point{
		AgentKey: metrics.AgentKey{Service: t.agent.Service.Name, AgentID: "others"},
		Start:    t.over.From,
		Counts:   metrics.Counts{metrics.Requests: 1, metrics.WithTokenIssued: 1, metrics.WithConfirmationToken: 1, metrics.WithIdempotencyKey: 1},
	}
	backtest := alerts.NewBacktest(alerts.DefaultConfig(),
		metrics.Lifetime{AgentKey: others.AgentKey, FirstRequest: t.agent.Since.Add(-week)},
		metrics.Lifetime{AgentKey: keyOf(t.agent), FirstRequest: t.agent.Since, FirstWrite: &t.agent.Since})
	othersUpTo := func(end time.Time) (err error) {
		for ; err == nil && others.Start.Before(end); others.Start = others.Start.Add(time.Minute) {
			err = backtest.Add(&others)
		}
		return err
	}
	for p := range minutes(seed, t.agent, t.over) {
		if err := othersUpTo(p.Start); err != nil {
			return err
		}
		if err := backtest.Add(p); err != nil {
			return err
		}
	}
	if err := othersUpTo(t.over.To); err != nil {
		return err
	}
	t.alerts = backtest.Finish(t.over.To.Add(-time.Second))
	return nil
}

// never is the delay of something that did not happen.
const never = time.Duration(math.MaxInt64)

// delays returns how long into a range a rule first had an open alert, and how long it took for one
// to turn critical. An empty rule means any. An alert that paged before the range does not page again.
func (t *trial) delays(rule alerts.Rule, in metrics.Range) (flagged, paged time.Duration) {
	flagged, paged = never, never
	for _, a := range t.alerts {
		over := a.ClearSince != nil && !a.ClearSince.After(in.From)
		if (rule != "" && a.Rule != rule) || over || !a.FiredAt.Before(in.To) {
			continue
		}
		flagged = min(flagged, max(0, a.FiredAt.Sub(in.From)))
		if at := a.CriticalAt; at != nil && !at.Before(in.From) && at.Before(in.To) {
			paged = min(paged, at.Sub(in.From))
		}
	}
	return flagged, paged
}
