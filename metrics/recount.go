package metrics

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/internal/store"
)

// The queries of a pass. Each needs the cohort's agents as the table `marked`.

// takeIn updates lifetimes, and adds all that inserted requests can change to the work: their
// own agents' requests for a look-back after them, and anyone's use of a token that they issue.
func (p *pass) takeIn(ctx context.Context, c cohort) error {
	span := c.span()
	if err := p.onEachShard(func(shard store.Node) error {
		return shard.Exec(ctx, query("lifetimes", nil), span.Args()...)
	}); err != nil {
		return fmt.Errorf("updating lifetimes: %w", err)
	}
	type presenter struct {
		AgentKey
		First time.Time `ch:"first"`
		Last  time.Time `ch:"last"`
	}
	if err := store.Each(ctx, p.db, query("presenters", nil), p.config.Args(span.Args()...), func(r *presenter) error {
		p.todo[recount].add(r.AgentKey, Range{r.First, r.Last.Add(time.Microsecond)}.Widen(time.Minute), 0)
		return nil
	}); err != nil {
		return fmt.Errorf("finding who presented new tokens: %w", err)
	}
	for _, t := range c {
		t.To = t.To.Add(time.Duration(p.config.LookBack))
		p.todo[recount].add(t.AgentKey, t.Widen(time.Minute), 0)
	}
	return nil
}

func (p *pass) measure(ctx context.Context, c cohort) (size, error) {
	type row struct {
		AgentKey
		OfMinute bool      `ch:"of_minute"`
		Start    time.Time `ch:"start"`
		Rows     uint64    `ch:"rows"`
		Urgent   bool      `ch:"urgent"`
	}
	s := size{map[time.Time]uint64{}, map[AgentKey]uint64{}, map[AgentKey]bool{}}
	var merging sync.Mutex
	if err := p.onEachShard(func(shard store.Node) error {
		return store.Each(ctx, shard, query("size", nil), c.span().Args(), func(r *row) error {
			merging.Lock()
			defer merging.Unlock()
			if start := r.Start.UTC(); r.OfMinute {
				s.minutes[start] = max(s.minutes[start], r.Rows)
			} else {
				s.agents[r.AgentKey], s.urgent[r.AgentKey] = r.Rows, r.Urgent
			}
			return nil
		})
	}); err != nil {
		return s, fmt.Errorf("sizing a refresh: %w", err)
	}
	return s, nil
}

// replace counts the cohort's minutes again, at every tier. It has at most so many rows.
func (p *pass) replace(ctx context.Context, s step, c cohort, rows uint64) error {
	span := c.span()
	stored, err := p.inventory(ctx)
	if err != nil {
		return err
	}
	return p.onEachShard(func(shard store.Node) error {
		version, err := p.nextVersion(ctx)
		if err != nil {
			return err
		}
		judged, cuts, err := p.cut(ctx, shard, span, rows)
		if err != nil {
			return err
		}
		count := query("count", judged)
		ctx := clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{
			"max_query_size": 2 * len(count), "max_ast_elements": 2 * len(count),
			"parallel_view_processing": 1, // or the view on counts_1m would keep the whole query to one thread
			// Endless operations make a group of each request.
			"max_bytes_before_external_group_by": 400 << 20, "max_bytes_before_external_sort": 200 << 20,
		}))
		if err := shard.Exec(ctx, count, span.Args(stored.args(p.config,
			version, clickhouse.Named("cuts", cuts), clickhouse.Named("database", p.db.Name()),
			clickhouse.Named("may_fall", s == recountRemoved))...)...); err != nil {
			return err
		}
		return p.rollUp(ctx, shard, span)
	})
}

// clues is the row of sql/clues.sql.
type clues struct {
	Failures bool `ch:"failures"`
	Bodies   bool `ch:"bodies"`
	Keys     bool `ch:"keys"`
	Refusals bool `ch:"refusals"`
	Tokens   bool `ch:"tokens"`
	Waits    bool `ch:"waits"`
}

