package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/api"
)

// A process is `agentvitals serve` in a process of its own, on the real clock.
type process struct {
	t       testing.TB
	url     string
	dataDir string
	logFile string
	args    []string
	process *exec.Cmd
}

func serveOn(t testing.TB, dataDir string, args ...string) *process {
	t.Helper()
	address := needs.FreeAddress(t)
	s := &process{t: t, url: "http://" + address, dataDir: dataDir, logFile: filepath.Join(t.TempDir(), "log")}
	s.args = append([]string{"serve", "--listen", address, "--data-dir", dataDir}, args...)
	t.Cleanup(func() {
		if s.process.ProcessState == nil {
			_ = s.signal(syscall.SIGTERM)
		}
		if t.Failed() {
			t.Logf("the service's log:\n%s", s.log())
		}
	})
	s.start()
	return s
}

func (s *process) start() {
	s.t.Helper()
	log, err := os.OpenFile(s.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	before := len(s.log())
	s.process = exec.Command(os.Args[0], s.args...)
	s.process.Env, s.process.Stdout, s.process.Stderr = append(os.Environ(), asProgram+"=1"), log, log
	if err := s.process.Start(); err != nil {
		s.t.Fatal(err)
	}
	needs.Eventually(s.t, "the service listens", func() bool {
		news := s.log()[before:]
		if strings.HasPrefix(news, "agentvitals: ") || strings.Contains(news, "\nagentvitals: ") {
			s.t.Fatal("the service did not start")
		}
		return strings.Contains(news, "agentvitals is listening")
	})
}

// signal ends the process and returns how it went.
func (s *process) signal(signal syscall.Signal) error {
	if err := s.process.Process.Signal(signal); err != nil {
		return err
	}
	return s.process.Wait()
}

func (s *process) log() string {
	text, _ := os.ReadFile(s.logFile)
	return string(text)
}

// enginePID is that of the engine which last opened the data directory.
func (s *process) enginePID() (pid int) {
	s.t.Helper()
	status, _ := os.ReadFile(filepath.Join(s.dataDir, "clickhouse", "status"))
	if _, err := fmt.Sscanf(string(status), "PID: %d", &pid); err != nil {
		s.t.Fatalf("the engine's status file holds %q", status)
	}
	return pid
}

// call returns status 0 where there is no whole answer.
func (s *process) call(method, path, body string) (status int, answer string) {
	req, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err.Error()
	}
	return reply.StatusCode, string(text)
}

func (s *process) must(method, path, body string) string {
	s.t.Helper()
	status, answer := s.call(method, path, body)
	if status/100 != 2 {
		s.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (s *process) ready() bool {
	status, _ := s.call(http.MethodGet, "/readyz", "")
	return status == http.StatusOK
}

// requests returns each agent's number of requests, or nothing if the service cannot say.
func (s *process) requests() map[string]uint64 {
	counts := map[string]uint64{}
	for cursor := new(""); cursor != nil; {
		var page api.AgentsPage
		if _, answer := s.call(http.MethodGet, "/v1/agents?cursor="+*cursor, ""); json.Unmarshal([]byte(answer),
			&page) != nil {
			return nil
		}
		for _, agent := range page.Agents {
			counts[agent.AgentID] = agent.Counts[metrics.Requests]
		}
		cursor = page.Next
	}
	return counts
}

func exampleText(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(exampleLog)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
