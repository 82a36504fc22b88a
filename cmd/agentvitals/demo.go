package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/simulate"
)

type demoCommand struct {
	Service serviceFlags `embed:""`
}

func (*demoCommand) Help() string {
	return `Loads nine days of a simulated fleet, some of it faulty, and keeps its traffic coming. Nothing is kept after Ctrl-C.

Examples:

  agentvitals demo
  agentvitals demo --webhook https://hooks.example.com/agents`
}

func (cmd *demoCommand) Run(ctx context.Context, c *console) error {
	file, err := cmd.Service.configuration()
	if err != nil {
		return err
	}
	if len(file.Tokens) > 0 && cmd.Service.IngestToken == "" {
		cmd.Service.IngestToken = rand.Text() // for the fleet's own traffic
	}
	dir, err := os.MkdirTemp("", "agentvitals-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	var traffic sync.WaitGroup
	defer traffic.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	serve := serveCommand{Service: cmd.Service, SpoolSize: 64,
		Database: databaseFlags{Engine: engineFlags{DataDir: dir, ClickhouseMemory: engine.DefaultMemoryLimit >> 20}}}
	fmt.Fprintln(c.stdout, "Loading nine days of simulated traffic...")
	return serve.serve(ctx, c, func(o *server.Options) error { return cmd.prepare(ctx, c, o, &traffic) })
}

// prepare loads the history before the service starts, so that no evaluation sees half of it, and starts the live
// traffic.
func (cmd *demoCommand) prepare(ctx context.Context, c *console, o *server.Options, traffic *sync.WaitGroup) error {
	o.Simulated = true
	start := c.now()
	fleet := simulate.Demo(start)
	if err := loadHistory(ctx, o, fleet, start); err != nil {
		return fmt.Errorf("loading the simulated history: %w", err)
	}
	service, err := client.New("http://"+o.Listener.Addr().String(), cmd.Service.IngestToken)
	if err != nil {
		return err
	}
	addHeldLoop(&fleet, &o.Config.Brake, start)
	traffic.Go(func() { postLive(ctx, c, service, cmd.Service.IngestToken, fleet, start) })
	fmt.Fprintf(c.stdout, `
The demo is ready. All its traffic is simulated.

  The fleet        %[1]s/
  Its alerts       %[1]s/alerts
  A runaway agent  %[1]s/agent?service=projects-api&agent_id=cleanup-bot
  The brake        %[1]s/holds

Ctrl-C stops it and removes its data.

`, o.PublicURL)
	return nil
}

// loadHistory stores and counts the fleet's requests before end, and the alerts that they would have raised.
func loadHistory(ctx context.Context, o *server.Options, fleet simulate.Fleet, end time.Time) error {
	loader, err := server.NewLoader(ctx, *o)
	if err != nil {
		return err
	}
	defer loader.Close()
	for body := range fleet.Bodies(end.Add(-simulate.DemoHistory), end, 30_000) {
		if _, err := loader.Load(bytes.NewReader(body), format.Defaults{}); err != nil {
			return err
		}
	}
	if err := loader.Refresh(ctx); err != nil {
		return err
	}
	monitor := loader.Monitor()
	history, err := monitor.Backtest(ctx, alerts.BacktestQuery{Range: metrics.Range{To: end}})
	if err != nil {
		return err
	}
	return monitor.Import(ctx, history)
}

// postLive posts each of the fleet's requests from start on, within a second of its time, until ctx ends.
// Each write needs a verdict first.
func postLive(
	ctx context.Context, c *console, service *client.Client, token string, fleet simulate.Fleet, start time.Time,
) {
	var due []byte
	for r := range fleet.Requests(start, start.AddDate(100, 0, 0)) {
		for r.Time.After(c.now()) {
			if err := postLog(ctx, service, due); err == nil {
				due = nil
			} else if ctx.Err() == nil {
				c.log().Warn("posting simulated traffic failed; it will be tried again", "error", err)
			}
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return
			}
		}
		passGateway(ctx, service, token, r)
		due = append(r.AppendJSON(due), '\n')
	}
}

func postLog(ctx context.Context, service *client.Client, log []byte) error {
	if len(log) == 0 {
		return nil
	}
	reply, err := service.Do(ctx, client.Request{Method: http.MethodPost, Path: "/v1/requests", Body: log})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return client.Failure(reply)
}
