package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
)

// load is the traffic of a contest.
type load struct {
	Requests int `default:"1000000" help:"Requests in a run."`
	Batch    int `default:"10000" help:"Requests in a body."`
	Agents   int `default:"1000" help:"Agents in the fleet."`
	Senders  int `default:"4" help:"Bodies in flight."`
}

func (l load) contest(r *rig, withOTLP bool) (*contest, error) {
	t, err := newTraffic(l.Requests, l.Agents, l.Batch, withOTLP)
	return &contest{rig: r, traffic: t, requests: l.Requests, senders: l.Senders}, err
}

type ingestCommand struct {
	Load load `embed:""`
	Runs int  `default:"3" help:"Runs of each contender, taken in turn."`
}

const (
	native       = "agentvitals, native records"
	otlp         = "agentvitals, OTLP"
	direct       = "agentvitals, native, --acknowledge clickhouse"
	collector    = "Collector, OTLP"
	victoriaLogs = "VictoriaLogs, native records"
	ceiling      = "ceiling: ready columns"
)

func (cmd *ingestCommand) Run(ctx context.Context, b *bench) error {
	return b.withRig(ctx, "", func(r *rig) error {
		c, err := cmd.Load.contest(r, true)
		if err != nil {
			return err
		}
		contenders := map[string]contender{
			native: c.native(), otlp: c.product("/v1/traces", "application/x-protobuf", c.otlp),
			direct:    c.native("--acknowledge", "clickhouse"),
			collector: c.collector, victoriaLogs: c.victoriaLogs, ceiling: c.ceiling,
		}
		names := slices.DeleteFunc([]string{native, otlp, direct, collector, victoriaLogs, ceiling},
			func(name string) bool { return name == victoriaLogs && b.programs[victoriaLogsProgram] == "" })
		all := map[string]runs{}
		for round := range cmd.Runs {
			for _, name := range names {
				if err := r.withScratchDatabase(ctx, func(db *store.DB) (err error) {
					runtime.GC() // now, and not during the run
					result, err := contenders[name](ctx, db)
					if err == nil && c.blocks == nil {
						c.blocks, err = readBlocks(ctx, db, cmd.Load.Batch)
					}
					if err == nil && round == 0 && name != victoriaLogs {
						result.diskBytes, err = mergedSize(ctx, db)
					}
					all[name] = append(all[name], result)
					return err
				}); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
		cmd.print(b, names, all)
		return nil
	})
}

func (cmd *ingestCommand) print(b *bench, names []string, all map[string]runs) {
	var rows [][]string
	for _, name := range names {
		rows = append(rows, all[name].row(name, cmd.Load.Requests))
	}
	fmt.Printf("%d requests of %d agents, %d in a body, %d bodies in flight; medians of %d runs\n\n",
		cmd.Load.Requests, cmd.Load.Agents, cmd.Load.Batch, cmd.Load.Senders, cmd.Runs)
	table(runColumns(), rows)
	ours := all[native].median(acknowledged)
	b.headline("acknowledged on disk, against the Collector", times(all[collector].median(acknowledged), ours))
	if all[victoriaLogs] != nil {
		b.headline("the same, against VictoriaLogs", times(all[victoriaLogs].median(acknowledged), ours))
	}
	b.headline("until counted, against the Collector's ingest alone",
		times(all[collector].median(acknowledged), all[native].median(visible)))
}

type tenfoldCommand struct {
	Load load `embed:""`
}

func (cmd *tenfoldCommand) Run(ctx context.Context, b *bench) error {
	return b.withRig(ctx, "", func(r *rig) error {
		var rows [][]string
		var took []float64
		for _, size := range []struct{ factor, runs int }{{1, 3}, {10, 1}} {
			l, all := cmd.Load, runs{}
			l.Requests *= size.factor
			c, err := l.contest(r, false)
			for i := 0; err == nil && i < size.runs; i++ {
				err = r.withScratchDatabase(ctx, func(db *store.DB) error {
					runtime.GC()
					result, err := c.native()(ctx, db)
					all = append(all, result)
					return err
				})
			}
			if err != nil {
				return err
			}
			rows = append(rows, all.row(fmt.Sprint(l.Requests, " native records"), l.Requests))
			took = append(took, all.median(visible))
		}
		table(runColumns(), rows)
		fmt.Printf("The engine's peak memory: %s\n\n", megabytes(peakMemory(r.engine.PID())))
		b.headline("ten times the input, until counted", times(took[1], took[0])+" as long")
		return nil
	})
}

// runs are one contender's.
type runs []run

func acknowledged(r run) time.Duration { return r.acknowledged }
func visible(r run) time.Duration      { return r.visible }

// at returns a quantile of some figure, in seconds.
func (all runs) at(q float64, figure func(run) time.Duration) float64 {
	var values []time.Duration
	for _, r := range all {
		values = append(values, figure(r))
	}
	return quantile(values, q).Seconds()
}

func (all runs) median(figure func(run) time.Duration) float64 { return all.at(0.5, figure) }

func runColumns() []string {
	return []string{
		"", "acknowledged/s", "range", "counted/s", "bytes each", "peak memory", "CPU us: program + engine",
	}
}

func (all runs) row(name string, requests int) []string {
	n := float64(requests)
	rate := func(seconds float64) string { return fmt.Sprintf("%.0f", n/seconds) }
	unless := func(missing bool, text string) string { return map[bool]string{true: "-", false: text}[missing] }
	var memory int64
	for _, r := range all {
		memory = max(memory, r.memory)
	}
	return []string{
		name, rate(all.median(acknowledged)), rate(all.at(1, acknowledged)) + " to " + rate(all.at(0, acknowledged)),
		unless(all[0].visible == 0, rate(all.median(visible))),
		unless(all[0].diskBytes == 0, fmt.Sprintf("%.1f", float64(all[0].diskBytes)/n)),
		unless(memory == 0, megabytes(memory)),
		fmt.Sprintf("%.1f + %.1f", all.median(func(r run) time.Duration { return r.programCPU })*1e6/n,
			all.median(func(r run) time.Duration { return r.engineCPU })*1e6/n),
	}
}

// mergedSize returns the bytes of all tables once each is fully merged.
func mergedSize(ctx context.Context, db *store.DB) (size int64, err error) {
	const parts = " FROM system.parts WHERE database = currentDatabase() AND active"
	var tables []string
	if err := db.QueryRow(ctx, "SELECT groupUniqArray(table)"+parts).Scan(&tables); err != nil {
		return 0, err
	}
	for _, table := range tables {
		if err := db.Exec(ctx, "OPTIMIZE TABLE "+table+" FINAL"); err != nil {
			return 0, err
		}
	}
	err = db.QueryRow(ctx, "SELECT toInt64(sum(bytes_on_disk))"+parts).Scan(&size)
	return size, err
}
