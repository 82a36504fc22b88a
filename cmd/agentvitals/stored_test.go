package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var saveStored = flag.String("save-stored", "", "save a backup and a spool under this name in testdata/stored")

const storedDir = "../../testdata/stored"

// The saved data was made from these logs, so they must not change. Each line of the first has another kind of
// identity.
const (
	backedUpLog = `{"time":"2026-12-31T11:58:00Z","request_id":"r1","agent_id":"old-bot","method":"DELETE","path":"/x?a=1","status":202,"token_issued":"ct-1","idempotency_key":"k1","body_hash":"b1","duration_ms":1.5,"user_agent":"u","principal":"p","trace_id":"t"}
{"time_iso8601":"2026-12-31T11:58:01.000001Z","http_x_agent_id":"old-bot","request":"GET /x HTTP/1.1","status":"200"}
{"time":"2026-12-31T11:58:02Z","agent_id":"old-bot","method":"POST","path":"/y","status":429,"dry_run":true,"retry_count":1,"retry_after":2,"error_code":"e","error_category":"c"}`
	spooledLog = `{"time":"2026-12-31T11:59:00Z","request_id":"r2","agent_id":"old-bot","method":"DELETE","path":"/x","status":204,"confirmation_token":"ct-1"}`
)

func withSpoolIn(dir string) servertest.Option {
	return func(_ testing.TB, o *server.Options) { o.SpoolDir = dir }
}

// startWithAWeekStored starts a service that holds requests, an alert, a silence and a stored report.
func startWithAWeekStored(t *testing.T, options ...servertest.Option) *servertest.Service {
	t.Helper()
	service := servertest.Start(t, today.AddDate(0, 0, -7), options...)
	produceReports := func() {
		if err := service.Server.ProduceReports(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	service.Post(exampleText(t))
	produceReports() // the schedule begins
	service.SetNow(today)
	service.Post(exampleText(t))
	service.JSON(http.MethodPost, "/v1/silences",
		`{"agent_id":"deploy-*","until":"2027-01-05T00:00:00Z","comment":"migrating"}`, nil)
	service.Evaluate(today)
	produceReports()
	return service
}

// whatAWeekStored gives, for each endpoint, a text that it has after startWithAWeekStored.
var whatAWeekStored = map[string]string{
	"/v1/agents?from=30d": "deploy-bot", "/v1/alerts": "cleanup-bot", "/v1/silences": "migrating",
	"/v1/reports": "2026-W52", "/v1/reports/stored/2026-W52?format=md": "cleanup",
}

func save(t *testing.T, dir string) {
	var embedded *engine.Engine
	service := startWithAWeekStored(t, embeddedIn(t.TempDir()), withSpoolIn(dir),
		func(_ testing.TB, o *server.Options) { embedded = o.Engine })
	service.Post(backedUpLog, "Idempotency-Key", "a file")
	var archive bytes.Buffer
	zip := gzip.NewWriter(&archive)
	_, err := zip.Write([]byte(service.Do(http.MethodGet, "/v1/backup", "").Body))
	embedded.Stop()
	service.Post(spooledLog)
	service.Stop()
	if err := errors.Join(err, zip.Close(), os.WriteFile(filepath.Join(dir, "backup.tar.gz"), archive.Bytes(), 0o600),
		os.Remove(filepath.Join(dir, "lock"))); err != nil {
		t.Fatal(err)
	}
}

func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	needs.Long(t)
	if *saveStored != "" {
		save(t, filepath.Join(storedDir, *saveStored))
	}
	releases, err := os.ReadDir(storedDir)
	if err != nil || len(releases) == 0 {
		t.Fatal("nothing is saved:", err)
	}
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			saved, dir := filepath.Join(storedDir, release.Name()), t.TempDir()
			archive, data, spool := filepath.Join(dir, "backup.tar"), filepath.Join(dir, "data"),
				filepath.Join(dir, "spool")
			if err := errors.Join(os.CopyFS(spool, os.DirFS(saved)),
				os.WriteFile(archive, []byte(servertest.Gunzip(t, filepath.Join(saved, "backup.tar.gz"))),
					0o600)); err != nil {
				t.Fatal(err)
			}
			agentvitals(t, "restore", archive, "--data-dir", data).want(0)
			service := servertest.Start(t, today, embeddedIn(data), withSpoolIn(spool))
			service.AwaitSpool()
			service.Evaluate(today)

			for _, when := range []string{"as it was stored", "after its logs were sent again"} {
				c := service.Totals()[metrics.AgentKey{Service: "default", AgentID: "old-bot"}]
				if c == nil || c[metrics.Requests] != 4 || c[metrics.DryRuns] != 1 || c[metrics.Retries] != 1 ||
					c[metrics.TokensConsumed] != 1 || c[metrics.TokensUnverified] != 0 {
					t.Errorf("%s: %+v", when, c)
				}
				service.Post(backedUpLog, "Idempotency-Key", "a file")
				service.Post(spooledLog)
			}
			for path, holds := range whatAWeekStored {
				if body := service.Do(http.MethodGet, path, "").Body; !strings.Contains(body, holds) {
					t.Errorf("%s lacks %q: %s", path, holds, body)
				}
			}
			fresh := servertest.Start(t, today, embeddedIn(t.TempDir()))
			if diff := cmp.Diff(schemaOf(t, fresh.DB), schemaOf(t, service.DB)); diff != "" {
				t.Errorf("the migrated schema is not a new database's; was a released migration edited?\n%s", diff)
			}
		})
	}
}

func schemaOf(t *testing.T, db *store.DB) (statements []string) {
	t.Helper()
	if err := db.QueryRow(t.Context(),
		"SELECT arraySort(groupArray(create_table_query)) FROM system.tables WHERE database = currentDatabase()").
		Scan(&statements); err != nil {
		t.Fatal(err)
	}
	return statements
}
