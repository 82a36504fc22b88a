package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func ask[T any](t *testing.T, node clickhouse.Conn, query string) (answer T) {
	t.Helper()
	if err := node.QueryRow(t.Context(), query).Scan(&answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

func firstShard(t *testing.T, db *store.DB) store.Node {
	t.Helper()
	shards, err := db.Shards(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return shards[0]
}

// A table that is made again gets a new UUID.
const schemaFingerprint = `
	SELECT toString(arraySort(groupArray((name, uuid, create_table_query, total_rows))))
	FROM system.tables WHERE startsWith(currentDatabase(), database)`

func TestMigratingAgainChangesNothing(t *testing.T) {
	target := storetest.Target(t)
	db := storetest.Open(t, target)
	before := ask[string](t, firstShard(t, db), schemaFingerprint)
	key, err := db.HashKey(t.Context())
	if err != nil || key == [16]byte{} {
		t.Fatalf("hash key %x, %v", key, err)
	}

	again := storetest.Open(t, target)

	if after := ask[string](t, firstShard(t, db), schemaFingerprint); after != before {
		t.Errorf("the schema changed from\n%s\nto\n%s", before, after)
	}
	if same, _ := again.HashKey(t.Context()); same != key {
		t.Error("the hash key changed")
	}
}

func TestADatabaseFromANewerReleaseIsRefusedUntouched(t *testing.T) {
	db := storetest.New(t)
	node := firstShard(t, db)
	if err := errors.Join(
		node.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)"),
		db.Exec(t.Context(), "CREATE OR REPLACE VIEW agent_counts AS SELECT 'of the future'"),
	); err != nil {
		t.Fatal(err)
	}
	before := ask[string](t, node, schemaFingerprint)

	for _, err := range []error{db.Migrate(t.Context()), db.CheckSchema(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "schema version 999, from a newer agentvitals") {
			t.Errorf("got %v", err)
		}
	}
	if ask[string](t, node, schemaFingerprint) != before {
		t.Error("the database was changed")
	}
}

func TestAnInstanceThatDoesNotEvaluateFindsNoSchemaUntilItIsMade(t *testing.T) {
	target := storetest.Target(t)
	follower, err := store.Open(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	defer follower.Close()
	if err := follower.CheckSchema(t.Context()); !errors.Is(err, store.ErrNotMigrated) {
		t.Fatalf("before the migration: %v", err)
	}
	storetest.Open(t, target)
	if err := follower.CheckSchema(t.Context()); err != nil {
		t.Fatalf("after the migration: %v", err)
	}
}

func TestEveryTableSyncsItsInserts(t *testing.T) {
	unsynced := ask[[]string](t, firstShard(t, storetest.New(t)), `
		SELECT groupArray(name) FROM system.tables
		WHERE database = currentDatabase() AND engine LIKE '%MergeTree' AND name != 'goose_db_version'
		  AND NOT (engine_full LIKE '%fsync_after_insert = 1%' AND engine_full LIKE '%fsync_part_directory = 1%'
		           AND engine_full LIKE '%min_rows_to_fsync_after_merge = 1%')`)
	if len(unsynced) > 0 {
		t.Errorf("%v could lose acknowledged rows to a power cut", unsynced)
	}
}

func TestRetentionDropsOnlyWholeDaysAndMonths(t *testing.T) {
	db := storetest.New(t)
	const times = "SELECT arrayJoin(['2026-01-31 23:59:59', '2026-02-09 23:59:59', '2026-02-10 00:00:00'])"
	if err := errors.Join(
		db.Exec(t.Context(), "INSERT INTO requests (time) "+times),
		db.Exec(t.Context(), "INSERT INTO unstored_lines (hour) "+times),
		db.DropBefore(t.Context(), time.Date(2026, 2, 10, 12, 0, 0, 0, time.UTC), "requests", "unstored_lines"),
	); err != nil {
		t.Fatal(err)
	}
	var requests, lines uint64
	if err := db.QueryRow(t.Context(), "SELECT (SELECT count() FROM requests), (SELECT count() FROM unstored_lines)").
		Scan(&requests, &lines); err != nil {
		t.Fatal(err)
	}
	if requests != 1 || lines != 2 {
		t.Errorf("kept %d requests and %d rows of lines, want 1 and 2", requests, lines)
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{"clickhouse://me:hunter2%@db", "http://me:hunter2@db:8123"} {
		if _, err := store.External(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
