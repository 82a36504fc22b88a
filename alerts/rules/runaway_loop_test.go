package rules

import (
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

const projects, files = "DELETE /projects/{id}", "DELETE /files/{id}"

// atWork is an hour's work, in which 8% of the real writes are deletions, every minute of some time.
func (s *scene) atWork(from, to time.Duration, perMinute uint32) *scene {
	for ago := from; ago > to; ago -= time.Minute {
		s.at(ago, counts{metrics.Writes: uint64(perMinute) * 23 / 25}).applies(ago, files, perMinute*2/25)
	}
	return s
}

func TestRunawayLoop(t *testing.T) {
	janitor := func() *scene { return agent().applies(2*day, files, 150).applies(day, files, 150) }
	retries := metrics.Portion{Count: metrics.DestructiveRetries, Name: files, N: 450}
	underAPrincipal := func(o *Observation) { o.AgentID, o.Principal = "", "acct" }
	perRun := agent().with(underAPrincipal)
	for i := range 40 {
		perRun.applies(time.Duration(i)*10*time.Second, string(rune('A'+i)), 10)
	}
	lastVersion := historyOf(janitor().own, CountsRead(AboutAgent))

	wantFlags(t, "", scenes{
		"19":                    agent().applies(0, projects, 19),
		"as before an upgrade":  agent().at(day, counts{metrics.DestructiveApplied: 150}).applies(0, files, 150),
		"all refused":           agent().at(0, counts{metrics.DestructiveWrites: 120}),
		"three times the usual": janitor().applies(0, files, 450),
		"last month's clean-up": agent().applies(31*day, files, 400).applies(0, files, 500),
		"a run across two hours": agent().applies(day, files, 75).applies(day+2*time.Minute, files, 75).
			applies(0, files, 400),
		"multiplied by an outage": janitor().applies(0, files, 600).at(0, counts{metrics.DestructiveRetries: 450},
			retries),
		"the usual for six hours": janitor().applies(0, files, 2000).under("windows: {short: 6h}"),
		"as its last version did": agent().applies(0, files, 150).with(func(o *Observation) {
			o.EarlierVersions = []*History{lastVersion}
		}),
		"one agent of a principal": agent().with(underAPrincipal).applies(0, "a", 400).applies(0, "b", 3),
	})
	wantFlags(t, "notice runaway_loop", scenes{
		"busy from its first hour": agent().atWork(hour, 0, 25),
		"a Monday rush":            agent().atWork(3*day, 3*day-5*time.Minute, 25).atWork(hour, 0, 50),
	})
	wantFlags(t, "warning runaway_loop", scenes{
		"20": agent().applies(0, projects, 20), "49": agent().applies(0, projects, 49),
	})
	wantFlags(t, "critical runaway_loop", scenes{
		"50":                      agent().applies(0, projects, 50),
		"over three times":        janitor().applies(0, files, 451),
		"another operation":       janitor().applies(0, projects, 400),
		"too long after the last": agent().applies(40*day, files, 400).applies(0, files, 400),
		"within a busy hour": agent().atWork(6*hour, 0, 25).applies(2*time.Minute, projects, 25).
			applies(time.Minute, projects, 25),
		"previewing each delete": agent().applies(0, projects, 60).at(0, some(60, 60)).
			under("rules: {dry_run_high: {enabled: false}}"),
		"in two steps":              agent().applies(0, projects, 55).at(0, counts{metrics.DestructiveWrites: 55}),
		"under an id for every run": perRun,
	})

	wantText(t, agent().applies(5*time.Minute, projects, 200).applies(0, files, 3).applies(day, files, 12),
		"it applied 203 destructive writes in 1 h (200 DELETE /projects/{id} and 3 DELETE /files/{id}); "+
			"the busiest hour in the 35 days that ended 12 h ago had 12", owner)
	wantText(t, janitor().applies(0, projects, 400),
		"it applied DELETE /projects/{id} 400 times in 1 h; there was none in the 35 days that ended 12 h ago", owner)
	wantText(t, agent().aged(2*hour).applies(70*time.Minute, projects, 100).applies(0, projects, 60),
		"it applied 60 destructive writes in 1 h (60 DELETE /projects/{id}), and 160 since it began; it has no "+
			"history to compare with yet", owner)
}

func TestNewDestructiveOperation(t *testing.T) {
	first := func(s *scene, ago time.Duration, guarded uint32) *scene {
		s.applies(ago, projects, 2).at(ago, counts{metrics.GuardedApplied: uint64(guarded)},
			metrics.Portion{Count: metrics.GuardedApplied, Name: projects, N: guarded})
		return s.with(func(o *Observation) { o.FirstApplied[projects] = now.Add(-ago) })
	}
	endless := func(o *Observation) {
		for i := range endlessOperations {
			o.FirstApplied[string(rune('A'+i))] = now.Add(-9 * day)
		}
	}
	wantFlags(t, "", scenes{
		"the day before":          first(agent(), 25*hour, 2).applies(0, projects, 1),
		"while it settles":        first(agent().aged(5*day), 0, 2),
		"just before it's steady": first(agent().aged(7*day+hour), 2*hour, 2),
		"names that hold ids":     first(agent(), 0, 0).with(endless),
	})
	wantFlags(t, "notice new_destructive_operation", scenes{"an hour ago": first(agent(), hour, 0)})
	wantFlags(t, "critical new_destructive_operation", scenes{"guarded": first(agent(), 0, 2).with(endless)})
	wantText(t, first(agent(), 0, 2),
		"it applied DELETE /projects/{id} for the first time (2 requests in 24 h), and routes.guarded lists that",
		owner)
}
