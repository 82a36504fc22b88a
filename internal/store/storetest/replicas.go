package storetest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
)

// Replicas starts Debian's ZooKeeper and two engines for this test alone, as the replicas of one shard.
// An embedded engine cannot serve parts to another, so its replicated tables can be made but stay read-only.
func Replicas(t testing.TB) ([]*engine.Engine, store.Target) {
	t.Helper()
	keeper := startZooKeeper(t)
	engines, target := startPair(t, t.TempDir(), nil, func(i int, hosts []string) string {
		return fmt.Sprintf(`
			<remote_servers><pair>
				<shard><internal_replication>true</internal_replication>%s</shard>
			</pair></remote_servers>
			<zookeeper>
				<node><host>127.0.0.1</host><port>%s</port></node>
				<!-- Embedded engines have one server id, and at one path would end each other's sessions. -->
				<sessions_path>/sessions-%[3]d</sessions_path>
			</zookeeper>
			<keeper_map_path_prefix>/keeper_map</keeper_map_path_prefix>
			<macros><shard>1</shard><replica>%[3]d</replica></macros>`, strings.Join(hosts, ""), keeper, i)
	})
	for _, e := range engines {
		t.Cleanup(e.Stop)
	}
	target.Replicated, target.Options.Settings = true, clickhouse.Settings{"insert_keeper_max_retries": 0}
	return engines, target
}

// OpenReplicas is Open for Replicas. It gets as far as the migration's last step, which stores the hash key.
func OpenReplicas(t testing.TB, target store.Target) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	const tableIsReadOnly = 242
	err = db.Migrate(t.Context())
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	if !ok || refusal.Code != tableIsReadOnly || !strings.HasPrefix(err.Error(), "inserting into hash_key") {
		t.Fatalf("migrating the replicas: %v", err)
	}
	return db
}

func startZooKeeper(t testing.TB) (port string) {
	const jar = "/usr/share/java/zookeeper.jar"
	java := needs.Program(t, "java")
	if _, err := os.Stat(jar); err != nil {
		needs.Missing(t, "%s, of the package libzookeeper-java", jar)
	}
	address, dir := needs.FreeAddress(t), t.TempDir()
	_, port, _ = net.SplitHostPort(address)
	config := filepath.Join(dir, "zoo.cfg")
	settings := "clientPortAddress=127.0.0.1\nadmin.enableServer=false\nforceSync=no\nclientPort=%s\ndataDir=%s\n"
	if err := os.WriteFile(config, fmt.Appendf(nil, settings, port, dir), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", jar,
		"org.apache.zookeeper.server.ZooKeeperServerMain", config)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // after the engines, which would wait for it
	needs.Eventually(t, "ZooKeeper serves", func() bool {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return false
		}
		defer conn.Close()
		var product, word string
		fmt.Fprint(conn, "srvr")
		_, _ = fmt.Fscan(conn, &product, &word) // until then it says that it is not serving
		return word == "version:"
	})
	return port
}
