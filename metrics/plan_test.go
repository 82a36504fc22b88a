package metrics

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func minutes(from, to int) Range {
	start := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	return Range{start.Add(time.Duration(from) * time.Minute), start.Add(time.Duration(to) * time.Minute)}
}

func TestOneLateAgentDoesNotMakeTheOthersStale(t *testing.T) {
	live, late := AgentKey{"api", "live"}, AgentKey{"api", "late"}
	s := stale{}
	s.add(live, minutes(5000, 5001), 0)
	s.add(live, minutes(5001, 5002), 0)
	s.add(late, minutes(0, 1440), 0)

	want := []cohort{{{live, minutes(5000, 5002)}}, {{late, minutes(0, 1440)}}}
	if diff := cmp.Diff(want, cohort(s.tasks()).byLateness()); diff != "" {
		t.Error(diff)
	}
}

func TestSlicesAreNewestFirstAndBounded(t *testing.T) {
	s := size{minutes: map[time.Time]uint64{}}
	for minute, rows := range map[int]uint64{9: 40, 7: 60, 6: 1, 3: 500, 2: 5} {
		s.minutes[minutes(minute, 0).From] = rows
	}

	want := []slice{{minutes(7, 10), 100}, {minutes(6, 7), 1}, {minutes(3, 4), 500}, {minutes(2, 3), 5}}
	if diff := cmp.Diff(want, s.slices(100, time.Minute), cmp.AllowUnexported(slice{})); diff != "" {
		t.Error(diff)
	}
}

func TestAFewAgentsThatBeganLaterJoinTheMany(t *testing.T) {
	s := stale{}
	for _, agent := range []string{"a", "c", "d"} {
		s.add(AgentKey{"api", agent}, minutes(0, 30), 0)
	}
	s.add(AgentKey{"api", "b"}, minutes(20, 30), 0)

	if diff := cmp.Diff([]cohort{s.tasks()}, cohort(s.tasks()).byLateness()); diff != "" {
		t.Error(diff)
	}
}
