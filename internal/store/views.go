package store

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Each file NN_name.sql holds the SELECT of the view "name". Views hold no data,
// so they need no migrations: they are made again, in order, when any has changed.
//
//go:embed views/*.sql
var viewFiles embed.FS

// A definition is a view or a Distributed table.
type definition struct {
	name  string
	sql   string
	basis string // anything else whose change means that it must be made again
}

// View is a view that another package defines.
type View struct {
	Name, Select string
}

func (v View) definition() definition {
	return definition{name: v.Name, sql: fmt.Sprintf("CREATE OR REPLACE VIEW %s AS (\n%s\n)", v.Name, v.Select)}
}

// views returns the store's own views, and then those that may read them.
func views(more []View) ([]definition, error) {
	entries, err := viewFiles.ReadDir("views")
	if err != nil {
		return nil, err
	}
	var definitions []definition
	for _, entry := range entries {
		query, err := viewFiles.ReadFile("views/" + entry.Name())
		if err != nil {
			return nil, err
		}
		_, name, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".sql"), "_")
		definitions = append(definitions, View{name, string(query)}.definition())
	}
	for _, v := range more {
		definitions = append(definitions, v.definition())
	}
	return definitions, nil
}

// define makes whatever is missing or out of date. Each object's comment holds
// a digest of all definitions, since one view's columns can follow from another's.
func define(ctx context.Context, options clickhouse.Options, definitions []definition) error {
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()

	digest := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, definitions)))
	var current uint64
	if err := conn.QueryRow(ctx,
		"SELECT count() FROM system.tables WHERE database = currentDatabase() AND comment = {digest:String}",
		clickhouse.Named("digest", digest)).Scan(&current); err != nil {
		return err
	}
	if current == uint64(len(definitions)) {
		return nil
	}
	if err := checkRoom(ctx, conn, roomToChangeSchema); err != nil {
		return err
	}
	for _, d := range definitions {
		if err := conn.Exec(ctx, fmt.Sprintf("%s COMMENT '%s'", d.sql, digest)); err != nil {
			return fmt.Errorf("defining %s: %w", d.name, err)
		}
	}
	return nil
}
