package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/simulate"
)

type quietCommand struct {
	Rate    float64       `default:"50" help:"Requests a second, which come in 5 posts."`
	Agents  int           `default:"50" help:"Agents in the fleet."`
	For     time.Duration `default:"1m" help:"How long to measure the CPU."`
	Loops   int           `default:"7" help:"How many loops to time afterwards."`
	Program string        `type:"existingfile" help:"Measure this build of agentvitals."`
}

func (cmd *quietCommand) Run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "agentvitals-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	r := &rig{dir: dir}
	if cmd.Program != "" {
		err = os.Symlink(cmd.Program, filepath.Join(dir, "agentvitals"))
	} else {
		err = build(ctx, dir, productPackage)
	}
	if err != nil {
		return err
	}
	var heard sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, agent := range regexp.MustCompile(`loop-\d+`).FindAll(body, -1) {
			heard.Store(string(agent), true)
		}
	}))
	defer receiver.Close()
	s, err := r.start(ctx, "agentvitals", func(address string) []string {
		return []string{"serve", "--listen", address, "--data-dir", dir, "--webhook", receiver.URL}
	})
	if err != nil {
		return err
	}
	defer s.stop()
	status, _ := os.ReadFile(filepath.Join(dir, "clickhouse", "status"))
	var enginePID int
	if _, err := fmt.Sscanf(string(status), "PID: %d", &enginePID); err != nil {
		return fmt.Errorf("finding the engine's process: %w", err)
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(cmd.trickle(ctx, s)) }()
	time.Sleep(15 * time.Second) // for the start to pass
	service, engine := cpuTime(s.cmd.Process.Pid), cpuTime(enginePID)
	time.Sleep(cmd.For)
	share := func(pid int, before time.Duration) string {
		return fmt.Sprintf("%.1f%%", 100*(cpuTime(pid)-before).Seconds()/cmd.For.Seconds())
	}
	row := []string{share(s.cmd.Process.Pid, service), share(enginePID, engine)}

	var waits []time.Duration
	for n := range max(1, cmd.Loops) {
		took, err := timeLoop(ctx, s, fmt.Sprint("loop-", n), &heard)
		if err != nil {
			return fmt.Errorf("%w (%w)", err, context.Cause(ctx))
		}
		waits = append(waits, took)
		time.Sleep(3700 * time.Millisecond) // out of step with all that is periodic
	}
	table([]string{"service, of a core", "engine, of a core", "loop to webhook, median", "worst"},
		[][]string{append(row, seconds(quantile(waits, 0.5)), seconds(quantile(waits, 1)))})
	return nil
}

// trickle posts an hour's past, and then the fleet's requests five times a second.
func (cmd *quietCommand) trickle(ctx context.Context, s *server) error {
	from, tick := time.Now().Add(-time.Hour), time.Tick(200*time.Millisecond)
	var body []byte
	for r := range simulate.Load(1, cmd.Agents, cmd.Rate, from).Requests(from, from.Add(24*time.Hour)) {
		for r.Time.After(time.Now()) || len(body) > 4<<20 {
			if len(body) > 0 {
				if _, err := s.must(ctx, http.MethodPost, "/v1/requests", "", body); err != nil {
					return err
				}
			}
			body = body[:0]
			<-tick
		}
		body = append(r.AppendJSON(body), '\n')
	}
	return nil
}

// timeLoop returns how long an agent's 400 deletes take to be heard of.
func timeLoop(ctx context.Context, s *server, agent string, heard *sync.Map) (time.Duration, error) {
	var body []byte
	for i := range 400 {
		body = fmt.Appendf(body, `{"service":%q,"agent_id":%q,"method":"DELETE","path":"/x/%d","status":204}`+"\n",
			simulate.Projects().Name, agent, i)
	}
	posted := time.Now()
	if _, err := s.must(ctx, http.MethodPost, "/v1/requests", "", body); err != nil {
		return 0, err
	}
	err := await(ctx, agent+" is alerted on", 20*time.Millisecond, func() (bool, error) {
		_, ok := heard.Load(agent)
		return ok, nil
	})
	return time.Since(posted), err
}
