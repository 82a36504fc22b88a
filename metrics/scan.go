package metrics

import (
	"context"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Match narrows requests by exact values. An empty field matches all.
type Match struct {
	Operation, Target, Principal, Outcome string
	// Statuses are the first that matches and the first that no longer does.
	Statuses [2]uint16
}

// Outcomes returns every outcome that a request can have.
func Outcomes() []string { return []string{"succeeded", "failed", "uncertain"} }

// scan is what the templates in sql/request_scan.sql take.
type scan struct {
	Only  sqlCount
	Newer bool
	By    Grouping
	// AmongWriters spares reading the agents that the counts show not to have written under the principal.
	AmongWriters bool
	Most         int
}

func (q RequestQuery) scan() scan {
	isKept := slices.Contains(ByPrincipal.Counts(), q.Only)
	return scan{Only: sqlCount{q.Only}, AmongWriters: isKept && q.Principal != "" && q.AgentID == "", Most: namesPerRow}
}

func (q RequestQuery) scanArgs(over Range, limit int) []any {
	return over.Args(q.Filter.Args(
		clickhouse.Named("operation", q.Operation), clickhouse.Named("target", q.Target),
		clickhouse.Named("principal", q.Principal), clickhouse.Named("outcome", q.Outcome),
		clickhouse.Named("least_status", q.Statuses[0]),
		clickhouse.Named("most_status", q.Statuses[1]-1), // zero wraps around to the greatest
		clickhouse.Named("cursor_time", q.After.Time), clickhouse.Named("cursor_identity", q.After.Identity),
		clickhouse.Named("limit", limit))...)
}

// findByScan goes back in growing steps, so that a page of common requests reads few of them.
func (r *Reader) findByScan(ctx context.Context, q RequestQuery, limit int) ([]Request, error) {
	var found []place
	rest := q.Range
	for _, length := range []time.Duration{15 * time.Minute, 4 * time.Hour, 72 * time.Hour, q.To.Sub(q.From)} {
		step := rest.intersection(Range{rest.To.Add(-length), rest.To})
		if step.empty() || len(found) == limit {
			break
		}
		args := q.scanArgs(step, limit-len(found))
		if err := each(ctx, r, "nearest_requests", q.scan(), args, func(p *place) {
			found = append(found, *p)
		}); err != nil {
			return nil, err
		}
		rest.To = step.From
	}
	return r.requestsAt(ctx, q, found)
}

// NewerRequests returns the page on the other side of the query's cursor, which is included, newest first.
func (r *Reader) NewerRequests(ctx context.Context, q RequestQuery) ([]Request, error) {
	var found []place
	newer := q.scan()
	newer.Newer = true
	if err := each(ctx, r, "nearest_requests", newer, q.scanArgs(q.Range, q.Limit), func(p *place) {
		found = append(found, *p)
	}); err != nil {
		return nil, err
	}
	return r.requestsAt(ctx, q, found)
}

func (r *Reader) requestsAt(ctx context.Context, q RequestQuery, places []place) ([]Request, error) {
	requests := []Request{}
	if len(places) == 0 {
		return requests, nil
	}
	err := r.selectAmong(ctx, &requests, "requests", requestSearch{Filter: q.Filter, Only: sqlCount{q.Only}}, places)
	return requests, err
}

// Grouping is a field by which requests are grouped. It is also the name of its column.
type Grouping string

// The groupings.
const (
	GroupByOperation Grouping = "operation"
	GroupByTarget    Grouping = "target"
	GroupByAgent     Grouping = "agent_id"
	GroupByOutcome   Grouping = "outcome"
)

// Groups sums up some requests.
type Groups struct {
	// Largest are the first few of Distinct groups.
	Largest  []Group
	Distinct uint64    `ch:"all_groups"`
	Requests uint64    `ch:"all_requests"`
	First    time.Time `ch:"first"`
	Last     time.Time `ch:"last"`
}

// Group is how many requests have one value.
type Group struct {
	Name     string
	Requests uint64
}

// Group sums up all the requests that a query matches. Its Limit is on the groups that are listed.
func (r *Reader) Group(ctx context.Context, q RequestQuery, by Grouping) (Groups, error) {
	type row struct {
		Groups
		Name string `ch:"name"`
		N    uint64 `ch:"n"`
	}
	var groups Groups
	q.After = Cursor{Time: q.To}
	grouped := q.scan()
	grouped.By = by
	err := each(ctx, r, "request_groups", grouped, q.scanArgs(q.Range, q.Limit),
		func(r *row) {
			largest := append(groups.Largest, Group{r.Name, r.N})
			groups = r.Groups
			groups.Largest = largest
		})
	return groups, err
}
