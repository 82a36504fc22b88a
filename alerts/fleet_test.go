package alerts

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/metrics"
)

// crowd returns a read of each of so many agents.
func crowd(agents int, at time.Time) (made []call) {
	for i := range agents {
		made = append(made, calls(fmt.Sprintf("crowd-%04d", i), "GET", 1, at, 0)...)
	}
	return made
}

func asOf(afterNoon time.Duration) AgentQuery {
	return AgentQuery{Range: metrics.Window(noon.Add(afterNoon), day), Now: noon.Add(afterNoon)}
}

func TestALargeFleetIsListedFromMemoryAsItWouldBeJudged(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), loop("bot", noon), crowd(largeFleet, noon.Add(-minute)),
		calls("leaver", "GET", 2, noon.Add(-day+minute), 10*minute))
	s.evaluate(time.Second, loopFired)
	fresh := NewMonitor(s.db, s.Config())
	s.Follow(func() *Evaluator { return s.evaluator })
	both := func(what string, q AgentQuery) (remembered, judged []Agent) {
		t.Helper()
		judged, _, err := fresh.Agents(t.Context(), q)
		s.must(err)
		remembered = s.agents(q)
		numbers := func(agents []Agent) (all []metrics.Numbers) {
			for _, a := range agents {
				all = append(all, a.Numbers)
			}
			return all
		}
		equal(t, what, numbers(remembered), numbers(judged))
		return remembered, judged
	}

	remembered, judged := both("at once", asOf(time.Second))
	equal(t, "the agents", remembered, judged)

	s.send(calls("crowd-0007", "GET", 3, noon, 0), calls("newcomer", "GET", 1, noon, 0))
	remembered, _ = both("with requests that the evaluator has yet to see", asOf(30*time.Second))
	equal(t, "when the loop was judged", remembered[0].Flags[0].At, noon.Add(time.Second))
	both("with a request that has left the window", asOf(minute))
	hourly := asOf(30 * time.Second)
	hourly.Range = metrics.Window(hourly.Now, hour)
	both("over another range", hourly)

	remembered, judged = both("once the evaluator has stopped", asOf(5*minute))
	equal(t, "the agents then", remembered, judged)
}

func TestAnAgentWhoseHistoryIsNotCachedKeepsItsFlagsUntilItDestroysMore(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.evaluator.cache.most = 0
	flagOfBot := func() Flag { return s.evaluator.agenda.agents[projects("bot")].memory.flags[0] }
	s.send(established("bot"), calls("bot", "DELETE", 30, noon, time.Millisecond))
	s.evaluate(time.Second, "fired warning runaway_loop bot")

	s.send(calls("bot", "DELETE", 5, noon.Add(time.Second), time.Millisecond))
	s.evaluate(minute)
	equal(t, "when it was judged", flagOfBot().At, noon.Add(time.Second))
	s.evaluate(3 * minute)
	equal(t, "when it was judged after its rest", flagOfBot().At, noon.Add(3*minute))

	s.send(calls("bot", "DELETE", 30, noon.Add(3*minute), time.Millisecond))
	s.evaluate(3*minute+time.Second, "escalated critical runaway_loop bot")
}

func projects(agent string) metrics.AgentKey {
	return metrics.AgentKey{Service: "projects-api", AgentID: agent}
}

// watchedOutbox calls a function whenever it takes notifications.
type watchedOutbox struct {
	*fakeOutbox
	taken func()
}

func (w watchedOutbox) Enqueue(ctx context.Context, notifications []notify.Notification) error {
	defer w.taken()
	return w.fakeOutbox.Enqueue(ctx, notifications)
}

func TestAPressingAgentGoesFirstAndTheRestAreStillJudged(t *testing.T) {
	t.Parallel()
	const others = surveyBatch + 100
	s := start(t, "")
	press := func(agent string) {
		s.evaluator.Changed([]metrics.Change{{AgentKey: projects(agent), Since: noon, Pressing: true}})
	}
	judgedBeforeThePage := -1
	s.evaluator = NewEvaluator(s.Monitor, watchedOutbox{s.outbox, func() {
		judgedBeforeThePage = len(s.evaluator.Vitals())
		press("crowd-0000")
	}})
	s.send(established("zealot"))
	s.evaluate(0)
	s.send(loop("zealot", noon), crowd(others, noon))
	press("zealot")

	s.evaluate(time.Second, "fired critical runaway_loop zealot")
	equal(t, "agents judged before its page", judgedBeforeThePage, 1)
	equal(t, "agents judged before the next pressing one ended the round", len(s.evaluator.Vitals()), 1+surveyBatch)
	s.evaluate(2 * time.Second)
	equal(t, "agents judged after the next round", len(s.evaluator.Vitals()), 1+others)
}

func TestAPrincipalWhoseHistoryIsNotCachedKeepsItsFlagsToo(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.evaluator.cache.most = 0
	underOnePrincipal := func(n int, at time.Time) []call {
		return each(calls("", "DELETE", n, at, time.Millisecond), func(i int, c *call) {
			c.agent, c.principal = fmt.Sprint("worker-", string(rune('a'+i%10))), "acct"
		})
	}
	judgedAt := func() time.Time { return (*s.evaluator.otherFlags.Load())[0].At }
	s.send(underOnePrincipal(30, noon))
	s.evaluate(time.Second, "fired warning runaway_loop acct")
	s.evaluate(minute)
	equal(t, "when it was judged", judgedAt(), noon.Add(time.Second))

	s.send(underOnePrincipal(30, noon.Add(minute)))
	s.evaluate(minute+time.Second, "escalated critical runaway_loop acct")
}
