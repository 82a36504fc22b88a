package ingest_test

import (
	"os"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestRowsOfTheFirstReleaseGetWhatIngestWouldSettle(t *testing.T) {
	service := servertest.Start(t, noon)
	for _, method := range []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"} {
		var log string
		for _, status := range []string{"0", "200", "302", "307", "404", "408", "503"} {
			log += record("new", `,"method":"`+method+`","status":`+status+`,"confirmation_token":"t"`)
		}
		service.Post(log)
	}
	if err := service.DB.Exec(t.Context(), `
		INSERT INTO requests (service, agent_id, time, identity, method, path, route, status, confirmation_token, is_write, is_destructive)
		SELECT service, 'old', time, identity, method, path, route, status, confirmation_token, method NOT IN ('GET', 'HEAD'), method = 'DELETE'
		FROM requests`); err != nil {
		t.Fatal(err)
	}
	var differing []string
	if err := service.DB.QueryRow(t.Context(), `
		SELECT groupArray(concat(method, ' ', toString(status))) FROM (
			SELECT method, status FROM requests GROUP BY method, status HAVING count() != 2 OR uniqExact(
				operation, target, effect, outcome, requests_only, safe_to_repeat, checks_target AND succeeded AND NOT requests_only,
				known_unchanged, is_confirmation, is_real_write, logged) != 1)`).Scan(&differing); err != nil ||
		len(differing) > 0 {
		t.Errorf("old and new rows differ for %q (%v)", differing, err)
	}
}

// A kill may come before the migration is recorded as done.
func TestTheRequestModelsMigrationCanRunAgainAndRewritesNoRow(t *testing.T) {
	service := servertest.Start(t, noon)
	service.Post(record("bot", `,"operation":"purge_all","confirmation_token":"t"`))
	migration, err := os.ReadFile("../internal/store/migrations/00007_request_model.sql")
	if err != nil {
		t.Fatal(err)
	}
	mutations := func() (n uint64) {
		if err := service.DB.QueryRow(t.Context(), "SELECT count() FROM system.mutations").Scan(&n); err != nil {
			t.Fatal(err)
		}
		return n
	}
	before := mutations()
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(migration), ";\n"), ";\n") {
		storetest.OnEachShard(t, service.DB, statement)
	}
	if after := mutations(); after > before {
		t.Errorf("it started %d mutations", after-before)
	}
	wantStored(t, service, "(operation, effect, is_confirmation)", "('purge_all','destructive',true): 1")
}
