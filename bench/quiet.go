package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/simulate"
)

type quietCommand struct {
	Rate   float64       `default:"50" help:"Requests a second, which come in 5 posts."`
	Agents int           `default:"50" help:"Agents in the fleet."`
	For    time.Duration `default:"90s" help:"How long to measure the CPU."`
	Loops  int           `default:"7" help:"How many loops to time afterwards."`
}

func (cmd *quietCommand) Run(ctx context.Context, b *bench) error {
	receiver := newReceiver()
	defer receiver.Close()
	s, err := b.serveEmbedded(ctx, "--webhook", receiver.URL)
	if err != nil {
		return err
	}
	defer s.stop()

	from := time.Now().Add(-time.Hour)
	live := sendLive(ctx, s, simulate.Load(1, cmd.Agents, cmd.Rate, from), from, 200*time.Millisecond)
	defer live.stop()            //nolint:errcheck // unless it has been called, another error is on its way
	time.Sleep(20 * time.Second) // for the start to pass
	service, engine := s.cpuShares(cmd.For)

	var waits []time.Duration
	for range max(1, cmd.Loops) {
		took, err := receiver.timeLoop(ctx, s)
		if err != nil {
			return err
		}
		waits = append(waits, took)
		time.Sleep(2300 * time.Millisecond) // out of step with all that is periodic
	}
	sent, err := live.stop()
	if err != nil {
		return err
	}
	sent += len(waits) * loopDeletes
	var page agentsPage
	if err := await(ctx, "all is counted", time.Second, func() (_ bool, err error) {
		page, err = s.agents(ctx)
		return page.requests() >= sent, err
	}); err != nil || page.requests() != sent {
		return errors.Join(err, isAll(page.requests(), sent, "counted"))
	}

	fmt.Printf("%d agents at %.0f requests a second, with an hour stored\n\n", cmd.Agents, cmd.Rate)
	table([]string{"service, of a core", "engine, of a core", "loop to webhook, median", "worst"}, [][]string{{
		percent(service), percent(engine), seconds(quantile(waits, 0.5)), seconds(quantile(waits, 1)),
	}})
	b.headline(fmt.Sprintf("service and engine at %.0f requests a second", cmd.Rate), percent(service+engine))
	b.headline("from a loop's post to its webhook, at that rate", seconds(quantile(waits, 0.5)))
	return nil
}
