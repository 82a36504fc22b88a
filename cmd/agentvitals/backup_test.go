package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func embeddedIn(dir string) servertest.Option {
	return func(t testing.TB, o *server.Options) {
		o.Engine = storetest.Engine(t, engine.Options{Dir: dir})
		o.DB = storetest.Open(t, o.Engine.Target(store.DefaultDatabase))
	}
}

func TestARestoredBackupCarriesOnWhereTheServiceWas(t *testing.T) {
	needs.Long(t)
	dir := t.TempDir()
	archive, restored := filepath.Join(dir, "backup.tar"), filepath.Join(dir, "restored")
	const step = `{"agent_id":"patient-bot","method":"DELETE","path":"/x","status":200,%q:"ct-1"}`

	original := startWithAWeekStored(t, embeddedIn(t.TempDir()))
	original.Post(fmt.Sprintf(step, "token_issued")) // not yet counted when the backup is taken

	agentvitals(t, "backup", archive, "--server", original.URL).want(0)
	agentvitals(t, "restore", archive, "--data-dir", restored).want(0)

	copied := servertest.Start(t, today, embeddedIn(restored))
	original.Refresh()
	copied.Refresh()
	for path, holds := range whatAWeekStored {
		if was, is := original.Do(http.MethodGet, path, "").Body, copied.Do(http.MethodGet, path, "").Body; was != is ||
			!strings.Contains(is, holds) {
			t.Errorf("%s was\n%s\nand is\n%s", path, was, is)
		}
	}
	copied.Post(fmt.Sprintf(step, "confirmation_token"))
	if c := copied.Totals()[metrics.AgentKey{Service: "default", AgentID: "patient-bot"}]; c[metrics.TokensConsumed] !=
		1 || c[metrics.TokensUnverified] != 0 {
		t.Errorf("a token from before the backup was not paired: %+v", c)
	}

	t.Run("the archive is private", func(t *testing.T) {
		if info, err := os.Stat(archive); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%v, %v", info, err)
		}
	})
	t.Run("a backup replaces only a backup", func(t *testing.T) {
		log := filepath.Join(dir, "access.log")
		writeLog(t, log, exampleText(t))
		agentvitals(t, "backup", log, "--server", original.URL).want(2, "is not a whole backup")
		agentvitals(t, "backup", archive, "--server", original.URL).want(0)
	})
	t.Run("a restore replaces nothing", func(t *testing.T) {
		agentvitals(t, "restore", archive, "--data-dir", restored).want(2, "is not empty")
	})
	t.Run("an archive that is cut off leaves no half of a database", func(t *testing.T) {
		if err := os.Truncate(archive, 20_000); err != nil {
			t.Fatal(err)
		}
		empty := t.TempDir()
		agentvitals(t, "restore", archive, "--data-dir", empty).want(2, "it is cut off")
		if left, _ := os.ReadDir(empty); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
	})
}
