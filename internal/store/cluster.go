package store

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// On a cluster each node has two databases. NAME_shard holds its share of the
// rows, in the tables that the migrations make. NAME holds a Distributed table
// of the same name over each of those, and the views.
const shardSuffix = "_shard"

// Node is a connection on which table names mean one server's own rows.
// Without a cluster there is one node, and it is the database itself.
type Node struct {
	clickhouse.Conn
	options clickhouse.Options
}

func (db *DB) findShards(ctx context.Context, server clickhouse.Conn) error {
	if db.target.Cluster == "" {
		db.shards = [][]Node{{{Conn: db.Conn, options: db.target.Options}}}
		return nil
	}
	var hosts []struct {
		Replica uint32 `ch:"replica_num"`
		Name    string `ch:"host_name"`
		Port    uint16 `ch:"port"`
	}
	if err := server.Select(ctx, &hosts, `
		SELECT replica_num, host_name, port FROM system.clusters
		WHERE cluster = {cluster:String} ORDER BY shard_num, replica_num`,
		clickhouse.Named("cluster", db.target.Cluster)); err != nil {
		return err
	}
	if len(hosts) == 0 {
		return fmt.Errorf("it knows no cluster %q; define it under remote_servers", db.target.Cluster)
	}
	for _, host := range hosts {
		options := db.target.Options
		options.Addr = []string{net.JoinHostPort(host.Name, strconv.Itoa(int(host.Port)))}
		options.Auth.Database += shardSuffix
		conn, err := clickhouse.Open(&options)
		if err != nil {
			return err
		}
		if host.Replica == 1 {
			db.shards = append(db.shards, nil)
		}
		last := len(db.shards) - 1
		db.shards[last] = append(db.shards[last], Node{Conn: conn, options: options})
	}
	if len(hosts) > len(db.shards) && !db.target.Replicated {
		return fmt.Errorf("cluster %q has replicas; add --clickhouse-replicated", db.target.Cluster)
	}
	return nil
}

func (db *DB) nodes() []Node { return slices.Concat(db.shards...) }

// shardingKey keeps an agent's rows together, so that duplicates meet and a
// refresh needs only its own shard. All other tables live on the first shard.
func shardingKey(table string) string {
	switch table {
	case "requests", "counts_1m", "counts_10m", "counts_1h", "lifetimes":
		return "cityHash64(service, agent_id)"
	default:
		return "0"
	}
}

// distributedTables returns the definition of a Distributed table over each of a node's own.
func (db *DB) distributedTables(ctx context.Context, node Node) ([]definition, error) {
	var tables []struct {
		Name   string `ch:"name"`
		Schema string `ch:"create_table_query"`
	}
	if err := node.Select(ctx, &tables,
		`SELECT name, create_table_query FROM system.tables
		WHERE database = currentDatabase() AND engine LIKE '%MergeTree' ORDER BY name`); err != nil {
		return nil, err
	}
	var definitions []definition
	for _, t := range tables {
		if t.Name == "instances" && db.target.Replicated {
			definitions = append(definitions, db.inKeeper(t.Name, t.Schema))
			continue
		}
		definitions = append(definitions, definition{name: t.Name, basis: t.Schema, sql: fmt.Sprintf(
			"CREATE OR REPLACE TABLE %[1]s AS %[2]s.%[1]s ENGINE = Distributed(%[3]q, %[2]s, %[1]s, %[4]s)",
			t.Name, node.options.Auth.Database, db.target.Cluster, shardingKey(t.Name))})
	}
	return definitions, nil
}
