package reports

import (
	"context"
	_ "embed" // for the queries
	"fmt"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
)

var (
	//go:embed sql/destructive.sql
	destructiveSQL string
	//go:embed sql/conflicting_keys.sql
	conflictingKeysSQL string
	//go:embed sql/principals.sql
	principalsSQL string
)

const (
	// routesPerAgent bounds the report where paths hold names that are not taken for ids.
	routesPerAgent = 20
	// keysPerQuery bounds the memory of one query.
	keysPerQuery = 6_000_000
)

// DestructiveRoute is one agent's destructive writes of one operation.
type DestructiveRoute struct {
	metrics.AgentKey
	// Operation is empty in the sum of an agent's operations past the first 20.
	Operation string `json:"operation" ch:"operation"`
	Method    string `json:"method" ch:"method"`
	Route     string `json:"route" ch:"route"`
	Writes    uint64 `json:"writes" ch:"writes"`
	Succeeded uint64 `json:"succeeded" ch:"successes"`
	// Tokens is nil unless the service's log shows both steps of a confirmation.
	Tokens *RouteTokens `json:"tokens"`
}

// RouteTokens says what tokens the successful writes on a route came with.
type RouteTokens struct {
	// Asked means that some caller was issued a token on the route, or presented one.
	Asked     bool   `json:"asked" ch:"asks_for_token"`
	Issued    uint64 `json:"issued" ch:"first_steps"`
	Presented uint64 `json:"presented" ch:"confirmed"`
	// Tokenless did neither, although the route asks for a token.
	Tokenless     uint64     `json:"tokenless" ch:"tokenless"`
	LastTokenless *time.Time `json:"last_tokenless" ch:"last_tokenless"`
}

// readRequests reads what the counts cannot tell. Each step passes over the agents that have yet to be counted.
func (d *draft) readRequests(ctx context.Context) error {
	d.report.Destructive = []DestructiveRoute{}
	if d.report.Coverage.RequestsExpired || len(d.agents) == 0 {
		return nil
	}
	for _, a := range d.agents {
		a.UnresolvedWrites, a.PrincipalCount = new(uint64), new(uint64)
		if tokenlessWrites.visible(a.NotVisible) {
			a.TokenlessWrites = new(uint64)
		}
		if conflictingKeys.visible(a.NotVisible) {
			a.ConflictingKeys = new(uint64)
		}
	}
	for _, read := range []func(context.Context) error{
		d.readDestructive, d.readUnresolved, d.readConflictingKeys, d.readPrincipals,
	} {
		if err := read(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) readDestructive(ctx context.Context) error {
	type row struct {
		DestructiveRoute
		RouteTokens
	}
	listed, rest := map[*Agent]int{}, map[*Agent]int{}
	routes := d.report.Destructive
	err := store.Each(ctx, d.DB, destructiveSQL, d.Args(d.over.Args()...), func(r *row) error {
		a, route := d.agents[r.AgentKey], r.DestructiveRoute
		if a == nil {
			return nil
		}
		if a.TokenlessWrites != nil {
			route.Tokens = new(r.RouteTokens)
			*a.TokenlessWrites += r.Tokenless
		}
		r.LastTokenless = nil // or the next row would keep it
		switch listed[a]++; {
		case listed[a] <= routesPerAgent:
			routes = append(routes, route)
		case listed[a] == routesPerAgent+1:
			route.Operation, route.Method, route.Route = "", "", ""
			rest[a], routes = len(routes), append(routes, route)
		default:
			routes[rest[a]].add(route)
		}
		return nil
	})
	if d.report.Destructive = routes; err != nil {
		return fmt.Errorf("reading destructive writes: %w", err)
	}
	return nil
}

func (r *DestructiveRoute) add(other DestructiveRoute) {
	r.Writes, r.Succeeded = r.Writes+other.Writes, r.Succeeded+other.Succeeded
	if t, more := r.Tokens, other.Tokens; t != nil {
		t.Asked = t.Asked || more.Asked
		t.Issued, t.Presented, t.Tokenless = t.Issued+more.Issued, t.Presented+more.Presented,
			t.Tokenless+more.Tokenless
		if more.LastTokenless != nil { // then so has r, which came first
			t.LastTokenless = new(moment.Later(*t.LastTokenless, *more.LastTokenless))
		}
	}
}

func (d *draft) readUnresolved(ctx context.Context) error {
	counts, err := retries.NewReader(d.DB, d.Numbers).UnresolvedCounts(ctx, d.Filter, d.over, d.Now)
	for key, a := range d.agents {
		*a.UnresolvedWrites = counts[key]
	}
	return err
}

func (d *draft) readConflictingKeys(ctx context.Context) error {
	var keyed uint64
	for _, a := range d.agents {
		if a.ConflictingKeys != nil {
			keyed += a.Counts[metrics.Writes] - a.Counts[metrics.WritesWithoutKey]
		}
	}
	type row struct {
		metrics.AgentKey
		Keys uint64 `ch:"keys"`
	}
	shares := (keyed + keysPerQuery - 1) / keysPerQuery
	for share := range shares {
		args := d.Args(d.over.Args(clickhouse.Named("shares", shares), clickhouse.Named("share", share))...)
		if err := store.Each(ctx, d.DB, conflictingKeysSQL, args, func(r *row) error {
			if a := d.agents[r.AgentKey]; a != nil && a.ConflictingKeys != nil {
				*a.ConflictingKeys += r.Keys
			}
			return nil
		}); err != nil {
			return fmt.Errorf("finding keys sent with different bodies: %w", err)
		}
	}
	return nil
}

func (d *draft) readPrincipals(ctx context.Context) error {
	type row struct {
		metrics.AgentKey
		Count      uint64   `ch:"principal_count"`
		Principals []string `ch:"principals"`
	}
	if err := store.Each(ctx, d.DB, principalsSQL, d.Args(d.over.Args()...), func(r *row) error {
		if a := d.agents[r.AgentKey]; a != nil {
			*a.PrincipalCount = r.Count
			if !d.report.forVendor() { // some may be the accounts of others who use this id
				a.Principals = append(a.Principals, r.Principals...)
			}
		}
		return nil
	}); err != nil {
		return fmt.Errorf("reading principals: %w", err)
	}
	return nil
}
