package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

// database is the one that every contender writes to, in turn.
const database = "bench"

// A rig is an engine with the default settings, and the programs to run against it.
type rig struct {
	dir    string
	engine *engine.Engine
}

// withRig builds the given packages and starts the engine, and clears up after do.
func withRig(ctx context.Context, packages []string, do func(*rig) error) error {
	dir, err := os.MkdirTemp("", "agentvitals-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := build(ctx, dir, packages...); err != nil {
		return err
	}
	e, err := engine.Start(ctx, engine.Options{
		Dir: filepath.Join(dir, "engine"), Log: slog.Default(),
		Reader: &engine.Reader{Name: dashboards.User, Password: readerPassword, Grants: dashboards.Grants(database)},
	})
	if err != nil {
		return err
	}
	defer e.Stop()
	return do(&rig{dir, e})
}

// build puts programs in dir, each with its own module's versions.
func build(ctx context.Context, dir string, packages ...string) error {
	for _, path := range packages {
		if out, err := exec.CommandContext(ctx, "go", "build", "-C", path, "-o", dir+"/", ".").
			CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", path, err, out)
		}
	}
	return nil
}

const (
	productPackage   = "../cmd/agentvitals"
	collectorPackage = "collector"
	readerPassword   = "only-for-the-benchmark"
)

// withDatabase gives do an empty database with the product's schema, and drops it afterwards.
func (r *rig) withDatabase(ctx context.Context, do func(*store.DB) error) error {
	db, err := store.Open(ctx, r.engine.Target(database))
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Migrate(ctx, metrics.Views()...); err != nil {
		return err
	}
	return errors.Join(do(db), db.Exec(ctx, "DROP DATABASE "+database+" SYNC"))
}

// A server is a running contender.
type server struct {
	url string
	cmd *exec.Cmd
}

func (r *rig) serve(ctx context.Context, args ...string) (*server, error) {
	return r.start(ctx, "agentvitals", func(address string) []string {
		return append([]string{"serve", "--listen", address, "--data-dir", filepath.Join(r.dir, "service"),
			"--clickhouse-url",
			fmt.Sprintf("clickhouse://%s:%s@%s/%s", engine.User, r.engine.Password(), r.engine.Address(), database)},
			args...)
	})
}

// The Collector answers once ClickHouse has, as agentvitals does, but its table is not synced to disk.
const collectorConfig = `yaml:
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
exporters:
  clickhouse:
    {endpoint: "tcp://%s", username: %s, password: %s, database: %s, timeout: 60s,
     async_insert: false, sending_queue: {enabled: false}, retry_on_failure: {enabled: false}}
service:
  telemetry: {logs: {level: error}, metrics: {level: none}}
  pipelines: {traces: {receivers: [otlp], exporters: [clickhouse]}}`

func (r *rig) collect(ctx context.Context) (*server, error) {
	return r.start(ctx, "collector", func(address string) []string {
		return []string{
			"--config", fmt.Sprintf(collectorConfig, address, r.engine.Address(), engine.User, r.engine.Password(),
				database),
		}
	})
}

func (r *rig) start(ctx context.Context, program string, args func(address string) []string) (*server, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	s := &server{
		url: "http://" + free.Addr().String(),
		cmd: exec.CommandContext(ctx, filepath.Join(r.dir, program), args(free.Addr().String())...),
	}
	s.cmd.Stderr = withoutInfo{}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return s, await(ctx, program+" answers", 20*time.Millisecond, func() (bool, error) {
		_, _, err := s.call(ctx, http.MethodGet, "/healthz", "", nil)
		return err == nil, nil
	})
}

// withoutInfo passes on what a contender complains of.
type withoutInfo struct{}

func (withoutInfo) Write(lines []byte) (int, error) {
	_, err := os.Stderr.Write(regexp.MustCompile(`(?m)^.* level=INFO .*\n`).ReplaceAll(lines, nil))
	return len(lines), err
}

func (s *server) stop() {
	client.CloseIdleConnections()
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	_ = s.cmd.Wait()
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

func (s *server) call(ctx context.Context, method, path, contentType string, body []byte) (int, []byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header.Set("Content-Type", contentType)
	reply, err := client.Do(req)
	if err != nil {
		return 0, nil, err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	return reply.StatusCode, answer, err
}

// must is call for a request that has to succeed.
func (s *server) must(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	status, answer, err := s.call(ctx, method, path, contentType, body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s: %d %s", method, path, status, answer)
	}
	return answer, err
}
