package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// ChangingIDs flags a service on which an agent seems to take a new id for each run.
const ChangingIDs Name = "changing_ids"

type changingIDs struct {
	Common `yaml:",inline"`
	MinIDs uint64 `yaml:"min_ids" json:"min_ids"`
}

func (*changingIDs) describe() Description {
	return Description{
		Name: ChangingIDs, Title: "Ids change with every run", Rank: 84, About: AboutService, Present: true,
		Runbook: Runbook{
			Meaning: "Many short-lived agent ids differ only in a random ending. If they are one agent, it never " +
				"gathers a history: it stays in exploration, and no one id makes enough requests to be judged.",
			Steps: []string{
				"If they are one agent, add the alias that the alert names.",
				"Better still, ask its maker to keep `X-Agent-ID` the same, and to put the run's id in a trace id.",
			},
			IfExpected: "If they are different agents, turn the rule off for the service under `alerts.overrides`.",
		},
	}
}

func (r *changingIDs) setDefaults() { r.MinIDs = 10 }

func (r *changingIDs) validate() error { return validCount("min_ids", r.MinIDs) }

func (r *changingIDs) conditions(p *Policy) Conditions {
	return Conditions{
		Notice: fmt.Sprintf("%d short-lived ids in %s that differ only in a random ending", r.MinIDs, p.long()),
	}
}

func (r *changingIDs) check(o *Observation) Result {
	var pattern string
	var ids []metrics.Lifetime
	for _, candidate := range slices.Sorted(maps.Keys(o.Service.Runs)) {
		runs := o.Service.Runs[candidate]
		startingAt := func(m minute) int {
			i, _ := slices.BinarySearchFunc(runs, m, func(run metrics.Lifetime, m minute) int {
				return cmp.Compare(minuteOf(run.FirstRequest), m)
			})
			return i
		}
		if runs = runs[startingAt(o.Long.from):startingAt(o.Long.to)]; len(runs) > len(ids) {
			pattern, ids = candidate, runs
		}
	}
	if uint64(len(ids)) < r.MinIDs {
		return Result{}
	}
	return counted(Notice, uint64(len(ids)), func() Explanation {
		return Explanation{
			Text: fmt.Sprintf("%s like %s appeared in %s, each for under an hour; if they are one agent, add "+
				"aliases: [{agent_id: %q, as: %q}] to the configuration", wording.Plural(len(ids), "agent id"),
				ids[len(ids)-1].AgentID, wording.Span(o.Long.length()), pattern,
				cmp.Or(strings.TrimRight(pattern, separators+"*"), "NAME")),
			Confidence: "Not sure: only the shape of the ids says that they belong together.",
			Fix: "The API's owner must act: add the alias, or ask the agent's maker to send the same X-Agent-ID in " +
				"every run. Until then it is never judged as a whole.",
		}
	})
}

// GroupRuns returns the agents that lived for under an hour and whose ids have a random
// ending, by the pattern that fits them and in the order of their first requests.
func GroupRuns(agents []metrics.Lifetime) map[string][]metrics.Lifetime {
	runs := map[string][]metrics.Lifetime{}
	for _, agent := range agents {
		if pattern, ok := RunPattern(agent.AgentID); ok && agent.LastRequest.Sub(agent.FirstRequest) < time.Hour {
			runs[pattern] = append(runs[pattern], agent)
		}
	}
	for _, group := range runs {
		slices.SortFunc(group, func(a, b metrics.Lifetime) int {
			return cmp.Or(a.FirstRequest.Compare(b.FirstRequest), a.Compare(b.AgentKey))
		})
	}
	return runs
}
