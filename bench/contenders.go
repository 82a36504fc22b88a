package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
)

// A contest is some traffic, which contenders take in turn.
type contest struct {
	*rig
	traffic
	requests, senders int
	blocks            []block // for the ceiling
}

// A run is one contender's figures for the whole of the traffic.
type run struct {
	acknowledged, visible time.Duration // visible is zero for those that count nothing
	programCPU, engineCPU time.Duration // until the later of the two
	diskBytes, memory     int64
}

// A contender takes the traffic, and checks that it has stored it all.
type contender func(context.Context, *store.DB) (run, error)

// product runs `serve`, so it refreshes and evaluates meanwhile.
func (c *contest) product(path, contentType string, bodies [][]byte, args ...string) contender {
	return func(ctx context.Context, db *store.DB) (run, error) {
		s, err := c.serve(ctx, args...)
		if err != nil {
			return run{}, err
		}
		defer s.stop()
		return c.post(ctx, s, path, contentType, bodies, func() error { return awaitCounts(ctx, db, c.requests) })
	}
}

func (c *contest) native(args ...string) contender {
	return c.product("/v1/requests", "application/x-ndjson", c.traffic.native, args...)
}

// The Collector answers once ClickHouse has, but its table is not synced to disk.
const collectorConfig = `yaml:
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters:
  clickhouse:
    {endpoint: "tcp://%s", username: %s, password: %s, database: %s, timeout: 60s,
     async_insert: false, sending_queue: {enabled: false}, retry_on_failure: {enabled: false}}
service:
  telemetry: {logs: {level: error}, metrics: {level: none}}
  pipelines: {traces: {receivers: [otlp], exporters: [clickhouse]}}`

func (c *contest) collector(ctx context.Context, db *store.DB) (run, error) {
	s, err := c.start(ctx, collectorProgram, func(address, _ string) []string {
		config := fmt.Sprintf(collectorConfig, address, c.engine.Address(), engine.User, c.engine.Password(), database)
		return []string{"--config", config}
	})
	if err != nil {
		return run{}, err
	}
	defer s.stop()
	result, err := c.post(ctx, s, "/v1/traces", "application/x-protobuf", c.otlp, nil)
	return result, errors.Join(err, c.holdsAll(ctx, db, "otel_traces"))
}

// victoriaLogs answers from memory. It gets one stream for the service, with which it is fastest.
func (c *contest) victoriaLogs(ctx context.Context, _ *store.DB) (run, error) {
	s, err := c.start(ctx, victoriaLogsProgram, func(address, dir string) []string {
		return []string{"-httpListenAddr", address, "-storageDataPath", dir, "-loggerLevel", "ERROR"}
	})
	if err != nil {
		return run{}, err
	}
	defer s.stop()
	const insert = "/insert/jsonline?_time_field=time&_msg_field=path&_stream_fields=service"
	result, err := c.post(ctx, s, insert, "application/stream+json", c.traffic.native, nil)
	if err != nil {
		return result, err
	}
	_, flushErr := s.must(ctx, http.MethodPost, "/internal/force_flush", "", nil)
	answer, err := s.must(ctx, http.MethodGet, "/select/logsql/query?query="+url.QueryEscape("* | count() n"), "", nil)
	var stored struct {
		N int `json:"n,string"`
	}
	decodeErr := json.Unmarshal(answer, &stored)
	return result, errors.Join(flushErr, err, decodeErr, isAll(stored.N, c.requests, "stored"))
}

func (c *contest) ceiling(ctx context.Context, db *store.DB) (run, error) {
	result, err := c.send(ctx, os.Getpid(), nil, func(ctx context.Context, i int) error {
		return c.blocks[i].insert(ctx, db)
	})
	return result, errors.Join(err, c.holdsAll(ctx, db, "requests"))
}

func (c *contest) holdsAll(ctx context.Context, db *store.DB, table string) error {
	var stored uint64
	err := db.QueryRow(ctx, "SELECT count() FROM "+table).Scan(&stored)
	return errors.Join(err, isAll(int(stored), c.requests, "stored"))
}

func (c *contest) post(
	ctx context.Context, s *server, path, contentType string, bodies [][]byte, counted func() error,
) (run, error) {
	result, err := c.send(ctx, s.cmd.Process.Pid, counted, func(ctx context.Context, i int) error {
		_, err := s.must(ctx, http.MethodPost, path, contentType, bodies[i])
		return err
	})
	result.memory = peakMemory(s.cmd.Process.Pid)
	return result, err
}

// send times the sending of every batch, in order and a few at once, and then the wait until counted, if that is given.
func (c *contest) send(
	ctx context.Context, program int, counted func() error, batch func(context.Context, int) error,
) (result run, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.senders)
	started, programBefore, engineBefore := time.Now(), cpuTime(program), cpuTime(c.engine.PID())
	for i := range c.traffic.native {
		group.Go(func() error { return batch(ctx, i) })
	}
	err = group.Wait()
	if result.acknowledged = time.Since(started); err == nil && counted != nil {
		err = counted()
		result.visible = time.Since(started)
	}
	result.programCPU, result.engineCPU = cpuTime(program)-programBefore, cpuTime(c.engine.PID())-engineBefore
	return result, err
}
