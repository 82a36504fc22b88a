// Package simulate makes up the traffic of a fleet of healthy and faulty agents,
// for the demo, the tests, the benchmarks and the detection study.
//
// What an agent begins in a minute depends only on the seed, the agent and that
// minute. So any range of time can be asked for, and adjoining ranges join up.
package simulate

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// Fleet is a set of agents. The same seed and agents give the same requests.
type Fleet struct {
	Seed   uint64
	Agents []Agent
}

// Requests yields the requests from `from` up to, but not including, `to`, in time order.
// A request is overwritten after the call that receives it; its strings stay valid.
//
// It holds about two minutes of traffic at a time. Each call first replays the 15
// minutes before `from`, so pace one long range rather than ask for many short ones.
func (f Fleet) Requests(from, to time.Time) iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		var pending []Request
		actors := make([]*actor, len(f.Agents))
		for i := range f.Agents {
			actors[i] = newActor(f.Seed, &f.Agents[i], &pending)
		}
		var due []place
		for minute := from.UTC().Truncate(time.Minute).
			Add(-longestSession); minute.Before(to); minute = minute.Add(time.Minute) {
			for _, a := range actors {
				a.begin(minute)
			}
			end := minute.Add(time.Minute)
			due = due[:0]
			for i := range pending {
				if t := pending[i].Time; t.Before(end) && t.Before(to) && !t.Before(from) {
					due = append(due, place{t.UnixMicro(), i})
				}
			}
			slices.SortFunc(due, place.compare)
			for _, p := range due {
				if !yield(&pending[p.index]) {
					return
				}
			}
			pending = slices.DeleteFunc(pending, func(r Request) bool { return r.Time.Before(end) })
		}
	}
}

// place is what requests are sorted by, since they are too large to move about.
type place struct {
	micros int64
	index  int
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.micros, other.micros), cmp.Compare(p.index, other.index))
}

// Bodies yields the same requests as native JSON, one a line and at most `lines`
// in a body. A body is overwritten by the next.
func (f Fleet) Bodies(from, to time.Time, lines int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var body []byte
		n := 0
		for r := range f.Requests(from, to) {
			body = append(r.AppendJSON(body), '\n')
			if n++; n == lines {
				if !yield(body) {
					return
				}
				body, n = body[:0], 0
			}
		}
		if n > 0 {
			yield(body)
		}
	}
}
