// Package storetest gives each test a database of its own in a real ClickHouse.
//
// With AGENTVITALS_TEST_SHARDED set, every such database is sharded over two engines.
package storetest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
)

// One engine serves a package's tests. It starts when the first of them asks.
var shared struct {
	dir       string
	once      sync.Once
	engines   []*engine.Engine
	target    store.Target
	databases atomic.Int64
}

// Main runs a package's tests and then removes its engine. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if shared.dir, err = os.MkdirTemp(inMemory(), "agentvitals-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(shared.dir)
	m.Run()
	for _, e := range shared.engines {
		e.Stop()
	}
}

// inMemory returns a roomy directory on which a sync costs nothing, or "" for the usual one.
func inMemory() string {
	const dir, room = "/dev/shm", 4 << 30
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) != nil || disk.Bavail*uint64(disk.Bsize) < room {
		return ""
	}
	return dir
}

// Open connects to target until the test ends, and migrates it.
func Open(t testing.TB, target store.Target, views ...store.View) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	if err := db.Migrate(t.Context(), views...); err != nil {
		t.Fatal(err)
	}
	return db
}

// OnEachShard runs a statement that a Distributed table would not pass on.
func OnEachShard(t testing.TB, db *store.DB, statement string) {
	t.Helper()
	shards, err := db.Shards(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, shard := range shards {
		if err := shard.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
}

// Target names a database that does not exist yet, and is dropped when the test ends.
func Target(t testing.TB) store.Target {
	t.Helper()
	target := unclaimedTarget(t)
	t.Cleanup(func() { drop(t, target.Options.Auth.Database) })
	return target
}

func unclaimedTarget(t testing.TB) store.Target {
	t.Helper()
	if shared.dir == "" {
		t.Fatal("call storetest.Main from TestMain")
	}
	shared.once.Do(func() {
		if os.Getenv("AGENTVITALS_TEST_SHARDED") != "" {
			shared.engines, shared.target = startCluster(t, shared.dir, nil)
			return
		}
		e := start(t, engine.Options{Dir: shared.dir})
		shared.engines, shared.target = []*engine.Engine{e}, e.Target("")
	})
	if shared.engines == nil {
		t.Fatal("the engine did not start")
	}
	target := shared.target
	target.Options.Auth.Database = fmt.Sprint("test_", shared.databases.Add(1))
	return target
}

func drop(t testing.TB, name string) {
	ctx := context.WithoutCancel(t.Context())
	for _, e := range shared.engines {
		server, err := store.Open(ctx, e.Target("system"))
		if err != nil {
			t.Fatal(err)
		}
		for _, database := range []string{name, name + "_shard"} {
			if err := server.Exec(ctx, "DROP DATABASE IF EXISTS "+database); err != nil {
				t.Error(err)
			}
		}
		server.Close()
	}
}

// Engine starts an engine for this test alone.
func Engine(t testing.TB, options engine.Options) *engine.Engine {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	e := start(t, options)
	t.Cleanup(e.Stop)
	return e
}

// Cluster starts two engines for this test alone, as the shards of one cluster. reader may be nil.
func Cluster(t testing.TB, reader *engine.Reader) ([]*engine.Engine, store.Target) {
	t.Helper()
	engines, target := startCluster(t, t.TempDir(), reader)
	for _, e := range engines {
		t.Cleanup(e.Stop)
	}
	return engines, target
}

func startCluster(t testing.TB, dir string, reader *engine.Reader) ([]*engine.Engine, store.Target) {
	return startPair(t, dir, reader, func(_ int, hosts []string) string {
		return "<remote_servers><pair><shard>" + strings.Join(hosts, "</shard><shard>") +
			"</shard></pair></remote_servers>"
	})
}

// startPair starts two engines. config returns one's configuration, given both as elements of remote_servers.
func startPair(
	t testing.TB, dir string, reader *engine.Reader, config func(i int, hosts []string) string,
) ([]*engine.Engine, store.Target) {
	const password = "only-for-tests"
	addresses := []string{needs.FreeAddress(t), needs.FreeAddress(t)}
	var hosts []string
	for _, address := range addresses {
		host, port, _ := strings.Cut(address, ":")
		hosts = append(hosts, fmt.Sprintf(
			"<replica><host>%s</host><port>%s</port><user>%s</user><password>%s</password></replica>",
			host, port, engine.User, password))
	}
	var engines []*engine.Engine
	for i, address := range addresses {
		engines = append(engines, start(t, engine.Options{
			Dir: fmt.Sprint(dir, "/node-", i), Listen: address, Password: password, Reader: reader,
			ExtraConfig: config(i, hosts),
		}))
	}
	target, err := store.External(fmt.Sprintf("clickhouse://%s:%s@%s", engine.User, password, addresses[0]))
	if err != nil {
		t.Fatal(err)
	}
	target.Cluster = "pair"
	return engines, target
}

func start(t testing.TB, options engine.Options) *engine.Engine {
	t.Helper()
	options.Log = cmp.Or(options.Log, slog.Default())
	e, err := engine.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return e
}
