package alerts

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/store"
)

// Each stored type lists pointers to its fields, in the order of its columns, for
// reading and writing alike. The driver's struct tags cannot take named string types.

// selectAll returns a query's rows, each scanned into the fields of a T. It sees
// every row of table that was acknowledged before the call, on any replica.
func selectAll[T any](
	ctx context.Context, m *Monitor, table string, fields func(*T) []any, query string, args ...any,
) (all []T, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading %s: %w", table, err)
		}
	}()
	if _, err := m.db.Shards(ctx, table); err != nil {
		return nil, err
	}
	return selectRows(ctx, m, fields, query, args...)
}

func selectRows[T any](
	ctx context.Context, m *Monitor, fields func(*T) []any, query string, args ...any,
) (all []T, err error) {
	rows, err := m.db.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for all = []T{}; rows.Next(); {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// insertAll stores rows as one block. into names the table and its columns.
func insertAll[T any](ctx context.Context, db *store.DB, into string, fields func(*T) []any, rows []*T) error {
	if len(rows) == 0 {
		return nil
	}
	return db.Insert(ctx, into, func(batch store.Batch) error {
		for _, row := range rows {
			if err := batch.Append(fields(row)...); err != nil {
				return err
			}
		}
		return nil
	})
}

// jsonColumn keeps what it points to in a String column.
type jsonColumn struct{ pointer any }

func (j jsonColumn) Value() (driver.Value, error) { return json.Marshal(j.pointer) }

func (j jsonColumn) UnmarshalBinary(text []byte) error { return json.Unmarshal(text, j.pointer) }

// severityColumn keeps a severity in a String column.
type severityColumn struct{ *rules.Severity }

func (s severityColumn) Value() (driver.Value, error) { return s.String(), nil }

func (s severityColumn) UnmarshalBinary(text []byte) error { return s.UnmarshalText(text) }
