package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentvitals/agentvitals/simulate"
)

type idleCommand struct {
	Agents int           `default:"10000" help:"Agents in the smaller fleet. The larger has ten times as many."`
	For    time.Duration `default:"90s" help:"How long to measure the CPU."`
}

func (cmd *idleCommand) Run(ctx context.Context, b *bench) error {
	var rows [][]string
	var shares []float64
	for _, agents := range []int{cmd.Agents, 10 * cmd.Agents} {
		row, share, err := cmd.measure(ctx, b, agents)
		if err != nil {
			return err
		}
		rows, shares = append(rows, row), append(shares, share)
	}
	table([]string{"silent agents", "at rest after", "service, of a core", "engine, of a core", "service's peak"}, rows)
	b.headline(fmt.Sprintf("idle CPU with %d agents against %d", 10*cmd.Agents, cmd.Agents),
		times(shares[1], shares[0]))
	return nil
}

// measure posts a few requests of each agent, spread over the last day, so that some leave a window in every minute.
func (cmd *idleCommand) measure(ctx context.Context, b *bench, agents int) (row []string, share float64, _ error) {
	s, err := b.serveEmbedded(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer s.stop()
	const each, spread = 3, 24*time.Hour - 10*time.Minute
	began := time.Now()
	var body []byte
	for i := range each * agents {
		r := simulate.Request{}
		r.Service, r.AgentID, r.Method, r.Path, r.Status = "api", fmt.Sprint("agent-", i%agents), "POST", "/jobs", 201
		r.Time = began.Add(-spread + time.Duration(i)*(spread/time.Duration(each*agents)))
		if body = append(r.AppendJSON(body), '\n'); len(body) > 4<<20 || i == each*agents-1 {
			if err := s.post(ctx, body); err != nil {
				return nil, 0, err
			}
			body = body[:0]
		}
	}
	if err := await(ctx, "it is at rest", time.Millisecond, func() (bool, error) {
		service, engine := s.cpuShares(20 * time.Second)
		return service+engine < 0.1, nil
	}); err != nil {
		return nil, 0, err
	}
	rested := time.Since(began)
	service, engine := s.cpuShares(cmd.For)
	peak := peakMemory(s.cmd.Process.Pid)
	page, err := s.agents(ctx)
	return []string{fmt.Sprint(agents), seconds(rested), percent(service), percent(engine), megabytes(peak)},
		service + engine, errors.Join(err, isAll(page.Total, agents, "listed"))
}
