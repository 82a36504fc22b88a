package ingest_test

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func spoolIn(dir string, bytes int64) servertest.Option {
	return func(_ testing.TB, o *server.Options) { o.SpoolDir, o.SpoolBytes = dir, bytes }
}

func spooled(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.v2"))
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestPostsWaitOnDiskWhileClickHouseIsAway(t *testing.T) {
	db, line := storetest.BehindProxy(t)
	dir := t.TempDir()
	service := servertest.Start(t, noon, servertest.On(db), spoolIn(dir, 20_000))

	line.Cut()
	service.Post(record("early", `,"confirmation_token":"ct-in-clear"`))
	service.Post(record("damaged", ""))
	service.Post(record("late", ""))
	if reply := service.Do(http.MethodGet, "/readyz", ""); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("/readyz: %+v", reply)
	}

	var tooMuch strings.Builder
	for range 2000 {
		tooMuch.WriteString(record("refused", fmt.Sprintf(`,"request_id":%q`, rand.Text())))
	}
	reply := service.Do(http.MethodPost, "/v1/requests", tooMuch.String())
	if reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" ||
		!strings.Contains(reply.Body, "spool_full") {
		t.Errorf("with a full spool: %+v", reply)
	}

	service.Stop()
	files := spooled(t, dir)
	if len(files) != 3 {
		t.Fatalf("the spool holds %v", files)
	}
	if text := servertest.Gunzip(t, files[0]); !strings.Contains(text, "early") ||
		strings.Contains(text, "ct-in-clear") {
		t.Errorf("the spool must hold the request, and not its token: %q", text)
	}
	if _, err := ingest.OpenSpool(dir, 1, [16]byte{1}, slog.Default()); err == nil ||
		!strings.Contains(err.Error(), "for another database") {
		t.Errorf("under another hash key: %v", err)
	}

	// A crash left half of a file that was never acknowledged, and the disk has since lost the end of another.
	whole, err := os.ReadFile(files[1])
	for _, path := range []string{files[2] + "x.tmp", files[1]} {
		if err != nil || os.WriteFile(path, whole[:len(whole)-3], 0o600) != nil {
			t.Fatal("cannot damage the spool")
		}
	}
	line.Mend()
	service.Restart()
	service.AwaitSpool()

	wantRequests(t, service, map[string]uint64{"early": 1, "late": 1})
	if !strings.Contains(service.Log(), "a spool file is damaged") {
		t.Error("the damage was not reported")
	}
}

func spoolFirst(_ testing.TB, o *server.Options) { o.SpoolFirst = true }

func TestAPostThatIsAcknowledgedFromTheSpoolDoesNotWaitForAFrozenClickHouse(t *testing.T) {
	db, line := storetest.BehindProxy(t)
	dir := t.TempDir()
	service := servertest.Start(t, noon, servertest.On(db), spoolIn(dir, 1<<20), spoolFirst)

	service.Post(record("before", ""))
	service.Refresh()
	thaw := line.Freeze()
	for _, agent := range []string{"a", "b", "c"} {
		service.Post(record(agent, ""))
	}
	if files := spooled(t, dir); len(files) != 3 || strings.Contains(service.Log(), "takes no inserts") {
		t.Errorf("the posts waited for an insert to fail, or are not all in %v", files)
	}
	thaw()
	needs.Eventually(t, "the spool is empty", func() bool { return len(spooled(t, dir)) == 0 })
	wantRequests(t, service, map[string]uint64{"before": 1, "a": 1, "b": 1, "c": 1})
}

func TestAPostTooLargeForTheSpoolGoesStraightToClickHouse(t *testing.T) {
	service := servertest.Start(t, noon, spoolIn(t.TempDir(), 20_000), spoolFirst)
	service.Post(record("small", ""))
	service.Post(strings.Repeat(record("large", ""), 2000))
	wantRequests(t, service, map[string]uint64{"small": 1, "large": 2000})
}
