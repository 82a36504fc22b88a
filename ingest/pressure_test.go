package ingest

import (
	"math/rand/v2"
	"testing"
	"time"
)

// pressings gives an agent some harm in each second from a start, and returns the seconds at which it was pressing.
func pressings(all *pressures, from, to int, harm func() float32) (seconds []int) {
	start := time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)
	for second := from; second < to; second++ {
		now := start.Add(time.Duration(second) * time.Second)
		if h := harm(); h > 0 && all.add(1, h, now) {
			seconds = append(seconds, second)
		}
		if second%60 == 0 {
			all.forget(now)
		}
	}
	return seconds
}

func TestALoopIsPressingAsItGrowsAndAHabitIsNot(t *testing.T) {
	all, random := &pressures{byAgent: map[uint64]pressure{}}, rand.New(rand.NewPCG(1, 1))
	habit := func() float32 { return float32(random.IntN(3)) }

	if first := pressings(all, 0, 600, habit); len(first) == 0 || first[0] > 40 {
		t.Errorf("a new agent that deletes once a second was pressing at %v", first)
	}
	if later := pressings(all, 600, 4200, habit); len(later) > 3 {
		t.Errorf("in an hour of the same, it was pressing at %v", later)
	}
	if loop := pressings(all, 4200, 4230, func() float32 { return 20 }); len(loop) < 3 || loop[0] > 4202 {
		t.Errorf("when it began to loop at 4200, it was pressing at %v", loop)
	}
	if pressings(all, 4230, 30_000, func() float32 { return 0 }); len(all.byAgent) > 0 {
		t.Errorf("hours later it is still known: %v", all.byAgent)
	}
}
