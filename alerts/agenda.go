package alerts

import (
	"cmp"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// An agenda says when each agent must next be judged. It forgets one to which nothing more can happen
// until it makes a request, so the cost of evaluating follows what changes, not how many ids were ever seen.
type agenda struct {
	agents map[metrics.AgentKey]*appointment
	// next is no later than any agent's due time. It is zero if none has one.
	next time.Time
	// resumeAt is the first agent that the last round left, so that rounds which are cut short reach all in turn.
	resumeAt metrics.AgentKey
}

type appointment struct {
	due              time.Time
	urgent, pressing bool
	// Its counts last changed at arrivedAt, and have kept changing from arrivingSince.
	arrivingSince, arrivedAt time.Time
	// lateSince is the earliest minute that is yet to be replayed.
	lateSince time.Time
	// harm is how much it has destroyed or got wrong of late, by which replays take turns.
	harm uint64

	memory *memory // nil with no request in the long window
	state  *stateVersion
}

// schedule makes an agent due by some time.
func (a *agenda) schedule(agent metrics.AgentKey, at time.Time) *appointment {
	entry := a.agents[agent]
	if entry == nil {
		entry = &appointment{}
		a.agents[agent] = entry
	}
	entry.due, a.next = rules.Earliest(entry.due, at), rules.Earliest(a.next, at)
	return entry
}

// hasMoreDue reports whether more than some number of agents are due.
func (a *agenda) hasMoreDue(than int, now time.Time) bool {
	for _, entry := range a.agents {
		if entry.isDue(now) {
			if than--; than < 0 {
				return true
			}
		}
	}
	return false
}

func (a *appointment) isDue(now time.Time) bool { return !a.due.IsZero() && !a.due.After(now) }

// take returns up to most of the agents that are due.
func (a *agenda) take(now time.Time, most int) []metrics.AgentKey {
	if a.next.IsZero() || a.next.After(now) {
		return nil
	}
	var due []metrics.AgentKey
	a.next = time.Time{}
	for agent, entry := range a.agents {
		if entry.isDue(now) {
			due = append(due, agent)
		} else {
			a.next = rules.Earliest(a.next, entry.due)
		}
	}
	if len(due) > most {
		a.next, due = now, a.firstOf(due)[:most]
	}
	slices.SortFunc(due, metrics.AgentKey.Compare) // as they are stored, so that each batch reads little of the others
	first, _ := slices.BinarySearchFunc(due, a.resumeAt, metrics.AgentKey.Compare)
	a.resumeAt = metrics.AgentKey{}
	return slices.Concat(due[first:], due[:first])
}

// firstOf puts the urgent first, and then those that have just changed.
func (a *agenda) firstOf(due []metrics.AgentKey) []metrics.AgentKey {
	first := func(agent metrics.AgentKey) int {
		switch entry := a.agents[agent]; {
		case entry.urgent:
			return 0
		case entry.memory != nil:
			return 1
		default:
			return 2
		}
	}
	slices.SortFunc(due, func(x, y metrics.AgentKey) int {
		return cmp.Or(first(x)-first(y), a.agents[y].arrivedAt.Compare(a.agents[x].arrivedAt))
	})
	return due
}

// done notes that an agent has been judged, and when it is next due, which is zero for never.
func (a *agenda) done(agent metrics.AgentKey, next time.Time) {
	entry := a.agents[agent]
	entry.due, entry.urgent, entry.pressing, a.next = next, false, false, rules.Earliest(a.next, next)
	if next.IsZero() && entry.lateSince.IsZero() {
		delete(a.agents, agent)
	}
}
