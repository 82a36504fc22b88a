package metrics

import (
	"context"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// MostNewcomers bounds a service's newcomers, and mostFirstApplied an agent's operations.
const MostNewcomers, mostFirstApplied = 5000, 1000

// AgentsSeen returns, in order, the agents whose last request was at or after some time.
func (r *Reader) AgentsSeen(ctx context.Context, f Filter, since time.Time) (agents []AgentKey, err error) {
	args := f.Args(clickhouse.Named("since", since))
	err = each(ctx, r, "agents_seen", nil, args, func(agent *AgentKey) { agents = append(agents, *agent) })
	return agents, err
}

// LifetimesOf returns the lifetimes of some agents, and of all whose ids are one of the stems once an ending,
// which is a regular expression, is taken off. They are in the order of their first requests.
func (r *Reader) LifetimesOf(ctx context.Context, agents, stems []AgentKey, ending string) (all []Lifetime, err error) {
	args := []any{clickhouse.Named("ending", ending)}
	err = eachMarked(ctx, r, slices.Concat(agents, stems), "lifetimes_of", len(stems) > 0, args, func(life *Lifetime) {
		all, life.FirstWrite = append(all, *life), nil
	})
	return all, err
}

// ServiceLifetimes returns when one service, or each, was first seen and last heard from.
func (r *Reader) ServiceLifetimes(ctx context.Context, service string) (all []Lifetime, err error) {
	err = each(ctx, r, "service_lifetimes", nil, Filter{Service: service}.Args(), func(life *Lifetime) {
		all = append(all, *life)
	})
	return all, err
}

// Newcomers returns the latest agents of one service, or of each, that were
// first seen at or after some time and whose ids match a regular expression.
func (r *Reader) Newcomers(
	ctx context.Context, service, ending string, since time.Time,
) (map[string][]Lifetime, error) {
	newcomers := map[string][]Lifetime{}
	args := Filter{Service: service}.Args(
		clickhouse.Named("ending", ending), clickhouse.Named("since", since), clickhouse.Named("most", MostNewcomers))
	return newcomers, each(ctx, r, "newcomers", nil, args, func(life *Lifetime) {
		newcomers[life.Service], life.FirstWrite = append(newcomers[life.Service], *life), nil
	})
}

// FirstApplied visits the minute in which each of some agents first applied each destructive operation.
func (r *Reader) FirstApplied(ctx context.Context, agents []AgentKey, visit func(AgentKey, string, time.Time)) error {
	type row struct {
		AgentKey
		Operation string    `ch:"operation"`
		First     time.Time `ch:"first"`
	}
	args := []any{clickhouse.Named("most", mostFirstApplied)}
	return eachMarked(ctx, r, agents, "first_applied", nil, args, func(r *row) {
		visit(r.AgentKey, r.Operation, r.First)
	})
}
