package metrics

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

// inspectionInterval is how long an inventory is trusted while nothing fails.
const inspectionInterval = time.Minute

// countingTables are those that the refresher reads or writes.
var countingTables = []string{"requests", "marks", "lifetimes", "counts_1m", "counts_10m", "counts_1h"}

// An inventory is what a pass needs to know of all that is stored. Nothing changes one.
type inventory struct {
	taken time.Time
	// kept are the days that have requests, and expired those that have only counts.
	kept, expired []time.Time
	detached      []store.DetachedPart
	// storming are the agents with so many retries in the look-back that even their new requests are slow to judge.
	storming map[AgentKey]bool
}

// damagedDays returns the days that have had a part of their requests detached.
func (v *inventory) damagedDays() (days []time.Time) {
	for _, part := range v.detached {
		if part.Table == "requests" && part.Day != nil && !slices.ContainsFunc(days, part.Day.Equal) {
			days = append(days, *part.Day)
		}
	}
	return days
}

// args binds the durations, and as `gaps` the days that have lost requests, followed by more.
func (v *inventory) args(config Config, more ...any) []any {
	return config.Args(append(more, namedDays("gaps", slices.Concat(v.expired, v.damagedDays())))...)
}

// namedDays binds days as Unix times.
func namedDays(name string, days []time.Time) any {
	seconds := make([]int64, len(days))
	for i, day := range days {
		seconds[i] = day.Unix()
	}
	return clickhouse.Named(name, seconds)
}

// storage remembers the last inventory.
type storage struct {
	mu   sync.Mutex
	last *inventory
}

func (s *storage) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = nil
}

func (r *Refresher) inventory(ctx context.Context) (*inventory, error) {
	r.storage.mu.Lock()
	defer r.storage.mu.Unlock()
	if last := r.storage.last; last != nil && time.Since(last.taken) < inspectionInterval {
		return last, nil
	}
	days, err := r.db.Days(ctx, "requests", "counts_1m")
	if err != nil {
		return nil, err
	}
	v := &inventory{taken: time.Now(), kept: days["requests"], storming: map[AgentKey]bool{}}
	v.expired = slices.DeleteFunc(days["counts_1m"], func(day time.Time) bool {
		return slices.ContainsFunc(v.kept, day.Equal)
	})
	// Counting goes on without the rest, which a server's grants or the damage itself may keep from being read.
	if v.detached, err = r.db.DetachedParts(ctx, countingTables...); err != nil && !store.IsDenied(err) {
		return nil, err
	}
	args := r.config.Load().Args(clickhouse.Named("retries", 2*r.limits.sliceRows))
	if err := store.Each(ctx, r.db, query("storming", nil), args, func(agent *AgentKey) error {
		v.storming[*agent] = true
		return nil
	}); err != nil && !store.IsAboutTheData(err) {
		return nil, fmt.Errorf("finding agents in a storm: %w", err)
	}
	r.storage.last = v
	return v, nil
}

// withoutDamage calls do, and again for as long as it fails on a part that proves damaged and is set aside.
// A damaged part would otherwise fail every agent's queries, since all read the day's tokens.
func (r *Refresher) withoutDamage(ctx context.Context, do func() error) error {
	for {
		err := do()
		if !store.IsAboutTheData(err) || store.IsOutOfMemory(err) {
			return err
		}
		// If that fails too, the first error is still the one to act on.
		if detached, _ := r.db.SetAsideDamage(ctx, err.Error(), countingTables...); !detached {
			return err
		}
		r.storage.forget()
		r.postponed.Ring() // the background lane reports it
	}
}
