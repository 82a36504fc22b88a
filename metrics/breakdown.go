package metrics

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Dimension is a way in which some counts are also kept in parts. Each is a Nested column
// in every table of counts, with `name` and an array for each count that declares it.
type Dimension uint8

// The dimensions.
const (
	ByOperation Dimension = 1 << iota
	// ByPrincipal covers the writes that name one.
	ByPrincipal
)

// namesPerRow bounds a row's parts, since operations and principals can be endless.
// The names that are left out are in the row's totals alone.
const namesPerRow = 100

// String returns the name of the dimension's column.
func (d Dimension) String() string {
	if d == ByPrincipal {
		return "principals"
	}
	return "operations"
}

// ranking says which names are kept where some must be left out: those with most of the first count, and so on.
func ranking() []Count {
	return []Count{GuardedApplied, DestructiveApplied, DestructiveWrites, Requests, Writes}
}

// Counts returns the counts that are kept in this way. Those of ranking come first.
func (d Dimension) Counts() []Count {
	first := ranking()
	ranked := append(first, countsWhere(func(c Count) bool { return !slices.Contains(first, c) })...)
	return slices.DeleteFunc(ranked, func(c Count) bool { return catalogue[c].by&d == 0 })
}

// sqlDimension is a dimension as a template sees it. It prints as the name of its column.
type sqlDimension struct {
	Dimension
	Counts []sqlCount
	Most   int
}

func sqlDimensions() []sqlDimension {
	return []sqlDimension{ByOperation.sql(), ByPrincipal.sql()}
}

func (d Dimension) sql() sqlDimension { return sqlDimension{d, sqlCounts(d.Counts()), namesPerRow} }

// Sums returns the expression for the Counts of a Part.
func (d sqlDimension) Sums() string { return packedSums(d.Dimension.Counts()...) }

// Part is the counts of one operation or principal of one agent. Only those of its Dimension are set.
type Part struct {
	AgentKey
	Name   string `ch:"name"`
	Counts Counts `ch:"counts"`
}

// Breakdown returns up to limit parts of each agent's counts over a range, the most destructive first.
func (r *Reader) Breakdown(ctx context.Context, by Dimension, f Filter, over Range, limit int) ([]Part, error) {
	var parts []Part
	args := f.Args(over.Args(clickhouse.Named("limit", limit))...)
	if err := r.db.Select(ctx, &parts, query("breakdown", by.sql()), args...); err != nil {
		return nil, fmt.Errorf("reading counts by %s: %w", by, err)
	}
	return parts, nil
}
