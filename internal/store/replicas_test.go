package store_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/lease"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

func TestTwoReplicasGetTheSchemaOfOneServerAndEitherMayBeAway(t *testing.T) {
	needs.Long(t)
	engines, target := storetest.Replicas(t)
	db := storetest.OpenReplicas(t, target)

	// It leaves out what must differ: the database's name, and how a table is replicated.
	const schema = `
		SELECT groupArray(replaceRegexpAll(replaceAll(create_table_query, database, ''),
			'Replicated|\'/clickhouse/[^\']+\', \'{replica}\'(, )?|[()]', ''))
		FROM (SELECT * FROM system.tables WHERE database = currentDatabase() AND engine != 'View' ORDER BY name)`
	want := ask[[]string](t, firstShard(t, storetest.New(t)), schema)
	for _, e := range engines {
		replica, err := store.Open(t.Context(), e.Target(db.Name()+"_shard"))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, ask[[]string](t, replica, schema)); diff != "" {
			t.Error(diff)
		}
		alone := ask[[]string](t, replica, `
			SELECT groupArray(name) FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree'
			  AND name NOT IN (SELECT table FROM system.replicas WHERE total_replicas = 2)`)
		if diff := cmp.Diff([]string{"goose_db_version"}, alone); diff != "" {
			t.Errorf("the tables that are not replicated:\n%s", diff)
		}
		replica.Close()
	}

	holdsLease := func(db *store.DB, id string) bool {
		standing, err := (&lease.Lease{DB: db, ID: id, Term: time.Hour, Candidate: true}).Renew(t.Context(), false)
		if err != nil {
			t.Fatal(err)
		}
		return !standing.HeldUntil.IsZero()
	}
	if !holdsLease(db, "first") {
		t.Error("nobody has the lease, and it is not granted")
	}

	db.Close()
	engines[0].Stop()
	target.Options.Addr = append(target.Options.Addr, engines[1].Address())
	db = storetest.OpenReplicas(t, target)
	if holdsLease(db, "second") || !holdsLease(db, "first") {
		t.Error("the lease did not outlast the replica through which it was taken")
	}
	_, _, diskErr := db.Disk(t.Context())
	_, daysErr := db.Days(t.Context(), "requests")
	_, shardsErr := db.Shards(t.Context())
	if err := errors.Join(diskErr, daysErr, shardsErr, db.Exec(t.Context(), "SELECT count() FROM alerts")); err != nil {
		t.Errorf("with one replica away: %v", err)
	}
	if _, err := db.Shards(t.Context(), "requests"); err == nil || !strings.Contains(err.Error(), "is up to date") {
		t.Errorf("a replica that cannot catch up is vouched for: %v", err)
	}
}

func TestInstancesThatStartTogetherShareOneHashKey(t *testing.T) {
	target := storetest.Target(t)
	var starting sync.WaitGroup
	for range 3 {
		db, err := store.Open(t.Context(), target)
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		starting.Go(func() {
			if err := db.Migrate(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	if keys := ask[uint64](t, storetest.Open(t, target), "SELECT count() FROM hash_key"); keys != 1 {
		t.Errorf("there are %d keys", keys)
	}
}
