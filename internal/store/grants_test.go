package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

// strictServer asks for every grant that a ClickHouse can be set to ask for.
const strictServer = `<access_control_improvements>
	<table_engines_require_grant>true</table_engines_require_grant>
	<select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
</access_control_improvements>`

func TestTheManualsGrantsSufficeAndAMissingOneIsNamed(t *testing.T) {
	manual, err := os.ReadFile("../../docs/operations.md")
	if err != nil {
		t.Fatal(err)
	}
	var all, noEngines string
	for _, grant := range regexp.MustCompile(`(?m)^(GRANT .*) TO agentvitals;$`).FindAllStringSubmatch(string(manual),
		-1) {
		if all += "<query>" + grant[1] + "</query>"; !strings.Contains(grant[1], "TABLE ENGINE") {
			noEngines += "<query>" + grant[1] + "</query>"
		}
	}
	dir := t.TempDir()
	const user = "<%[1]s><password/><networks><ip>127.0.0.1</ip></networks><grants>%[2]s</grants></%[1]s>"
	users := "<clickhouse><users>" + fmt.Sprintf(user, "whole", all) + fmt.Sprintf(user, "partial",
		noEngines) + "</users></clickhouse>"
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "users.d"), 0o700),
		os.WriteFile(filepath.Join(dir, "users.d", "test.xml"), []byte(users), 0o600)); err != nil {
		t.Fatal(err)
	}
	e := storetest.Engine(t, engine.Options{Dir: dir, ExtraConfig: strictServer})
	as := func(name string) *store.DB {
		target, _ := store.External("clickhouse://" + name + "@" + e.Address())
		db, err := store.Open(t.Context(), target)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		return db
	}

	if err := as("partial").Migrate(t.Context()); err == nil ||
		!strings.Contains(err.Error(), "TABLE ENGINE ON MergeTree") {
		t.Errorf("with no grant of engines: %v", err)
	}
	db := as("whole")
	if err := errors.Join(db.Migrate(t.Context()), db.CheckSchema(t.Context()),
		db.Exec(t.Context(), "INSERT INTO requests (time) VALUES ('2026-01-01')"),
		db.Exec(t.Context(), "DELETE FROM requests WHERE status = 1"), db.Exec(t.Context(), "CHECK TABLE requests"),
		db.DropBefore(t.Context(), time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC), "requests")); err != nil {
		t.Error(err)
	}
	if _, _, err := db.Disk(t.Context()); err != nil {
		t.Error(err)
	}
}
