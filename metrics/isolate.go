package metrics

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/wording"
)

const (
	// setbacksPerPass bounds the search for what fails. It finds one minute among 100,000 agents and a month.
	setbacksPerPass = 40
	// namedProblems is how many agents are named on the health board for one cause.
	namedProblems = 20
	longestDelay  = 5 * time.Minute
)

// isolate calls do with the cohort's agents as the table `marked`. If that fails for what it read, it halves the
// cohort until it has the agent and the minutes that cause it. It returns only an error that no cohort escapes.
func (p *pass) isolate(ctx context.Context, s step, c cohort, do func(context.Context, cohort) error) error {
	if len(c) == 0 {
		return nil
	}
	if p.setbacks >= setbacksPerPass {
		p.left[s].addAll(c)
		return nil
	}
	agents := c.agents()
	marked, err := WithAgents(ctx, agents)
	if err != nil {
		return err
	}
	if err = p.withoutDamage(ctx, func() error { return do(marked, c) }); !store.IsAboutTheData(err) {
		return err
	}
	p.setbacks++
	p.firstFailure = cmp.Or(p.firstFailure, fmt.Errorf("counting %s: %w", c.span().text(), err))

	halves := c.halves()
	// A quick lane has no time to look for the minute, and one agent must not use up the whole search.
	if halves == nil || (len(agents) == 1 && (p.lane.quick() || p.setbacks > setbacksPerPass/2)) {
		p.failed[s].addAll(c)
		p.failures.add(c, p.began, p.limits.turn)
		return nil
	}
	for _, half := range halves {
		if err := p.isolate(ctx, s, half, do); err != nil {
			return err
		}
	}
	return nil
}

// failures are the minutes that could not be counted. Marks keep the work; this is only how it has gone.
type failures struct {
	mu      sync.Mutex
	byAgent map[AgentKey]*failure
}

type failure struct {
	ranges stale // of its agent alone
	// The ranges were last tried by a pass that began at tried, and wait for delay after that.
	tried time.Time
	delay time.Duration
}

// add notes that one agent's tasks failed. The first retry is at once, and each later one waits twice as long.
func (f *failures) add(c cohort, passBegan time.Time, firstDelay time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	agent := c[0].AgentKey
	if f.byAgent == nil {
		f.byAgent = map[AgentKey]*failure{}
	}
	known := f.byAgent[agent]
	if known == nil {
		known = &failure{ranges: stale{}, tried: passBegan}
		f.byAgent[agent] = known
	}
	if passBegan.After(known.tried.Add(known.delay)) {
		known.tried, known.delay = passBegan, min(max(firstDelay, 2*known.delay), longestDelay)
	}
	known.ranges.addAll(c)
}

func (f *failures) has(agent AgentKey) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.byAgent[agent] != nil
}

// holdBack moves the minutes whose retry is not yet due from todo to held.
func (f *failures) holdBack(todo, held work) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for agent, known := range f.byAgent {
		if time.Since(known.tried) >= known.delay {
			continue
		}
		for s := range numSteps {
			for _, r := range known.ranges[agent] {
				held[s].addAll(todo[s].take(agent, r))
			}
		}
	}
}

// among returns the failing agents that have work to do.
func (f *failures) among(todo work) (agents []AgentKey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for agent := range f.byAgent {
		if slices.ContainsFunc(todo[:], func(s stale) bool { return s[agent] != nil }) {
			agents = append(agents, agent)
		}
	}
	return agents
}

// keepOnly forgets the failures of some agents, but for the minutes that remain to be done.
func (f *failures) keepOnly(agents []AgentKey, remaining ...work) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, agent := range agents {
		known, kept := f.byAgent[agent], stale{}
		for _, w := range remaining {
			for _, s := range w {
				for _, r := range s[agent] {
					kept.addAll(known.ranges.take(agent, r))
				}
			}
		}
		if known.ranges = kept; len(kept) == 0 {
			delete(f.byAgent, agent)
		}
	}
}

func (f *failures) report(board *health.Board) {
	f.mu.Lock()
	defer f.mu.Unlock()
	const fix = "It is tried again by itself. If it lacks memory, raise --clickhouse-memory."
	var problems []health.Problem
	for _, agent := range slices.SortedFunc(maps.Keys(f.byAgent), AgentKey.Compare) {
		if len(problems) == namedProblems {
			problems = append(problems, health.Problem{
				Cause: health.CountingStalled, SuggestedFix: fix,
				Summary: fmt.Sprintf("Requests of %s more cannot be counted.",
					wording.Plural(len(f.byAgent)-namedProblems, "agent")),
			})
			break
		}
		known := f.byAgent[agent]
		problems = append(problems, health.Problem{
			Cause: health.CountingStalled, Service: agent.Service, AgentID: agent.AgentID,
			Summary: fmt.Sprintf("The requests of %s on %s %s cannot be counted, so they raise no alert.",
				agent.AgentID, agent.Service, cohort(known.ranges.tasks()).span().text()),
			SuggestedFix: fix + " The service's log has the cause.",
		})
	}
	board.Report("refresher: agents", problems...)
}

// A laneWatch reports a lane that has stopped finishing its passes, whether they fail or hang.
type laneWatch struct {
	reporter string
	board    *health.Board
	log      *slog.Logger
	patience time.Duration
	alarm    *time.Timer

	countedUpTo atomic.Pointer[time.Time]
	lastLogged  string
}

func (r *Refresher) watchLane(l lane, patience time.Duration, log *slog.Logger) *laneWatch {
	w := &laneWatch{reporter: fmt.Sprint("refresher: lane ", l), board: r.board, log: log, patience: patience}
	w.countedUpTo.Store(new(time.Now()))
	w.alarm = time.AfterFunc(patience, func() {
		since := w.countedUpTo.Load().UTC().Format("2006-01-02 15:04:05 UTC")
		problem := health.Problem{
			Cause:        health.CountingStalled,
			SuggestedFix: "Check that ClickHouse answers. The service's log has the cause.",
			Summary:      "Counting of late logs and very busy agents has not moved since " + since + ".",
		}
		switch problem.Critical = l.quick(); l {
		case pressingLane:
			problem.Summary = "Agents that have begun to delete or fail since " + since + " are not being counted."
		case liveLane:
			problem.Summary = "Nothing that was stored since " + since + " has been counted, so it raises no alert."
		default:
		}
		w.board.Report(w.reporter, problem)
	})
	return w
}

func (w *laneWatch) passEnded(ctx context.Context, p *pass, err error) {
	if err == nil {
		w.countedUpTo.Store(&p.began)
		w.alarm.Reset(w.patience)
		w.board.Report(w.reporter)
	}
	cause := cmp.Or(err, p.firstFailure)
	if cause == nil || ctx.Err() != nil {
		w.lastLogged = ""
	} else if cause.Error() != w.lastLogged { // or an outage would fill the log
		w.lastLogged = cause.Error()
		w.log.Error("refreshing the counts failed; it will be tried again", "error", cause)
	}
}

func (w *laneWatch) stop() { w.alarm.Stop() }
