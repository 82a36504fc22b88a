package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
)

// Reader reads the counts, and the requests behind them.
type Reader struct {
	db *store.DB
}

// NewReader returns a reader over db.
func NewReader(db *store.DB) *Reader { return &Reader{db: db} }

// Totals returns the counts of each agent that made a request in the range.
func (r *Reader) Totals(ctx context.Context, f Filter, over Range) (map[AgentKey]*Counts, error) {
	type row struct {
		AgentKey
		Counts Counts `ch:"counts"`
	}
	totals := map[AgentKey]*Counts{}
	err := store.Each(ctx, r.db,
		query("totals", "service, agent_id"),
		f.Args(over.Args()...), func(row *row) error {
			totals[row.AgentKey] = new(row.Counts)
			return nil
		})
	if err != nil {
		return nil, fmt.Errorf("reading counts: %w", err)
	}
	return totals, nil
}

// TotalsOf is Totals for some agents.
func (r *Reader) TotalsOf(ctx context.Context, agents []AgentKey, over Range) (map[AgentKey]*Counts, error) {
	totals := map[AgentKey]*Counts{}
	return totals, eachMarked(ctx, r, agents, "totals_of", nil, over.Args(), func(p *Point) {
		totals[p.AgentKey] = new(p.Counts)
	})
}

// ServiceTotals returns the counts of each service over all its agents. An empty service means all.
func (r *Reader) ServiceTotals(ctx context.Context, service string, over Range) (map[string]*Counts, error) {
	return r.serviceTotals(ctx, Filter{Service: service}, over)
}

func (r *Reader) serviceTotals(ctx context.Context, f Filter, over Range) (map[string]*Counts, error) {
	type row struct {
		Service string `ch:"service"`
		Counts  Counts `ch:"counts"`
	}
	totals := map[string]*Counts{}
	err := store.Each(ctx, r.db, query("totals", "service"),
		f.Args(over.Args()...), func(row *row) error {
			totals[row.Service] = new(row.Counts)
			return nil
		})
	if err != nil {
		return nil, fmt.Errorf("reading the counts of services: %w", err)
	}
	return totals, nil
}

// Sum adds up the counts of the agents that f matches. A field is not visible if it is for none
// of their services. With no request at all, zero is true.
func (r *Reader) Sum(ctx context.Context, f Filter, over Range) (sum Numbers, err error) {
	services, err := r.serviceTotals(ctx, f, over)
	if err != nil || len(services) == 0 {
		return sum, err
	}
	visibility, err := r.Visibility(ctx)
	sum.NotVisible = AllFields
	for service, counts := range services {
		sum.Counts.Add(counts)
		sum.NotVisible &= visibility.Numbers(service, over.To, counts).NotVisible
	}
	return sum, err
}

// Point is one agent's counts over one step of a series.
type Point struct {
	AgentKey
	Start  time.Time `ch:"period"`
	Counts Counts    `ch:"counts"`
}

// Series streams counts in steps of whole minutes from over.From, in time
// order. Steps with no requests are left out. A point is overwritten by the next.
func (r *Reader) Series(ctx context.Context, f Filter, over Range, step time.Duration, visit func(*Point) error) error {
	var table string
	for _, t := range tiers() {
		if step%t.step == 0 && over.From.Equal(over.From.Truncate(t.step)) && over.To.Equal(over.To.Truncate(t.step)) {
			table = t.table
		}
	}
	if table == "" || step <= 0 {
		return fmt.Errorf("a series from %s in steps of %s is not in whole minutes", over.From, step)
	}
	// A few steps at a time, so that sorting a long series takes bounded memory.
	chunk := max(step, (6 * time.Hour).Truncate(step))
	if f.AgentID != "" || step >= time.Hour {
		chunk = step * 2000
	}
	series := `
		SELECT service, agent_id, start - (start - {from:DateTime('UTC')}) % {step:UInt32} AS period, ` + packedSums() +
		` AS counts
		FROM ` + table + ` FINAL
		WHERE start >= {from:DateTime('UTC')} AND start < {to:DateTime('UTC')} AND requests > 0 AND ` + FilterSQL + `
		GROUP BY service, agent_id, period ORDER BY period, service, agent_id`
	for from := over.From; from.Before(over.To); from = from.Add(chunk) {
		part := Range{from, from.Add(min(chunk, over.To.Sub(from)))}
		if err := store.Each(ctx, r.db, series, f.Args(part.Args(clickhouse.Named("step", int64(step.Seconds())))...),
			visit); err != nil {
			return fmt.Errorf("reading a series of counts: %w", err)
		}
	}
	return nil
}

// Lifetime is when an agent was first and last seen. It outlives retention.
type Lifetime struct {
	AgentKey
	FirstRequest time.Time  `ch:"first_request"`
	FirstWrite   *time.Time `ch:"first_write"` // nil if it has only read
	LastRequest  time.Time  `ch:"last_request"`
	// LastHeard is LastRequest, but that a request stamped ahead of its arrival counts as of its arrival.
	LastHeard time.Time `ch:"last_heard"`
}

// Lifetimes returns every agent that was ever counted, in order.
func (r *Reader) Lifetimes(ctx context.Context, f Filter) ([]Lifetime, error) {
	var lifetimes []Lifetime
	if err := r.db.Select(ctx, &lifetimes, `
		SELECT service, agent_id,
			min(first_request) AS first_request, min(first_write) AS first_write, max(last_request) AS last_request,
			max(last_heard) AS last_heard
		FROM lifetimes WHERE `+FilterSQL+` GROUP BY service, agent_id ORDER BY service, agent_id`,
		f.Args()...); err != nil {
		return nil, fmt.Errorf("reading lifetimes: %w", err)
	}
	return lifetimes, nil
}
