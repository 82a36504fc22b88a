package alerts

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

func TestALoopWhoseLogComesLatePagesAndSaysSo(t *testing.T) {
	for _, delay := range []time.Duration{20 * minute, 65 * minute, 23 * hour} {
		t.Run(delay.String(), func(t *testing.T) {
			t.Parallel()
			s := start(t, "")
			s.send(established("bot"), keepsLogging())
			s.evaluate(delay - minute)
			s.send(loop("bot", noon))
			fired := s.evaluate(delay, loopFired)[0]
			equal(t, "when it fired", fired.FiredAt, noon.Add(judgedAfter))
			equal(t, "its evidence", len(fired.Evidence.RequestIDs), 3)
			if !strings.Contains(fired.Text, "The log came late: this would have been raised at 2026-03-10 12:00 UTC") {
				t.Errorf("it says: %s", fired.Text)
			}

			end := max(delay, hour) + 15*minute
			s.evaluate(end - 15*minute)
			s.evaluate(end, loopIdle)
			s.send(calls("bot", "GET", 1, noon, 0)) // more of the same log raises nothing again
			s.evaluate(end + minute)
		})
	}
}

func TestOlderBackfillAlertsNobody(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	failed := each(calls("bot", "POST", 5, noon, 0), func(_ int, c *call) { c.token, c.status = 7, 403 })
	s.send(established("bot"), loop("bot", noon), failed, background(hour))
	s.evaluate(26 * hour)
}

func TestCountsThatAreMadeAgainAreNoLateLog(t *testing.T) {
	t.Parallel()
	s := start(t, "rules: {runaway_loop: {enabled: false}}")
	s.send(established("bot"), loop("bot", noon))
	s.evaluate(3 * hour)
	s.Reconfigure(DefaultConfig())
	s.evaluator.Changed([]metrics.Change{
		{AgentKey: metrics.AgentKey{Service: "projects-api", AgentID: "bot"}, Since: noon, Restated: true},
	})
	s.evaluate(3*hour + minute)
}

func TestALateLogIsJudgedEvenIfTheServiceStopsFirst(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"))
	s.evaluate(2 * hour)
	s.send(loop("bot", noon))
	s.restart()
	s.evaluate(2*hour+minute, loopFired)
}

func TestALateLogRaisesAnOpenWarningToAPage(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), calls("bot", "DELETE", 25, noon.Add(3*hour), 0))
	s.evaluate(3*hour, "fired warning runaway_loop bot")
	s.send(loop("bot", noon))
	s.evaluate(3*hour+minute, "escalated critical runaway_loop bot")
}

func TestALoopThatIsStampedAheadPagesAtOnce(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), each(loop("bot", noon.Add(55*minute)), func(_ int, c *call) { c.ahead = 55 * minute }))
	fired := s.evaluate(0, loopFired)[0]
	equal(t, "its evidence", len(fired.Evidence.RequestIDs), 3)
	if !strings.Contains(fired.Text, "stamped up to 55 min ahead") {
		t.Errorf("it says: %s", fired.Text)
	}
	s.evaluate(30 * minute)
	s.evaluate(hour)
	equal(t, "the agent", s.agents(AgentQuery{Now: noon})[0].Status, StatusCritical)
}

func TestAPrincipalThatChangesItsIDPagesOnce(t *testing.T) {
	for _, delay := range []time.Duration{7 * minute, 2 * hour} {
		t.Run(delay.String(), func(t *testing.T) {
			t.Parallel()
			s := start(t, "rules: {changing_ids: {enabled: false}}")
			s.send(each(calls("", "DELETE", 400, noon, time.Second), func(i int, c *call) {
				c.agent, c.principal = fmt.Sprintf("bot-%08x", i/10), "acct_1"
			}))
			fired := s.evaluate(delay, "fired critical runaway_loop acct_1")[0]
			equal(t, "its evidence", fired.Evidence.RequestIDs, []string{"req-400", "req-399", "req-398"})
		})
	}
}