// A judgedSlice is what sql/classify.sql takes.
type judgedSlice struct {
	Number int
	clues
}

// cut returns the slices in which some rows are to be judged, and their edges in Unix microseconds. There is no slice
// if none needs it. One agent's minute is one row of counts, so a very full one is judged in pieces.
func (p *pass) cut(ctx context.Context, shard store.Node, span Range, rows uint64) ([]judgedSlice, []int64, error) {
	var found clues
	err := shard.QueryRow(ctx, query("clues", nil), p.config.Args(span.Args()...)...).ScanStruct(&found)
	if err != nil || found == (clues{}) {
		return nil, []int64{}, err
	}
	var inner []int64
	if rows > p.limits.sliceRows {
		args := span.Args(clickhouse.Named("rows", p.limits.sliceRows))
		if err := shard.QueryRow(ctx, query("cuts", nil), args...).Scan(&inner); err != nil {
			return nil, nil, fmt.Errorf("cutting up a minute: %w", err)
		}
	}
	edges := slices.Compact(slices.Concat([]int64{span.From.UnixMicro()}, inner, []int64{span.To.UnixMicro()}))
	judged := make([]judgedSlice, len(edges)-1)
	for i := range judged {
		judged[i] = judgedSlice{i, found}
	}
	return judged, edges, nil
}

// vacate zeroes the minutes whose requests have all been removed.
func (p *pass) vacate(ctx context.Context, c cohort) error {
	span := c.span()
	stored, err := p.inventory(ctx)
	if err != nil {
		return err
	}
	if err := p.onEachShard(func(shard store.Node) error {
		if err := p.write(ctx, shard, query("vacate", nil), span.Args(stored.args(p.config)...)); err != nil {
			return fmt.Errorf("emptying minutes: %w", err)
		}
		return p.rollUp(ctx, shard, span)
	}); err != nil {
		return err
	}
	p.announce(c, nil)
	return nil
}

func (p *pass) rollUp(ctx context.Context, shard store.Node, minutes Range) error {
	for i, coarser := range tiers()[1:] {
		if err := p.write(ctx, shard, query("rollup", nil), minutes.Widen(coarser.step).Args(
			clickhouse.Named("finer", tiers()[i].table), clickhouse.Named("coarser", coarser.table),
			clickhouse.Named("seconds", int(coarser.step.Seconds())))); err != nil {
			return fmt.Errorf("summing into %s: %w", coarser.table, err)
		}
	}
	return nil
}

func (p *pass) onEachShard(do func(store.Node) error) error {
	var group errgroup.Group
	for _, shard := range p.shards {
		group.Go(panics.Catch(func() error { return do(shard) }))
	}
	return group.Wait()
}

// write runs an insert of versioned rows.
func (r *Refresher) write(ctx context.Context, shard store.Node, insert string, args []any) error {
	version, err := r.nextVersion(ctx)
	if err != nil {
		return err
	}
	return shard.Exec(ctx, insert, append(args, version)...)
}

// nextVersion binds `version` to the database's clock. It is taken before anything
// that the rows rest on is read. So of two rows, the one that saw more requests wins.
func (r *Refresher) nextVersion(ctx context.Context) (any, error) {
	now, err := r.db.Now(ctx)
	if err != nil {
		return nil, err
	}
	r.versioning.Lock()
	defer r.versioning.Unlock()
	if !now.After(r.lastVersion) { // the clock was set back
		now = r.lastVersion.Add(time.Microsecond)
	}
	r.lastVersion = now
	return clickhouse.Named("version", now), nil
}

// A tier is a table of counts with one row for each agent and step.
type tier struct {
	table string
	step  time.Duration
}

func tiers() []tier {
	return []tier{{"counts_1m", time.Minute}, {"counts_10m", 10 * time.Minute}, {"counts_1h", time.Hour}}
}
