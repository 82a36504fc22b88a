package store

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
)

// Migrations only ever go up. ClickHouse has no transactions, so each statement
// must be safe to run twice.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// On a full disk ClickHouse reports success for a CREATE or ALTER, and leaves
// empty files behind that block every later start.
const (
	roomToChangeSchema = 32 << 20
	roomToDrop         = 4 << 20 // less, since dropping is how room is made
)

// ErrNotMigrated means that an instance has yet to create or upgrade the schema.
var ErrNotMigrated = errors.New("the schema is missing or older than this release; " +
	"an instance that runs without --no-evaluate creates it")

// Migrate brings the schema up to date, with more views than its own, and creates the hash key.
// It changes nothing in a database that is current, or that a newer release has written.
func (db *DB) Migrate(ctx context.Context, more ...View) error {
	type versioned struct {
		Node
		version int64
	}
	var (
		nodes    []versioned
		away     error
		outdated bool
	)
	for _, node := range db.nodes() {
		version, err := db.checkNode(ctx, node)
		if _, unreachable := errors.AsType[net.Error](err); unreachable && db.target.Replicated {
			away = err
			continue
		}
		if err != nil && !errors.Is(err, ErrNotMigrated) {
			return err
		}
		nodes, outdated = append(nodes, versioned{node, version}), outdated || err != nil
	}
	if away != nil && outdated {
		return fmt.Errorf("a change of schema needs every replica: %w", away)
	}
	// A new replica comes last, so that the tables which it joins have their present shape.
	slices.SortStableFunc(nodes, func(a, b versioned) int { return cmp.Compare(b.version, a.version) })
	for _, node := range nodes {
		if err := db.migrateNode(ctx, node.Node, more); err != nil {
			return fmt.Errorf("migrating ClickHouse at %s: %w", node.options.Addr[0], err)
		}
	}
	return db.createHashKey(ctx)
}

// CheckSchema succeeds if the schema is exactly this release's.
func (db *DB) CheckSchema(ctx context.Context) error {
	for _, node := range db.answering(ctx) {
		if _, err := db.checkNode(ctx, node); err != nil {
			return err
		}
	}
	_, err := db.HashKey(ctx) // made last, so the views are there too
	return err
}

// checkNode returns a node's schema version, and an error unless it is this release's.
func (db *DB) checkNode(ctx context.Context, node Node) (version int64, err error) {
	err = node.QueryRow(ctx, "SELECT max(version_id) FROM "+goose.DefaultTablename).Scan(&version)
	if err != nil && !isMissing(err) {
		return 0, fmt.Errorf("reading the schema version at %s: %w", node.options.Addr[0], err)
	}
	latest, err := latestVersion()
	switch {
	case err != nil:
	case version > latest:
		err = fmt.Errorf("database %s has schema version %d, from a newer agentvitals, and this one knows up to %d; "+
			"it was left untouched: upgrade agentvitals", db.Name(), version, latest)
	case version < latest:
		err = ErrNotMigrated
	}
	return version, err
}

func isMissing(err error) bool {
	const unknownTable, unknownDatabase = 60, 81
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && (exception.Code == unknownTable || exception.Code == unknownDatabase)
}

func latestVersion() (int64, error) {
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return 0, err
	}
	return goose.NumericComponent(names[len(names)-1])
}

func (db *DB) migrateNode(ctx context.Context, node Node, more []View) error {
	if version, err := db.checkNode(ctx, node); errors.Is(err, ErrNotMigrated) {
		if err := db.upgrade(ctx, node, version); err != nil {
			return err
		}
	}
	definitions, err := views(more)
	if err != nil {
		return err
	}
	if db.target.Cluster != "" {
		tables, err := db.distributedTables(ctx, node)
		if err != nil {
			return err
		}
		definitions = append(tables, definitions...)
	}
	options := node.options
	options.Auth.Database = db.Name()
	return define(ctx, options, definitions)
}

func (db *DB) upgrade(ctx context.Context, node Node, version int64) error {
	err := outsideDatabase(node.options, func(server clickhouse.Conn) error {
		if err := checkRoom(ctx, server, roomToChangeSchema); err != nil {
			return err
		}
		return server.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+db.Name())
	})
	switch {
	case err != nil:
		return err
	case db.target.Replicated:
		return db.migrateReplica(ctx, node, version)
	}
	return runMigrations(ctx, node.options)
}

// runMigrations creates the database of the options if need be, and applies the migrations that it lacks.
func runMigrations(ctx context.Context, options clickhouse.Options) error {
	if err := outsideDatabase(options, func(server clickhouse.Conn) error {
		return server.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+options.Auth.Database)
	}); err != nil {
		return err
	}
	files, err := fs.Sub(migrationFiles, "migrations")
	if err != nil {
		return err
	}
	options.MaxOpenConns, options.MaxIdleConns = 0, 0 // database/sql has its own pool
	conn := clickhouse.OpenDB(&options)
	defer conn.Close()
	if err := createVersionTable(ctx, conn); err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectClickHouse, conn, files)
	if err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// createVersionTable does what goose would. When that is refused, goose tries
// again on the connection that the refusal closed, and reports only the closing.
func createVersionTable(ctx context.Context, conn *sql.DB) error {
	versions, err := database.NewStore(database.DialectClickHouse, goose.DefaultTablename)
	if err != nil {
		return err
	}
	if err := versions.CreateVersionTable(ctx, conn); err != nil {
		return err
	}
	if _, err := versions.GetMigration(ctx, conn, 0); !errors.Is(err, database.ErrVersionNotFound) {
		return err
	}
	return versions.Insert(ctx, conn, database.InsertRequest{Version: 0})
}

func checkRoom(ctx context.Context, server clickhouse.Conn, room uint64) error {
	var free uint64
	if err := server.QueryRow(ctx,
		"SELECT free_space FROM system.disks WHERE name = 'default'").Scan(&free); err != nil {
		return err
	}
	if free < room {
		return fmt.Errorf("its disk has %d MiB free, and changing the schema safely takes %d; free some space",
			free>>20, room>>20)
	}
	return nil
}
