package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/internal/store"
)

// refresh recomputes every count that the inserted requests can change, on each shard.
func (r *Refresher) refresh(ctx context.Context, config Config, inserted stale) error {
	shards, err := r.db.Shards(ctx, "requests", "counts_1m", "counts_10m")
	if err != nil {
		return err
	}
	affected, err := r.affected(ctx, config, inserted)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, shard := range shards {
		group.Go(func() error {
			// Ages first, so that no agent is judged in the wrong phase while its history is being counted.
			if err := eachCohort(ctx, inserted, func(ctx context.Context, c cohort) error {
				return shard.Exec(ctx, query("lifetimes", nil), c.Args()...)
			}); err != nil {
				return fmt.Errorf("updating lifetimes: %w", err)
			}
			return eachCohort(ctx, affected, func(ctx context.Context, c cohort) error {
				return r.recount(ctx, shard, config, c.Range)
			})
		})
	}
	return group.Wait()
}

// eachCohort calls do with each cohort's agents as the table `marked`.
func eachCohort(ctx context.Context, s stale, do func(context.Context, cohort) error) error {
	for _, c := range s.cohorts() {
		ctx, err := WithAgents(ctx, c.agents)
		if err != nil {
			return err
		}
		if err := do(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// affected returns all that inserted requests can change: their own agents'
// requests for a look-back after them, and anyone's use of a token that they issue.
func (r *Refresher) affected(ctx context.Context, config Config, inserted stale) (stale, error) {
	affected := stale{}
	for agent, ranges := range inserted {
		for _, minutes := range ranges {
			minutes.To = minutes.To.Add(time.Duration(config.LookBack))
			affected.add(agent, minutes.Widen(time.Minute), 0)
		}
	}
	type presenter struct {
		AgentKey
		First time.Time `ch:"first"`
		Last  time.Time `ch:"last"`
	}
	err := eachCohort(ctx, inserted, func(ctx context.Context, c cohort) error {
		return store.Each(ctx, r.db, query("presenters", nil), config.args(c.Args()...), func(p *presenter) error {
			affected.add(p.AgentKey, Range{p.First, p.Last.Add(time.Microsecond)}.Widen(time.Minute), 0)
			return nil
		})
	})
	if err != nil {
		return nil, fmt.Errorf("finding who presented new tokens: %w", err)
	}
	return affected, nil
}

// recount replaces the counts of the agents in `marked` on one shard, newest first.
func (r *Refresher) recount(ctx context.Context, shard store.Node, config Config, whole Range) error {
	var minutes []minuteSize
	if err := shard.Select(ctx, &minutes, `
		SELECT toStartOfMinute(time) AS start, count() AS rows FROM requests
		WHERE time >= {from:DateTime64(6, 'UTC')} AND time < {to:DateTime64(6, 'UTC')} AND (service, agent_id) IN marked
		GROUP BY start ORDER BY start DESC`, whole.Args()...); err != nil {
		return fmt.Errorf("sizing a refresh: %w", err)
	}
	classify := query("count", nil)
	for _, s := range slice(minutes, r.sliceRows) {
		if err := r.write(ctx, shard, classify, config.args(s.Args(clickhouse.Named("database", r.db.Name()))...)); err != nil {
			return fmt.Errorf("counting from %s to %s: %w", s.From.Format(time.RFC3339), s.To.Format(time.RFC3339), err)
		}
		for i, coarser := range tiers()[1:] {
			if err := r.write(ctx, shard, query("rollup", nil), s.Widen(coarser.step).Args(
				clickhouse.Named("finer", tiers()[i].table), clickhouse.Named("coarser", coarser.table),
				clickhouse.Named("seconds", int(coarser.step.Seconds())))); err != nil {
				return fmt.Errorf("summing into %s: %w", coarser.table, err)
			}
		}
	}
	return nil
}

// write runs an insert whose rows are versioned by the database's clock, taken
// before the read. So of two rows, the one that saw more requests wins.
func (r *Refresher) write(ctx context.Context, shard store.Node, insert string, args []any) error {
	now, err := r.db.Now(ctx)
	if err != nil {
		return err
	}
	r.mu.Lock()
	if !now.After(r.lastVersion) { // the clock was set back
		now = r.lastVersion.Add(time.Microsecond)
	}
	r.lastVersion = now
	r.mu.Unlock()
	return shard.Exec(ctx, insert, append(args, clickhouse.Named("version", now))...)
}

// A tier is a table of counts with one row for each agent and step.
type tier struct {
	table string
	step  time.Duration
}

func tiers() []tier {
	return []tier{{"counts_1m", time.Minute}, {"counts_10m", 10 * time.Minute}, {"counts_1h", time.Hour}}
}
