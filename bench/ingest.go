package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

type ingestCommand struct {
	Requests   int  `default:"1000000" help:"Requests in a run."`
	Batch      int  `default:"10000" help:"Requests in a body."`
	Agents     int  `default:"1000" help:"Agents in the fleet."`
	Senders    int  `default:"4" help:"Bodies in flight."`
	Runs       int  `default:"5" help:"Runs of each contender, taken in turn."`
	NativeOnly bool `help:"Run only agentvitals, on native records."`

	traffic traffic
	blocks  []block
}

// A run is one contender's figures for the whole of the traffic.
type run struct {
	acknowledged, visible time.Duration // visible is zero for those that count nothing
	programCPU, engineCPU time.Duration // until all is acknowledged
	diskBytes, memory     int64
}

const (
	native    = "agentvitals, native records"
	otlp      = "agentvitals, OTLP"
	collector = "Collector, OTLP"
	ceiling   = "ceiling: ready columns"
)

func (cmd *ingestCommand) Run(ctx context.Context) (err error) {
	contenders, packages := []string{native, otlp, collector, ceiling}, []string{productPackage, collectorPackage}
	if cmd.NativeOnly {
		contenders, packages = contenders[:1], packages[:1]
	}
	return withRig(ctx, packages, func(r *rig) error {
		if cmd.traffic, err = newTraffic(cmd.Requests, cmd.Agents, cmd.Batch, !cmd.NativeOnly); err != nil {
			return err
		}
		runs := map[string][]run{}
		for range cmd.Runs {
			for _, name := range contenders {
				if err := r.withDatabase(ctx, func(db *store.DB) error {
					runtime.GC() // now, and not during the run
					result, err := cmd.measure(ctx, r, db, name)
					runs[name] = append(runs[name], result)
					return err
				}); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
		}
		cmd.print(contenders, runs)
		fmt.Println("The engine's peak memory:", megabytes(peakMemory(r.engine.PID())))
		return nil
	})
}

func (cmd *ingestCommand) measure(ctx context.Context, r *rig, db *store.DB, name string) (result run, err error) {
	table := "requests"
	switch name {
	case ceiling:
		result, err = cmd.send(ctx, r, os.Getpid(), func(ctx context.Context, i int) error {
			return cmd.blocks[i].insert(ctx, db)
		})
	case collector:
		table = "otel_traces"
		result, err = cmd.measureCollector(ctx, r)
	default:
		result, err = cmd.measureProduct(ctx, r, db, name)
	}
	if err == nil && cmd.blocks == nil && !cmd.NativeOnly {
		cmd.blocks, err = readBlocks(ctx, db, cmd.Batch)
	}
	if err != nil {
		return result, err
	}
	if result.diskBytes, err = mergedSize(ctx, db); err != nil {
		return result, err
	}
	var stored uint64
	if err = db.QueryRow(ctx, "SELECT count() FROM "+table).Scan(&stored); err == nil &&
		stored != uint64(cmd.Requests) {
		err = fmt.Errorf("%d of %d requests are stored", stored, cmd.Requests)
	}
	return result, err
}

func (cmd *ingestCommand) measureCollector(ctx context.Context, r *rig) (result run, err error) {
	s, err := r.collect(ctx)
	if err != nil {
		return result, err
	}
	defer s.stop()
	result, err = cmd.post(ctx, r, s, otlp)
	result.memory = peakMemory(s.cmd.Process.Pid)
	return result, err
}

// measureProduct runs `serve` with its defaults, so it refreshes and evaluates meanwhile.
func (cmd *ingestCommand) measureProduct(
	ctx context.Context, r *rig, db *store.DB, encoding string,
) (result run, err error) {
	s, err := r.serve(ctx)
	if err != nil {
		return result, err
	}
	defer s.stop()
	started := time.Now()
	if result, err = cmd.post(ctx, r, s, encoding); err != nil {
		return result, err
	}
	if err := awaitCounts(ctx, db, cmd.Requests); err != nil {
		return result, err
	}
	result.visible, result.memory = time.Since(started), peakMemory(s.cmd.Process.Pid)
	return result, nil
}

// awaitCounts returns once no mark is left, and checks the total that the counts then give.
func awaitCounts(ctx context.Context, db *store.DB, want int) error {
	var pending, counted uint64
	if err := await(ctx, "every count is visible", 100*time.Millisecond, func() (bool, error) {
		err := db.QueryRow(ctx, "SELECT count() FROM (SELECT max(version) AS latest FROM marks GROUP BY id) WHERE "+
			"latest % 2 = 1").Scan(&pending)
		return pending == 0, err
	}); err != nil {
		return err
	}
	services, err := metrics.NewReader(db).
		ServiceTotals(ctx, "", metrics.Window(time.Now().Add(time.Hour), 72*time.Hour))
	for _, counts := range services {
		counted += counts[metrics.Requests]
	}
	if err == nil && counted != uint64(want) {
		err = fmt.Errorf("%d of %d requests are counted", counted, want)
	}
	return err
}

func (cmd *ingestCommand) post(ctx context.Context, r *rig, s *server, encoding string) (run, error) {
	path, contentType, bodies := "/v1/requests", "application/x-ndjson", cmd.traffic.native
	if encoding == otlp {
		path, contentType, bodies = "/v1/traces", "application/x-protobuf", cmd.traffic.otlp
	}
	return cmd.send(ctx, r, s.cmd.Process.Pid, func(ctx context.Context, i int) error {
		_, err := s.must(ctx, http.MethodPost, path, contentType, bodies[i])
		return err
	})
}

// send times the sending of every batch, in order and a few at once.
func (cmd *ingestCommand) send(
	ctx context.Context, r *rig, program int, batch func(context.Context, int) error,
) (run, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cmd.Senders)
	started, programBefore, engineBefore := time.Now(), cpuTime(program), cpuTime(r.engine.PID())
	for i := range cmd.traffic.native {
		group.Go(func() error { return batch(ctx, i) })
	}
	err := group.Wait()
	return run{
		acknowledged: time.Since(started), programCPU: cpuTime(program) - programBefore,
		engineCPU: cpuTime(r.engine.PID()) - engineBefore,
	}, err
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

func (cmd *ingestCommand) print(contenders []string, runs map[string][]run) {
	n := float64(cmd.Requests)
	at := func(q float64, name string, figure func(run) float64) float64 {
		var values []float64
		for _, r := range runs[name] {
			values = append(values, figure(r))
		}
		return quantile(values, q)
	}
	acknowledged := func(r run) float64 { return n / r.acknowledged.Seconds() }
	visible := func(r run) float64 { return n / r.visible.Seconds() }
	disk := func(r run) float64 { return float64(r.diskBytes) / n }
	programCPU := func(r run) float64 { return float64(r.programCPU.Microseconds()) / n }
	engineCPU := func(r run) float64 { return float64(r.engineCPU.Microseconds()) / n }
	memory := func(r run) float64 { return float64(r.memory) }

	var rows [][]string
	for _, name := range contenders {
		row := []string{name, fmt.Sprintf("%.0f", at(0.5, name, acknowledged)),
			fmt.Sprintf("%.0f to %.0f", at(0, name, acknowledged), at(1, name, acknowledged)),
			"-", fmt.Sprintf("%.1f", at(0.5, name, disk)), "-",
			fmt.Sprintf("%.1f + %.1f", at(0.5, name, programCPU), at(0.5, name, engineCPU))}
		if runs[name][0].visible > 0 {
			row[3] = fmt.Sprintf("%.0f", at(0.5, name, visible))
		}
		if runs[name][0].memory > 0 {
			row[5] = megabytes(int64(at(1, name, memory)))
		}
		rows = append(rows, row)
	}
	fmt.Printf("%d requests of %d agents, %d in a body, %d bodies in flight; medians of %d runs\n\n", cmd.Requests,
		cmd.Agents, cmd.Batch, cmd.Senders, cmd.Runs)
	table([]string{
		"", "acknowledged/s", "range", "counted/s", "bytes a request", "peak memory",
		"CPU microseconds: program + engine",
	}, rows)
	if cmd.NativeOnly {
		return
	}
	ratio := func(what string, a, b float64) []string { return []string{what, fmt.Sprintf("%.2f", a/b)} }
	theirs := at(0.5, collector, acknowledged)
	table([]string{"", "ratio"}, [][]string{
		ratio("native acknowledged / Collector", at(0.5, native, acknowledged), theirs),
		ratio("native acknowledged / ceiling", at(0.5, native, acknowledged), at(0.5, ceiling, acknowledged)),
		ratio("OTLP acknowledged / Collector", at(0.5, otlp, acknowledged), theirs),
		ratio("native counted / Collector", at(0.5, native, visible), theirs),
		ratio("OTLP counted / Collector", at(0.5, otlp, visible), theirs),
		ratio("native disk / Collector", at(0.5, native, disk), at(0.5, collector, disk)),
		ratio("OTLP disk / Collector", at(0.5, otlp, disk), at(0.5, collector, disk)),
	})
}
