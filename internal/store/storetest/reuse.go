package storetest

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/agentvitals/agentvitals/internal/store"
)

// Migrating a database takes ten times as long as emptying one. So the database of a test
// that passed, and left the schema alone and nothing running or set aside, goes to the next.
var spare struct {
	sync.Mutex
	names map[string][]string // by the views that they have
}

// New returns a migrated, empty database.
func New(t testing.TB, views ...store.View) *store.DB {
	t.Helper()
	target, kind := unclaimedTarget(t), fmt.Sprint(views)
	name, reused := takeSpare(kind)
	if reused {
		target.Options.Auth.Database = name
	}
	name, clean := target.Options.Auth.Database, false
	t.Cleanup(func() {
		if clean {
			putSpare(kind, name)
		} else {
			drop(t, name)
		}
	})
	db := Open(t, target, views...)
	if target.Cluster == "" {
		before := condition(t.Context(), db)
		t.Cleanup(func() {
			ctx := context.WithoutCancel(t.Context())
			clean = !t.Failed() && before != "" && condition(ctx, db) == before && empty(ctx, db) == nil
		})
	}
	return db
}

func takeSpare(kind string) (name string, ok bool) {
	spare.Lock()
	defer spare.Unlock()
	names := spare.names[kind]
	if len(names) == 0 {
		return "", false
	}
	spare.names[kind] = names[1:]
	return names[0], true
}

func putSpare(kind, name string) {
	spare.Lock()
	defer spare.Unlock()
	if spare.names == nil {
		spare.names = map[string][]string{}
	}
	spare.names[kind] = append(spare.names[kind], name)
}

const ownTables = "('hash_key', 'goose_db_version')"

// condition sums up all about a database that emptying its tables would not undo. It is "" if that cannot be read.
func condition(ctx context.Context, db *store.DB) (digest string) {
	_ = db.QueryRow(ctx, `SELECT toString((
		(SELECT sum(cityHash64(uuid, create_table_query)) FROM system.tables WHERE database = currentDatabase()),
		(SELECT sum(rows) FROM system.parts WHERE database = currentDatabase() AND active AND table IN `+ownTables+`),
		(SELECT count() FROM system.detached_parts WHERE database = currentDatabase()),
		(SELECT count() FROM system.processes WHERE current_database = currentDatabase())))`).Scan(&digest)
	return digest
}

func empty(ctx context.Context, db *store.DB) error {
	var tables []string
	err := db.QueryRow(ctx, `SELECT groupUniqArray(table) FROM system.parts
		WHERE database = currentDatabase() AND active AND rows > 0 AND table NOT IN `+ownTables).Scan(&tables)
	for _, table := range tables {
		for _, statement := range []string{"SYSTEM START MERGES ", "TRUNCATE TABLE "} {
			if err == nil {
				err = db.Exec(ctx, statement+table)
			}
		}
	}
	return err
}
