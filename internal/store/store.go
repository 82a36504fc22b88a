// Package store owns the connection to ClickHouse and the schema in it.
//
// The same SQL runs on one server and on a cluster, where every table is a
// Distributed table. So write GLOBAL IN and GLOBAL JOIN, and change a row by
// inserting its next version, never with ALTER or DELETE. The exceptions are
// erasure, and ingest, which deletes the first reading of a log that is sent again.
//
// Compare a DateTime64 column only with a DateTime64, even for a whole minute.
// Given a DateTime, ClickHouse reads `< T` as `<= T - 1 s` when it chooses what
// to skip, and so loses any part that starts within that second
// (https://github.com/ClickHouse/ClickHouse/issues/113993).
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
)

// DefaultDatabase is used where a URL names none.
const DefaultDatabase = "agentvitals"

// The oldest long-term release that has every setting and function in use.
const minMajor, minMinor = 26, 3

// Target says where the data lives.
type Target struct {
	Options clickhouse.Options
	// ReadUser, if set, is whom reads log in as, with the same password.
	ReadUser string
	// Cluster names an entry of the server's remote_servers to shard over.
	Cluster string
	// Replicated makes each shard's tables replicated. It needs Cluster.
	Replicated bool
}

// External returns the target for a URL such as clickhouse://user:password@host:9000/database.
func External(url string) (Target, error) {
	options, err := clickhouse.ParseDSN(url)
	if err != nil || options.Protocol != clickhouse.Native {
		// The parser's message would repeat the password.
		return Target{}, errors.New("--clickhouse-url must name the native protocol, as in " +
			"clickhouse://user:password@host:9000/agentvitals, with special characters in the password percent-encoded")
	}
	options.Auth.Database = cmp.Or(options.Auth.Database, DefaultDatabase)
	return Target{Options: *options}, nil
}

// DB is a pool of connections to the product's database.
type DB struct {
	clickhouse.Conn
	target Target
	shards [][]Node // the replicas of each shard
}

// Open checks that the server is recent enough. It creates nothing: call Migrate or CheckSchema next.
func Open(ctx context.Context, target Target) (*DB, error) {
	if name := target.Options.Auth.Database; !regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString(name) {
		return nil, fmt.Errorf("database name %q may hold only letters, digits and underscores", name)
	}
	target.Options = withDefaults(target.Options)
	if target.Replicated {
		maps.Copy(target.Options.Settings, replicaSettings)
	}
	return connect(ctx, target)
}

func connect(ctx context.Context, target Target) (*DB, error) {
	conn, err := clickhouse.Open(&target.Options)
	if err != nil {
		return nil, err
	}
	db := &DB{Conn: conn, target: target}
	err = outsideDatabase(target.Options, func(server clickhouse.Conn) error {
		version, err := server.ServerVersion()
		if err != nil {
			return err
		}
		if err := checkVersion(version.Version); err != nil {
			return err
		}
		return db.findShards(ctx, server)
	})
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("ClickHouse at %s: %w", target.Options.Addr[0], err)
	}
	return db, nil
}

// withDefaults pins the settings that exactness rests on, whatever the server's profile says.
func withDefaults(options clickhouse.Options) clickhouse.Options {
	options.DialTimeout = cmp.Or(options.DialTimeout, 5*time.Second)
	options.MaxOpenConns = cmp.Or(options.MaxOpenConns, 32)
	options.MaxIdleConns = cmp.Or(options.MaxIdleConns, 8)
	options.FreeBufOnConnRelease = true
	settings := maps.Clone(urgentSettings)
	maps.Copy(settings, options.Settings)
	maps.Copy(settings, clickhouse.Settings{
		"async_insert":                                0, // an acknowledged insert is on disk
		"distributed_foreground_insert":               1, // on its shard's disk
		"skip_unavailable_shards":                     0, // a lost shard is an error, not a fall in traffic
		"join_use_nulls":                              0,
		"max_partitions_per_insert_block":             0, // `check` takes logs of any length
		"do_not_merge_across_partitions_select_final": 1, // a row's versions share a partition
		"low_cardinality_allow_in_native_format":      0, // the driver's dictionaries are slower than plain strings
		// On ClickHouse Cloud, a query sees what any server has acknowledged.
		"select_sequential_consistency": 1,
		// A replicated table would drop a block that it has seen before, even if its rows were deleted since.
		"deduplicate_insert": "disable",
		// Readers drop duplicates anyway, and this doubles the cost of an insert.
		"optimize_on_insert": 0,
		// Compiling takes longer than it saves on queries that run for under a second.
		"compile_expressions": 0, "compile_aggregate_expressions": 0, "compile_sort_description": 0,
		"optimize_and_compare_chain": 0, // it takes a quarter of the time of a small refresh
	})
	options.Settings = settings
	return options
}

// outsideDatabase runs do on a connection that works before the database exists.
func outsideDatabase(options clickhouse.Options, do func(clickhouse.Conn) error) error {
	options.Auth.Database = "system"
	conn, err := clickhouse.Open(&options)
	if err != nil {
		return err
	}
	defer conn.Close()
	return do(conn)
}

func checkVersion(v proto.Version) error {
	if v.Major < minMajor || (v.Major == minMajor && v.Minor < minMinor) {
		return fmt.Errorf("it is version %d.%d, and agentvitals needs %d.%d or later; "+
			"upgrade it, or leave out --clickhouse-url to use the embedded engine",
			v.Major, v.Minor, minMajor, minMinor)
	}
	return nil
}

// Name returns the database's name.
func (db *DB) Name() string { return db.target.Options.Auth.Database }

// Close closes every connection.
func (db *DB) Close() error {
	errs := []error{db.Conn.Close()}
	if db.target.Cluster != "" {
		for _, node := range db.nodes() {
			errs = append(errs, node.Close())
		}
	}
	return errors.Join(errs...)
}

// Now reads the database's clock.
func (db *DB) Now(ctx context.Context) (now time.Time, err error) {
	if err := db.QueryRow(ctx, "SELECT now64(6, 'UTC')").Scan(&now); err != nil {
		return now, fmt.Errorf("reading the database's clock: %w", err)
	}
	return now, nil
}

// Disk returns the free and total bytes of the disk with the least room, over all nodes.
func (db *DB) Disk(ctx context.Context) (free, total uint64, err error) {
	for i, node := range db.answering(ctx) {
		var f, t uint64
		if err := node.QueryRow(ctx,
			"SELECT free_space, total_space FROM system.disks ORDER BY free_space LIMIT 1").Scan(&f, &t); err != nil {
			return 0, 0, fmt.Errorf("reading the free disk space: %w", err)
		}
		if i == 0 || f < free {
			free, total = f, t
		}
	}
	return free, total, nil
}
