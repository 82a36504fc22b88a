package metrics

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"time"
)

// A step is what remains to be done for some minutes of an agent.
type step int

const (
	// takeIn updates lifetimes for inserted requests, and finds the minutes whose counts they can change.
	takeIn step = iota
	// recountRemoved counts minutes that have had requests removed, and so may fall.
	recountRemoved
	recount
	numSteps
)

// work holds what is stale for each step.
type work [numSteps]stale

func newWork() work { return work{{}, {}, {}} }

func (w work) empty() bool {
	return !slices.ContainsFunc(w[:], func(s stale) bool { return len(s) > 0 })
}

// stale holds, for each agent, ranges that do not touch each other.
type stale map[AgentKey][]Range

// add takes in a range, and joins it with those that lie within slack of it.
func (s stale) add(agent AgentKey, r Range, slack time.Duration) {
	s[agent] = append(slices.DeleteFunc(s[agent], func(other Range) bool {
		if other.From.After(r.To.Add(slack)) || r.From.After(other.To.Add(slack)) {
			return false
		}
		r = r.union(other)
		return true
	}), r)
}

func (s stale) addAll(tasks []task) {
	for _, t := range tasks {
		s.add(t.AgentKey, t.Range, 0)
	}
}

// take removes and returns what is stale of an agent within a range.
func (s stale) take(agent AgentKey, within Range) (taken []task) {
	var kept []Range
	for _, r := range s[agent] {
		common := r.intersection(within)
		if common.empty() {
			kept = append(kept, r)
			continue
		}
		taken = append(taken, task{agent, common})
		kept = append(kept, Range{r.From, common.From}, Range{common.To, r.To})
	}
	if s[agent] = slices.DeleteFunc(kept, Range.empty); len(s[agent]) == 0 {
		delete(s, agent)
	}
	return taken
}

// tasks lists what is stale, agent by agent.
func (s stale) tasks() (tasks []task) {
	for _, agent := range slices.SortedFunc(maps.Keys(s), AgentKey.Compare) {
		for _, r := range s[agent] {
			tasks = append(tasks, task{agent, r})
		}
	}
	return tasks
}

// A task is a run of one agent's minutes.
type task struct {
	AgentKey
	Range
}

// A cohort is tasks that are done together: for all their agents, over the range that covers them all.
// The tasks of one agent are next to each other.
type cohort []task

func (c cohort) span() Range {
	span := c[0].Range
	for _, t := range c[1:] {
		span = span.union(t.Range)
	}
	return span
}

func (c cohort) agents() []AgentKey {
	agents := make([]AgentKey, len(c))
	for i, t := range c {
		agents[i] = t.AgentKey
	}
	return slices.Compact(agents)
}

// within returns as much of each task as lies in a range.
func (c cohort) within(r Range) (cut cohort) {
	for _, t := range c {
		if t.Range = t.intersection(r); !t.empty() {
			cut = append(cut, t)
		}
	}
	return cut
}

// split returns the tasks of the agents that are chosen, and the others.
func (c cohort) split(chosen func(AgentKey) bool) (in, out cohort) {
	for _, t := range c {
		if chosen(t.AgentKey) {
			in = append(in, t)
		} else {
			out = append(out, t)
		}
	}
	return in, out
}

// halves cuts a cohort by agent or, if it has but one, by time with the newer half first.
// It returns nothing for one minute of one agent.
func (c cohort) halves() []cohort {
	if agents := c.agents(); len(agents) > 1 {
		middle := slices.IndexFunc(c, func(t task) bool { return t.AgentKey == agents[len(agents)/2] })
		return []cohort{c[:middle], c[middle:]}
	}
	span := c.span()
	middle := span.From.Add(span.To.Sub(span.From) / 2).Truncate(time.Minute)
	if middle.Equal(span.From) {
		return nil
	}
	return []cohort{c.within(Range{middle, span.To}), c.within(Range{span.From, middle})}
}

// byLateness groups tasks that start about equally far back, newest first. So one
// agent's day-late record does not make every other agent's day stale, and the
// number of queries grows only with the logarithm of the lateness.
func (c cohort) byLateness() (cohorts []cohort) {
	if len(c) == 0 {
		return nil
	}
	newest := slices.MaxFunc(c, func(a, b task) int { return a.From.Compare(b.From) }).From
	groups := map[int]cohort{}
	for _, t := range c {
		// Under 4 minutes, under 16, under 64, and so on.
		lateness := (bits.Len64(uint64(newest.Sub(t.From)/time.Minute)) - 1) / 2
		groups[lateness] = append(groups[lateness], t)
	}
	const underAnHour = 2
	for _, lateness := range slices.Sorted(maps.Keys(groups)) {
		group := groups[lateness]
		// A few agents cost nearly as much to read as the many among whom they are stored.
		for n := len(cohorts); n > 0 && lateness <= underAnHour && len(group) >= 3*len(cohorts[n-1]); n-- {
			group, cohorts = append(group, cohorts[n-1]...), cohorts[:n-1]
			slices.SortStableFunc(group, func(a, b task) int { return a.Compare(b.AgentKey) })
		}
		cohorts = append(cohorts, group)
	}
	return cohorts
}

// A size is how many rows of requests a cohort has on its fullest shard, by minute and by agent.
type size struct {
	minutes map[time.Time]uint64
	agents  map[AgentKey]uint64
	// urgent are the agents that have a destructive or a failed request among them.
	urgent map[AgentKey]bool
}

func (s size) total() (rows uint64) {
	for _, n := range s.minutes {
		rows += n
	}
	return rows
}

// A slice is a run of minutes, and how many rows it has.
type slice struct {
	Range
	rows uint64
}

// slices cuts the minutes, newest first, into runs that have at most maxRows rows or are no longer than shortest.
func (s size) slices(maxRows uint64, shortest time.Duration) (cut []slice) {
	for _, minute := range slices.Backward(slices.SortedFunc(maps.Keys(s.minutes), time.Time.Compare)) {
		rows := s.minutes[minute]
		if len(cut) == 0 || (cut[len(cut)-1].rows+rows > maxRows && cut[len(cut)-1].To.Sub(minute) > shortest) {
			cut = append(cut, slice{Range: Range{To: minute.Add(time.Minute)}})
		}
		last := &cut[len(cut)-1]
		last.From, last.rows = minute, last.rows+rows
	}
	return cut
}

// A pack is some agents, and how many rows they have.
type pack struct {
	agents map[AgentKey]bool
	rows   uint64
}

// packs cuts the agents into sets of at most maxRows rows or of one agent. They are in the order in which
// they are stored, so that each set reads little of the others, but those that fill a query alone come last.
func (s size) packs(maxRows uint64) (cut []pack) {
	earlier := func(a, b AgentKey) int {
		return cmp.Or(cmp.Compare(max(s.agents[a], maxRows), max(s.agents[b], maxRows)), a.Compare(b))
	}
	for _, agent := range slices.SortedFunc(maps.Keys(s.agents), earlier) {
		rows := s.agents[agent]
		if len(cut) == 0 || cut[len(cut)-1].rows+rows > maxRows {
			cut = append(cut, pack{agents: map[AgentKey]bool{}})
		}
		last := &cut[len(cut)-1]
		last.agents[agent], last.rows = true, last.rows+rows
	}
	return cut
}
