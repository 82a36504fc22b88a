package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"
)

const (
	// maxReplicaDelay is both how long a replica gets to catch up, and how far behind it may be before Distributed
	// tables pass it over. So a replica either has what Shards vouches for, or is not read.
	maxReplicaDelay = 5 * time.Second
	// pingPatience leaves a readiness probe time for its queries.
	pingPatience = time.Second
)

var replicaSettings = clickhouse.Settings{
	// All instances read and write on the first replica that is up, and so see each other's rows at once.
	"load_balancing": "in_order", "prefer_localhost_replica": 0,
	"max_replica_delay_for_distributed_queries": int(maxReplicaDelay.Seconds()),
	"select_sequential_consistency":             0, // it needs quorum inserts, one at a time
	"alter_sync":                                2, // the next replica's migration must find this one's done
}

// Shards returns one node of each shard, holding every row of tables that was acknowledged before the call.
// From then on the Distributed tables show those rows too. It fails if any shard has no such node.
func (db *DB) Shards(ctx context.Context, tables ...string) ([]Node, error) {
	if !db.target.Replicated {
		return db.nodes(), nil
	}
	var chosen []Node
	for n, replicas := range db.answeringByShard(ctx) {
		current, err := thoseThat(ctx, replicas, maxReplicaDelay, func(ctx context.Context, node Node) error {
			for _, table := range tables {
				if err := node.Exec(ctx, "SYSTEM SYNC REPLICA "+table+" LIGHTWEIGHT"); err != nil {
					return err
				}
			}
			return node.Ping(ctx)
		})
		if len(current) == 0 {
			return nil, fmt.Errorf("no replica of shard %d is up to date: %w", n+1, err)
		}
		chosen = append(chosen, current[0])
	}
	return chosen, nil
}

// answering returns the nodes, but for those that are away while another replica of their shard is not.
func (db *DB) answering(ctx context.Context) []Node {
	return slices.Concat(db.answeringByShard(ctx)...)
}

func (db *DB) answeringByShard(ctx context.Context) [][]Node {
	shards := slices.Clone(db.shards)
	for i, replicas := range shards {
		if len(replicas) == 1 {
			continue
		}
		ping := func(ctx context.Context, node Node) error { return node.Ping(ctx) }
		if up, _ := thoseThat(ctx, replicas, pingPatience, ping); len(up) > 0 { // or the caller's query says why
			shards[i] = up
		}
	}
	return shards
}

// thoseThat tries all nodes at once, and returns in order those that passed in time, and the others' errors.
func thoseThat(
	ctx context.Context, nodes []Node, patience time.Duration, pass func(context.Context, Node) error,
) (passed []Node, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	errs := make([]error, len(nodes))
	var trying sync.WaitGroup
	for i, node := range nodes {
		trying.Go(func() { errs[i] = pass(ctx, node) })
	}
	trying.Wait()
	for i, node := range nodes {
		if errs[i] == nil {
			passed = append(passed, node)
		}
	}
	return passed, errors.Join(errs...)
}

// A replica can join a table only in the shape that it has now, so it cannot replay the migrations. They are run on
// the empty, plain tables of NAME_template, and the replica's tables are made after those.
const templateSuffix = "_template"

// migrateReplica brings a node from a schema version to the latest. A new one, at 0, needs no ALTER.
func (db *DB) migrateReplica(ctx context.Context, node Node, version int64) error {
	template := node.options
	template.Auth.Database = db.Name() + templateSuffix
	if err := runMigrations(ctx, template); err != nil {
		return err
	}
	var tables []templateTable
	err := outsideDatabase(node.options, func(server clickhouse.Conn) error {
		return errors.Join(
			server.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+node.options.Auth.Database),
			server.Select(ctx, &tables, `
				SELECT database, name, engine, engine_full, create_table_query FROM system.tables
				WHERE database = {template:String} ORDER BY engine = 'MaterializedView', name`,
				clickhouse.Named("template", template.Auth.Database)))
	})
	if err != nil {
		return err
	}
	for _, t := range tables {
		if version > 0 && t.Engine == "MaterializedView" {
			continue // its migration makes it, once its columns are there
		}
		if err := node.Exec(ctx, t.replicaIn(node.options.Auth.Database)); err != nil {
			return fmt.Errorf("creating %s: %w", t.Name, err)
		}
	}
	if version > 0 {
		return runMigrations(ctx, node.options) // each CREATE TABLE IF NOT EXISTS finds its table made
	}
	return node.Exec(ctx, fmt.Sprintf("INSERT INTO %[1]s SELECT * FROM %[2]s.%[1]s",
		goose.DefaultTablename, template.Auth.Database))
}

type templateTable struct {
	Database string `ch:"database"`
	Name     string `ch:"name"`
	Engine   string `ch:"engine"`
	Clauses  string `ch:"engine_full"` // such as "ReplacingMergeTree(version) ORDER BY id"
	Create   string `ch:"create_table_query"`
}

// replicaIn returns the statement that makes the table's twin in another database, unless it is there.
func (t templateTable) replicaIn(database string) string {
	if t.Engine == "MaterializedView" {
		return strings.NewReplacer(t.Database+".", database+".",
			"CREATE MATERIALIZED VIEW", "CREATE MATERIALIZED VIEW IF NOT EXISTS").Replace(t.Create)
	}
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %[1]s AS %[2]s.%[1]s", t.Name, t.Database)
	if t.Name == goose.DefaultTablename { // each node has its own version
		return create
	}
	const location = `'/clickhouse/tables/{shard}/{database}/{table}', '{replica}'`
	rest := strings.TrimPrefix(t.Clauses, t.Engine)
	if arguments, has := strings.CutPrefix(rest, "("); has {
		return fmt.Sprintf("%s ENGINE = Replicated%s(%s, %s", create, t.Engine, location, arguments)
	}
	return fmt.Sprintf("%s ENGINE = Replicated%s(%s)%s", create, t.Engine, location, rest)
}

// inKeeper defines the heartbeats of instances in Keeper, where no replica's lag can hide one.
// The path follows the columns, since Keeper holds only one shape at a path.
func (db *DB) inKeeper(table, schema string) definition {
	return definition{name: table, sql: fmt.Sprintf(
		"CREATE OR REPLACE TABLE %[1]s AS %[2]s.%[1]s ENGINE = KeeperMap('/%[3]s/%[1]s-%.8[4]x') PRIMARY KEY id",
		table, db.Name()+shardSuffix, db.Name(), sha256.Sum256([]byte(schema)))}
}
