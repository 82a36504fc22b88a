// Package contract says how an API and its agents get along, beyond what the rules flag: what the API's owner
// should change (operations.go), and what each agent ran into (conduct.go). It only reads.
package contract

import (
	"context"
	"embed"
	"fmt"

	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

// Reader reads from a database, under one configuration.
type Reader struct {
	DB *store.DB
	// Services give the OpenAPI documents, and the routes of capabilities.
	Services map[string]request.ServiceConfig
}

// A reading is one use of a Reader.
type reading struct {
	db          *store.DB
	counts      *metrics.Reader
	conventions *request.Conventions
	over        metrics.Range
}

func (r Reader) begin(over metrics.Range) (*reading, error) {
	conventions, err := request.NewConventions(r.Services)
	return &reading{r.DB, metrics.NewReader(r.DB), conventions, over}, err
}

//go:embed sql
var sqlFiles embed.FS

// each streams the rows of a query in sql/. They all read `requests`.
func each[Row any](ctx context.Context, r *reading, name string, args []any, visit func(*Row)) error {
	query, err := sqlFiles.ReadFile("sql/" + name + ".sql")
	if err == nil {
		err = store.Each(ctx, r.db, string(query), r.over.Args(args...), func(row *Row) error {
			visit(row)
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("reading the agents' %s: %w", name, err)
	}
	return nil
}
