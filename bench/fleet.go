package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

type fleetCommand struct {
	Agents int           `default:"10000" help:"Agents in the fleet."`
	For    time.Duration `default:"1m" help:"How long to measure the CPU."`
	Loops  int           `default:"11" help:"How many loops to time afterwards."`
	Rounds int           `default:"3" help:"How often to time each read."`
	Keep   string        `type:"path" placeholder:"DIR" help:"Keep the stored day here, and use it again next time."`
}

func (cmd *fleetCommand) Run(ctx context.Context, b *bench) error {
	return b.withRig(ctx, cmd.Keep, func(r *rig) error {
		return r.withDatabase(ctx, func(db *store.DB) error { return cmd.measure(ctx, r, db) })
	})
}

func (cmd *fleetCommand) measure(ctx context.Context, r *rig, db *store.DB) error {
	fleet, storedUntil, err := storeDay(ctx, r, db, cmd.Agents)
	if err != nil {
		return err
	}
	receiver := newReceiver()
	defer receiver.Close()
	s, err := r.serve(ctx, "--webhook", receiver.URL)
	if err != nil {
		return err
	}
	defer s.stop()
	s.engine = r.engine.PID()
	live := sendLive(ctx, s, fleet, storedUntil, time.Second)
	defer live.stop() //nolint:errcheck // unless it has been called, another error is on its way
	<-live.caughtUp
	// The first loop is not timed: it waits behind the catching up, and the first alerts of the whole fleet.
	if _, err := receiver.timeLoop(ctx, s); err != nil {
		return err
	}
	if err := await(ctx, "the start has passed", time.Millisecond, func() (bool, error) {
		service, engine := s.cpuShares(5 * time.Second)
		return service+engine < 0.5, nil
	}); err != nil {
		return err
	}
	service, engine := s.cpuShares(cmd.For)

	figures := timings{}
	for range cmd.Loops {
		backlog, backlogErr := metrics.NewReader(db).Backlog(ctx)
		evaluation, gaugeErr := s.gauge(ctx, "last_evaluation_duration_seconds")
		took, err := receiver.timeLoop(ctx, s)
		if err := errors.Join(backlogErr, gaugeErr, err); err != nil {
			return err
		}
		figures.add("age of the oldest uncounted insert", backlog.Lag)
		figures.add("an evaluation", time.Duration(evaluation*float64(time.Second)))
		figures.add(loopToWebhook, took)
		time.Sleep(4300 * time.Millisecond) // out of step with all that is periodic
	}
	reads, err := timeReads(ctx, r, s, db, cmd.Rounds)
	if _, liveErr := live.stop(); err != nil || liveErr != nil {
		return errors.Join(err, liveErr)
	}

	var stored, bytes uint64
	if err := db.QueryRow(ctx, "SELECT sumIf(rows, table = 'requests'), sum(bytes_on_disk) FROM system.parts WHERE "+
		"database = currentDatabase() AND active").Scan(&stored, &bytes); err != nil {
		return err
	}
	fmt.Printf("%d agents at %d requests a second, with %d requests stored in %s\n",
		cmd.Agents, rate, stored, megabytes(int64(bytes)))
	fmt.Printf("The service took %s of a core and at most %s, and the engine %s and %s\n\n",
		percent(service), megabytes(peakMemory(s.cmd.Process.Pid)), percent(engine), megabytes(peakMemory(s.engine)))
	figures.print()
	reads.print()
	slowest := reads.slowestFirst()[0]
	r.headline(fmt.Sprintf("%s, with %d agents and a day stored", loopToWebhook, cmd.Agents),
		seconds(quantile(figures[loopToWebhook], 0.5)))
	r.headline("the slowest read at that size, "+slowest, seconds(quantile(reads[slowest], 0.5)))
	return nil
}

const loopToWebhook = "from a loop's post to its webhook"

// timings are samples by name.
type timings map[string][]time.Duration

func (t timings) add(name string, took time.Duration) { t[name] = append(t[name], took) }

func (t timings) slowestFirst() []string {
	return slices.SortedFunc(maps.Keys(t), func(a, b string) int {
		return cmp.Compare(quantile(t[b], 0.5), quantile(t[a], 0.5))
	})
}

// print leaves out all but the slowest panels.
func (t timings) print() {
	var rows [][]string
	panels := 0
	for _, name := range t.slowestFirst() {
		if strings.HasPrefix(name, panel) {
			if panels++; panels > 10 {
				continue
			}
		}
		rows = append(rows, []string{name, seconds(quantile(t[name], 0.5)), seconds(quantile(t[name], 1))})
	}
	table([]string{"", "median", "worst"}, rows)
}
