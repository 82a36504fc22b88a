package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// A server is a running contender.
type server struct {
	url     string
	dataDir string
	cmd     *exec.Cmd
	engine  int // the process of its ClickHouse, if it has one
}

// start runs a program with an address and an empty directory of its own.
func (b *bench) start(ctx context.Context, program string, args func(address, dir string) []string) (*server, error) {
	path, err := b.program(ctx, program)
	if err != nil {
		return nil, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	free.Close()
	s := &server{url: "http://" + free.Addr().String()}
	if s.dataDir, err = os.MkdirTemp(b.dir, "data-"); err != nil {
		return nil, err
	}
	s.cmd = exec.CommandContext(ctx, path, args(free.Addr().String(), s.dataDir)...)
	s.cmd.Stderr = withoutInfo{}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return s, await(ctx, program+" answers", 20*time.Millisecond, func() (bool, error) {
		_, _, err := s.call(ctx, http.MethodGet, "/healthz", "", nil)
		return err == nil, nil
	})
}

// serveEmbedded runs agentvitals as most people do.
func (b *bench) serveEmbedded(ctx context.Context, args ...string) (*server, error) {
	s, err := b.start(ctx, productProgram, func(address, dir string) []string {
		return append([]string{"serve", "--listen", address, "--data-dir", dir}, args...)
	})
	if err != nil {
		return nil, err
	}
	status, _ := os.ReadFile(filepath.Join(s.dataDir, "clickhouse", "status"))
	if _, err := fmt.Sscanf(string(status), "PID: %d", &s.engine); err != nil {
		s.stop()
		return nil, fmt.Errorf("finding the engine's process: %w", err)
	}
	return s, nil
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
	_ = os.RemoveAll(s.dataDir)
}

// cpuShares returns how much of a core the server and its engine take over the next while.
func (s *server) cpuShares(over time.Duration) (program, engine float64) {
	programBefore, engineBefore := cpuTime(s.cmd.Process.Pid), cpuTime(s.engine)
	time.Sleep(over)
	return float64(cpuTime(s.cmd.Process.Pid)-programBefore) / float64(over),
		float64(cpuTime(s.engine)-engineBefore) / float64(over)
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
		err = fmt.Errorf("%s %s: %d %.300s", method, path, status, answer)
	}
	return answer, err
}

// post sends native records to agentvitals.
func (s *server) post(ctx context.Context, body []byte) error {
	_, err := s.must(ctx, http.MethodPost, "/v1/requests", "", body)
	return err
}

// gauge reads one of agentvitals' own metrics. It is zero while there is none.
func (s *server) gauge(ctx context.Context, name string) (float64, error) {
	exposition, err := s.must(ctx, http.MethodGet, "/metrics", "", nil)
	if match := regexp.MustCompile(`\nagentvitals_` + name + ` (\S+)`).FindSubmatch(exposition); match != nil {
		return strconv.ParseFloat(string(match[1]), 64)
	}
	return 0, err
}

// agentsPage is as much of GET /v1/agents, or of `check --json`, as shows what was counted.
type agentsPage struct {
	Total  int
	Agents []metrics.Numbers
}

func (p *agentsPage) requests() (sum int) {
	for i := range p.Agents {
		sum += int(p.Agents[i].Counts[metrics.Requests])
	}
	return sum
}

func (s *server) agents(ctx context.Context) (page agentsPage, err error) {
	answer, err := s.must(ctx, http.MethodGet, "/v1/agents", "", nil)
	if err != nil {
		return page, err
	}
	return page, json.Unmarshal(answer, &page)
}
