package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/dashboards/dashboardtest"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/simulate"
)

type fleetCommand struct {
	Agents int           `default:"10000" help:"Agents in the fleet."`
	Live   time.Duration `default:"3m" help:"How long to measure the refresher, the evaluator and the webhook."`
	Hold   bool          `help:"Afterwards, keep the service and its traffic running until Ctrl-C."`

	mu      sync.Mutex
	figures map[string][]time.Duration
	order   []string
}

func (cmd *fleetCommand) note(what string, took time.Duration) {
	cmd.mu.Lock()
	defer cmd.mu.Unlock()
	if cmd.figures[what] == nil {
		cmd.order = append(cmd.order, what)
	}
	cmd.figures[what] = append(cmd.figures[what], took)
}

func (cmd *fleetCommand) Run(ctx context.Context) error {
	cmd.figures = map[string][]time.Duration{}
	return withRig(ctx, []string{productPackage}, func(r *rig) error {
		return r.withDatabase(ctx, func(db *store.DB) error { return cmd.measure(ctx, r, db) })
	})
}

func (cmd *fleetCommand) measure(ctx context.Context, r *rig, db *store.DB) error {
	dayAgo := time.Now().Add(-24 * time.Hour).Truncate(time.Hour)
	fleet := simulate.Load(1, cmd.Agents, rate, dayAgo)
	storedUntil, err := storeDay(ctx, r, db, fleet, dayAgo)
	if err != nil {
		return err
	}
	var heard sync.Map // the canaries that have been alerted on
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, canary := range regexp.MustCompile(`canary-\d+`).FindAll(body, -1) {
			heard.Store(string(canary), true)
		}
	}))
	defer receiver.Close()
	s, err := r.serve(ctx, "--webhook", receiver.URL)
	if err != nil {
		return err
	}
	defer s.stop()

	running, stop := context.WithCancel(ctx)
	defer stop()
	live, running := errgroup.WithContext(running)
	caughtUp := make(chan struct{})
	live.Go(func() error { return sendLive(running, s, fleet, storedUntil, caughtUp) })
	live.Go(func() error {
		defer stop()
		select {
		case <-caughtUp:
		case <-running.Done():
			return nil
		}
		if err := cmd.watch(running, s, db, &heard); err != nil {
			return err
		}
		if err := cmd.query(running, r, s, db); err != nil {
			return err
		}
		if err := cmd.print(running, r, s, db); err != nil || !cmd.Hold {
			return err
		}
		fmt.Println("Still running:", s.cmd.Args)
		<-running.Done()
		return nil
	})
	return live.Wait()
}

// sendLive posts the fleet's requests once a second, after first catching up with the clock.
func sendLive(ctx context.Context, s *server, fleet simulate.Fleet, from time.Time, caughtUp chan<- struct{}) error {
	announce := sync.OnceFunc(func() { close(caughtUp) })
	var body []byte
	for r := range fleet.Requests(from, from.Add(24*time.Hour)) {
		if ahead := r.Time.After(time.Now()); ahead || len(body) > 4<<20 {
			if _, err := s.must(ctx, http.MethodPost, "/v1/requests", "", body); ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			if body = body[:0]; ahead {
				announce()
				time.Sleep(time.Until(r.Time.Add(time.Second)))
			}
		}
		body = append(r.AppendJSON(body), '\n')
	}
	return nil
}

// watch samples the refresher and the evaluator, and times an alert every few seconds.
func (cmd *fleetCommand) watch(ctx context.Context, s *server, db *store.DB, heard *sync.Map) error {
	canary := func(ctx context.Context, n int) (time.Duration, error) {
		agent := fmt.Sprint("canary-", n)
		line := fmt.Sprintf(
			`{"service":%q,"agent_id":%q,"method":"DELETE","path":"/x","status":409,"confirmation_token":"made-up"}`+
				"\n", simulate.Projects().Name, agent)
		if _, err := s.must(ctx, http.MethodPost, "/v1/requests", "", []byte(strings.Repeat(line, 5))); err != nil {
			return 0, err
		}
		acknowledged := time.Now()
		err := await(ctx, agent+" is alerted on", 50*time.Millisecond, func() (bool, error) {
			_, ok := heard.Load(agent)
			return ok, nil
		})
		return time.Since(acknowledged), err
	}
	// The first is not timed: it waits behind the catching up, and the first alerts of the whole fleet.
	if _, err := canary(ctx, 0); err != nil {
		return err
	}
	backlog := metrics.NewReader(db).Backlog
	if err := await(ctx, "the catching up is counted", time.Second, func() (bool, error) {
		b, err := backlog(ctx)
		return b.Lag < 15*time.Second, err
	}); err != nil {
		return err
	}

	const every = 7 * time.Second // out of step with the evaluations
	group, ctx := errgroup.WithContext(ctx)
	for n, tick := 1, time.Tick(every); n <= int(cmd.Live/every); n++ {
		<-tick
		sample := n
		group.Go(func() error {
			b, err := backlog(ctx)
			if err != nil {
				return err
			}
			cmd.note("age of the oldest uncounted insert", b.Lag)
			exposition, err := s.must(ctx, http.MethodGet, "/metrics", "", nil)
			match := regexp.MustCompile(`\nagentvitals_last_evaluation_duration_seconds (\S+)`).FindSubmatch(exposition)
			if match == nil {
				return fmt.Errorf("/metrics does not say how long an evaluation took (%w)", err)
			}
			evaluation, _ := strconv.ParseFloat(string(match[1]), 64)
			cmd.note("an evaluation", time.Duration(evaluation*float64(time.Second)))
			took, err := canary(ctx, sample)
			cmd.note("acknowledgement to webhook", took)
			return err
		})
	}
	return group.Wait()
}

