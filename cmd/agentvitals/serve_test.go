package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server"
)

// ended reports whether a process is gone, or only waits to be reaped.
func ended(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
}

func TestTheLifeOfAService(t *testing.T) {
	needs.Long(t)
	configFile := writeLog(t, filepath.Join(t.TempDir(), "av.yml"), "alerts: {interval: 1s}\n")
	s := serveOn(t, t.TempDir(), "--config", configFile)
	const secrets = `{"agent_id":"secretive","method":"POST","path":"https://me:SECRET1@api.example/a?code=SECRET2","status":200,` +
		`"token_issued":"SECRET3","idempotency_key":"SECRET4","body_hash":"SECRET5",` +
		`"request_headers":{"Authorization":"Bearer SECRET6","X-Confirmation-Token":"SECRET7","Cookie":"SECRET8"}}` +
		"\n" +
		`{"agent_id":"secretive","path":"/a?code=SECRET9","confirmation_token":"SECRET10",oops}` + "\n"

	t.Log("after kill -9, no engine is left, and an immediate restart has every acknowledged record")
	s.must(http.MethodPost, "/v1/requests?key=SECRET11", exampleText(t)+secrets)
	orphan := s.enginePID()
	_ = s.signal(syscall.SIGKILL)
	s.start()
	needs.Eventually(t, "the first engine is gone", func() bool { return ended(orphan) })
	needs.Eventually(t, "the records are counted", func() bool {
		return fmt.Sprint(s.requests()) == "map[cleanup-bot:10 deploy-bot:30 secretive:1]"
	})
	agentvitals(t, "agents", "--server", s.url).want(0, "critical", "4 of 5 confirmations in 24 h failed")
	agentvitals(t, "requests", "--server", s.url, "--only", "failed_unknown").
		want(0, "DELETE /projects/205", "409 confirmation.invalid")

	t.Log("a second service is refused the data directory")
	agentvitals(t, "serve", "--listen", "127.0.0.1:0", "--data-dir", s.dataDir).
		want(2, "another agentvitals is using it")

	t.Log("SIGHUP keeps the old configuration if the new one is bad, and takes a good one")
	for _, step := range [][2]string{
		{"alerts: {intervall: 1s}", `av.yml:1: alerts: unknown key \"intervall\"`},
		{"alerts: {rules: {confirmation_failures: {enabled: false}}}", "the configuration is reloaded"},
	} {
		agentvitals(t, "agents", "--server", s.url).want(0, "confirmation_failures")
		writeLog(t, configFile, step[0])
		if err := s.process.Process.Signal(syscall.SIGHUP); err != nil {
			t.Fatal(err)
		}
		needs.Eventually(t, "the log says "+step[1], func() bool { return strings.Contains(s.log(), step[1]) })
	}
	agentvitals(t, "agents", "--server", s.url).want(0, "No agent is flagged")

	t.Log("SIGTERM ends it cleanly, engine and all")
	last := s.enginePID()
	if err := s.signal(syscall.SIGTERM); err != nil || !ended(last) {
		t.Errorf("it ended with %v; its engine has ended: %v", err, ended(last))
	}

	t.Log("no secret is in its log or in any table")
	stored := everyRow(t, s.dataDir)
	if !strings.Contains(stored, "secretive") {
		t.Fatal("the tables were not read")
	}
	for _, secret := range []string{"SECRET", "ct_", "key-", "dry_run=true"} {
		if strings.Contains(stored+s.log(), secret) {
			t.Errorf("%q can be read", secret)
		}
	}
}

// everyRow returns the text of every table in a data directory.
func everyRow(t *testing.T, dataDir string) string {
	db, err := server.OpenEmbedded(t.Context(), engine.Options{Dir: dataDir, Log: slog.Default()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var tables []string
	err = db.DB.QueryRow(t.Context(), "SELECT groupArray(name) FROM system.tables WHERE database = "+
		"currentDatabase() AND engine != 'View'").Scan(&tables)
	var all strings.Builder
	for _, table := range tables {
		var rows string
		if err == nil {
			err = db.DB.QueryRow(t.Context(), "SELECT toString(groupArray(tuple(*))) FROM "+table).Scan(&rows)
		}
		all.WriteString(rows)
	}
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestServeRefusesWhatCannotWork(t *testing.T) {
	t.Chdir(t.TempDir())
	for want, args := range map[string][]string{
		"is not a loopback address, so it needs tokens": {"--listen", "0.0.0.0:0"},
		"needs a secret of at least 16 characters":      {"--admin-token", "short"},
		"--no-evaluate needs --clickhouse-url":          {"--no-evaluate"},
		"--public-url is not an address":                {"--public-url", "example.com"},
		"must name the native protocol":                 {"--clickhouse-url", "http://127.0.0.1:8123"},
		"connection refused":                            {"--clickhouse-url", "clickhouse://" + needs.FreeAddress(t)},
	} {
		agentvitals(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...).want(2, want)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
