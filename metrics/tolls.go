package metrics

import (
	"context"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// OperationKey names an operation of a service.
type OperationKey struct {
	Service   string `json:"service" ch:"service"`
	Operation string `json:"operation" ch:"operation"`
}

// Toll is what one count comes to on one operation, over all agents.
type Toll struct {
	OperationKey
	Count Count
	Total uint64 `ch:"total"`
	// Agents is how many have more of it than chance would give, and Names the few with most.
	Agents uint64   `ch:"agents"`
	Names  []string `ch:"names"`
	// These are of all of the operation's requests.
	AllRequests uint64 `ch:"all_requests"`
	AllAgents   uint64 `ch:"all_agents"`
}

// Tolls returns, for each service and each of some counts that are kept by operation,
// up to limit operations on which most agents have it. An empty service means all.
func (r *Reader) Tolls(
	ctx context.Context, service string, over Range, of []Count, limit int,
) (tolls []Toll, err error) {
	const named = 3
	type row struct {
		Toll
		Place uint32 `ch:"place"`
	}
	parts := ByOperation.sql()
	parts.Counts = sqlCounts(slices.Compact(slices.Sorted(slices.Values(append([]Count{Requests, UnknownIDs}, of...)))))
	data := struct {
		Of      []Count
		Parts   sqlDimension
		Guessed Ratio
	}{of, parts, GuessedShare}
	args := Filter{Service: service}.Args(over.Args(clickhouse.Named("limit", limit),
		clickhouse.Named("named", named))...)
	err = each(ctx, r, "tolls", data, args, func(r *row) {
		r.Count, r.Names = of[r.Place-1], slices.Clone(r.Names)
		tolls = append(tolls, r.Toll)
	})
	return tolls, err
}

// Safeguarded returns the operations for which a dry run, a token or a confirmation was seen in some hours.
func (r *Reader) Safeguarded(ctx context.Context, service string, over Range) (map[OperationKey]bool, error) {
	seen := map[OperationKey]bool{}
	args := Filter{Service: service}.Args(over.Args()...)
	return seen, each(ctx, r, "safeguarded", nil, args, func(key *OperationKey) { seen[*key] = true })
}

// LoggedFields returns, for each service, the names of the fields that its log could hold on some day of a range or
// before. Besides those of Fields, they are error_code, error_category, retry_after and ratelimit_remaining.
func (r *Reader) LoggedFields(ctx context.Context, over Range) (map[string][]string, error) {
	logged := map[string][]string{}
	return logged, each(ctx, r, "fields_held", nil, nil, func(row *fieldsHeld) {
		for field, day := range row.Held {
			if day.Before(over.To) {
				logged[row.Service] = append(logged[row.Service], field)
			}
		}
	})
}