// query times what people ask, one at a time, while the traffic goes on.
func (cmd *fleetCommand) query(ctx context.Context, r *rig, s *server, db *store.DB) error {
	busiest := dashboardtest.Selection{From: time.Now().Add(-24 * time.Hour), To: time.Now()}
	everyone := busiest
	if err := db.QueryRow(ctx,
		"SELECT service, agent_id FROM counts_1h GROUP BY ALL ORDER BY sum(requests) DESC LIMIT 1").
		Scan(&busiest.Service, &busiest.AgentID); err != nil {
		return err
	}
	target := r.engine.Target(database)
	target.Options.Auth.Username, target.Options.Auth.Password = dashboards.User, readerPassword
	grafana, err := clickhouse.Open(&target.Options)
	if err != nil {
		return err
	}
	defer grafana.Close()

	jobs := map[string]func() error{}
	agent := url.Values{"service": {busiest.Service}, "agent_id": {busiest.AgentID}}.Encode()
	for name, path := range map[string]string{
		"GET /v1/agents": "/v1/agents", "GET /v1/requests, one agent's retries": "/v1/requests?only=retries&" + agent,
		"the fleet's page": "/", "an agent's page": "/agent?" + agent,
	} {
		jobs[name] = func() error { _, err := s.must(ctx, http.MethodGet, path, "", nil); return err }
	}
	for scope, selection := range map[string]dashboardtest.Selection{"all agents": everyone, "one agent": busiest} {
		queries, err := dashboardtest.Queries(selection)
		if err != nil {
			return err
		}
		for _, q := range queries {
			jobs[panel+q.Name()+", "+scope] = func() error { return grafana.Exec(ctx, q.SQL) }
		}
	}
	for range 5 {
		for name, job := range jobs {
			started := time.Now()
			if err := job(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			cmd.note(name, time.Since(started))
		}
	}
	return nil
}

const panel = "panel: "

func (cmd *fleetCommand) print(ctx context.Context, r *rig, s *server, db *store.DB) error {
	var stored, bytes uint64
	if err := db.QueryRow(ctx, "SELECT sumIf(rows, table = 'requests'), sum(bytes_on_disk) FROM system.parts WHERE "+
		"database = currentDatabase() AND active").
		Scan(&stored, &bytes); err != nil {
		return err
	}
	median := func(name string) time.Duration { return quantile(cmd.figures[name], 0.5) }
	slices.SortFunc(cmd.order, func(a, b string) int { return cmp.Compare(median(b), median(a)) })
	var rows [][]string
	panels := 0
	for _, name := range cmd.order {
		if strings.HasPrefix(name, panel) {
			if panels++; panels > 8 {
				continue
			}
		}
		rows = append(rows, []string{
			name, seconds(median(name)), seconds(quantile(cmd.figures[name], 1)), fmt.Sprint(len(cmd.figures[name])),
		})
	}
	fmt.Printf("%d agents at %d requests a second, with %d requests stored in %s; the 8 slowest of %d dashboard "+
		"queries\n\n",
		cmd.Agents, rate, stored, megabytes(int64(bytes)), panels)
	table([]string{"", "median", "worst", "samples"}, rows)
	fmt.Println("Peak memory: the service", megabytes(peakMemory(s.cmd.Process.Pid)), "and the engine",
		megabytes(peakMemory(r.engine.PID())))
	return nil
}
