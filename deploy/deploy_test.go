// Package deploy_test checks the shipped files with the programs that read them, as far as those run without Docker.
package deploy_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/dashboards/dashboardtest"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/config"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if printed, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, printed)
	}
}

func TestThePrometheusRulesPassTheirTests(t *testing.T) {
	run(t, needs.Program(t, "promtool"), "test", "rules", "prometheus/rules_test.yml")
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "prometheus/rules.yml"), -1) {
		if !strings.Contains(read(t, "prometheus/rules_test.yml"), `{alertname="`+rule[1]+`"`) {
			t.Errorf("no test makes %s fire", rule[1])
		}
	}
}

// project is what `docker-compose config` makes of the file.
type project struct {
	Services map[string]struct {
		Image       string
		Environment map[string]string
		Healthcheck struct{ Test []string }
		Ports       []struct {
			HostIP string `json:"host_ip"`
		}
		Volumes []struct{ Type, Source string }
	}
}

// up runs the start script in a copy of the repository, with a `docker` that only resolves the compose file.
func up(t *testing.T, root string) (p project) {
	t.Helper()
	bin := t.TempDir()
	write(t, filepath.Join(bin, "docker"),
		"#!/bin/sh\nexec '"+needs.Program(t, "docker-compose")+"' config --format json --output resolved.json\n")
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	run(t, filepath.Join(root, "deploy/compose/up"))
	if err := json.Unmarshal([]byte(read(t, filepath.Join(root, "resolved.json"))), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func checkout(t *testing.T) string {
	root := t.TempDir()
	if err := os.CopyFS(filepath.Join(root, "deploy"), os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(root, "docker-compose.yml"), read(t, "../docker-compose.yml"))
	return root
}

func TestComposeAcceptsItsFile(t *testing.T) {
	p := up(t, checkout(t))
	if len(p.Services) != 4 {
		t.Errorf("there are %d services", len(p.Services))
	}
	for name, service := range p.Services {
		if service.Image != "" && !regexp.MustCompile(`:v?\d+\.\d+\.\d+`).MatchString(service.Image) {
			t.Errorf("%s is not pinned", service.Image)
		}
		if len(service.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is published on %q", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s mounts what is not there: %v", name, err)
			}
		}
	}
	if got, want := p.Services["grafana"].Environment[dashboards.PasswordVariable],
		p.Services["clickhouse"].Environment["GRAFANA_DB_PASSWORD"]; got != want {
		t.Errorf("Grafana logs in with %q, and ClickHouse expects %q", got, want)
	}
	if _, err := store.External(p.Services["agentvitals"].Environment["AGENTVITALS_CLICKHOUSE_URL"]); err != nil {
		t.Error(err)
	}
	if _, err := config.Load("compose/config/agentvitals.yml", func(*config.File) {}); err != nil {
		t.Error(err)
	}
}

func TestSecretsAreMadeOnceForEachInstallation(t *testing.T) {
	ours, theirs := checkout(t), checkout(t)
	if printed, err := exec.Command(needs.Program(t, "docker-compose"), "--project-directory", ours, "config").
		CombinedOutput(); err == nil ||
		!strings.Contains(string(printed), "start with deploy/compose/up") {
		t.Errorf("without secrets compose says (%v):\n%s", err, printed)
	}
	write(t, filepath.Join(ours, ".env"), "WEBHOOK=https://example.com/hook") // with no newline
	first := up(t, ours)
	if diff := cmp.Diff(first, up(t, ours)); diff != "" {
		t.Errorf("a second start changes:\n%s", diff)
	}
	if got := first.Services["agentvitals"].Environment["AGENTVITALS_WEBHOOK"]; got != "https://example.com/hook" {
		t.Errorf("the webhook became %q", got)
	}
	if info, err := os.Stat(filepath.Join(ours, ".env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf(".env is %v: %v", info, err)
	}
	other := up(t, theirs)
	for name, service := range first.Services {
		for variable, value := range service.Environment {
			if regexp.MustCompile(`PASSWORD|TOKEN|KEY`).MatchString(variable) &&
				(len(value) < 32 || value == other.Services[name].Environment[variable]) {
				t.Errorf("%s of %s is %q, which is short or not its own", variable, name, value)
			}
		}
	}
}

// The embedded engine merges config.d and users.d as a server does.
func TestClickHouseTakesItsFiles(t *testing.T) {
	needs.Long(t)
	dir, user := t.TempDir(), read(t, "clickhouse/grafana-user.xml")
	if diff := cmp.Diff(dashboards.Grants(store.DefaultDatabase),
		regexp.MustCompile(`GRANT[^<]*`).FindAllString(user, -1)); diff != "" {
		t.Errorf("the grants are stale:\n%s", diff)
	}
	// Of the engine's own environment, this is the one variable that the test chooses.
	write(t, filepath.Join(dir, "users.d/grafana.xml"), strings.Replace(user, "GRAFANA_DB_PASSWORD", "HOME", 1))
	write(t, filepath.Join(dir, "config.d/agentvitals.xml"), read(t, "clickhouse/config.xml"))
	e := storetest.Engine(t, engine.Options{Dir: dir})
	db := storetest.Open(t, e.Target(store.DefaultDatabase), metrics.Views()...)

	grafana, err := clickhouse.Open(&clickhouse.Options{
		Addr: []string{"the engine"}, Auth: clickhouse.Auth{
			Database: db.Name(), Username: dashboards.User, Password: dir,
		},
		DialContext: func(ctx context.Context, _ string) (net.Conn, error) { return e.Dial(ctx) },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer grafana.Close()
	noon := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	queries, err := dashboardtest.Queries(dashboardtest.Selection{From: noon.Add(-time.Hour), To: noon})
	if err != nil {
		t.Fatal(err)
	}
	asPlugin := clickhouse.Context(t.Context(), clickhouse.WithSettings(clickhouse.Settings{"max_execution_time": 65}))
	for _, q := range queries {
		if err := grafana.Exec(asPlugin, q.SQL); err != nil {
			t.Errorf("%s: %v", q.Name(), err)
		}
	}
	for statement, refusal := range map[string]string{
		"SELECT * FROM hash_key": "code: 497", "SELECT 1 SETTINGS readonly = 0": "code: 164",
	} {
		if err := grafana.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %s", statement, err, refusal)
		}
	}
}
