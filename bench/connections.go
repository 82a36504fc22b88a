package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/internal/store"
)

type connectionsCommand struct {
	Connections int `default:"256" help:"Connections, each posting again as soon as it is answered."`
	Posts       int `default:"100000" help:"Posts in all, of one record each."`
}

func (cmd *connectionsCommand) Run(ctx context.Context, b *bench) error {
	return b.withRig(ctx, "", func(r *rig) error {
		return r.withScratchDatabase(ctx, func(db *store.DB) error { return cmd.measure(ctx, r, db) })
	})
}

func (cmd *connectionsCommand) measure(ctx context.Context, r *rig, db *store.DB) error {
	t, err := newTraffic(cmd.Posts, 1000, cmd.Posts, false)
	if err != nil {
		return err
	}
	s, err := r.serve(ctx)
	if err != nil {
		return err
	}
	defer s.stop()

	records := slices.Collect(bytes.Lines(t.native[0]))
	latencies := make([]time.Duration, len(records))
	var refusals atomic.Int64
	var group errgroup.Group
	group.SetLimit(cmd.Connections)
	started := time.Now()
	for i, record := range records {
		group.Go(func() error {
			sent := time.Now()
			status, _, err := s.call(ctx, http.MethodPost, "/v1/requests", "application/json", record)
			if latencies[i] = time.Since(sent); status != http.StatusOK {
				refusals.Add(1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	took := time.Since(started)
	ms := func(q float64) string { return fmt.Sprint(quantile(latencies, q).Milliseconds(), " ms") }
	table([]string{"connections", "posts/s", "refusals", "p50", "p99", "max", "peak memory"}, [][]string{{
		fmt.Sprint(cmd.Connections), fmt.Sprintf("%.0f", float64(cmd.Posts)/took.Seconds()),
		fmt.Sprint(refusals.Load()),
		ms(0.5), ms(0.99), ms(1), megabytes(peakMemory(s.cmd.Process.Pid)),
	}})
	return awaitCounts(ctx, db, cmd.Posts-int(refusals.Load()))
}
