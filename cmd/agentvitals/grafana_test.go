package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
)

func TestGrafanaExportWritesWhereThingsAreButNoPassword(t *testing.T) {
	dir := t.TempDir()
	agentvitals(t, "grafana", "export", "--dir", dir, "--mounted-at", "/conf", "--public-url",
		"https://example.com/vitals/",
		"--grafana-db-address", "db:9440", "--grafana-db-secure").
		want(0, "fleet.json", "AGENTVITALS_GRAFANA_DB_PASSWORD")
	for name, texts := range map[string][]string{
		"datasources/agentvitals.yaml": {
			"host: db\n", "port: 9440\n", "secure: true\n", "password: $AGENTVITALS_GRAFANA_DB_PASSWORD\n",
		},
		"dashboards/agentvitals.yaml":       {"path: /conf/dashboards/agentvitals\n"},
		"dashboards/agentvitals/agent.json": {`"https://example.com/vitals"`},
	} {
		written, err := os.ReadFile(filepath.Join(dir, name))
		for _, text := range texts {
			if !strings.Contains(string(written), text) {
				t.Errorf("%s lacks %q (%v)", name, text, err)
			}
		}
	}
	agentvitals(t, "grafana", "export", "--dir", dir, "--grafana-db-address", "db").
		want(2, "--grafana-db-address is not a host and a port")
	agentvitals(t, "grafana", "export", "--dir", dir, "--public-url", "example.com").
		want(2, "--public-url is not an address")
}

func TestGrafanaPushSendsOnlyGrafanasOwnToken(t *testing.T) {
	t.Setenv("AGENTVITALS_TOKEN", "the-service's")
	grafana := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := r.Header.Get("Authorization"); sent == "" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if sent != "Bearer glsa_1" {
			t.Errorf("Grafana was sent %q", sent)
		}
		_, _ = w.Write([]byte(`{"version":1}`))
	}))
	defer grafana.Close()
	agentvitals(t, "grafana", "push", "--grafana-url", grafana.URL).want(2, "401", "--grafana-token")
	agentvitals(t, "grafana", "push", "--grafana-url", grafana.URL, "--grafana-token", "glsa_1").
		want(0, "dashboard agentvitals-fleet: version 1", grafana.URL+"/d/agentvitals-fleet")
}

func TestGrafanaReachesTheEmbeddedEngineAtItsFixedAddress(t *testing.T) {
	access := grafanaAccessFlags{GrafanaDBListen: needs.FreeAddress(t), GrafanaDBPassword: "<only for the tests>"}
	db, err := databaseFlags{Engine: engineFlags{DataDir: t.TempDir()}, Grafana: access}.open(t.Context(),
		slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.DB.Migrate(t.Context(), metrics.Views()...); err != nil {
		t.Fatal(err)
	}
	for password, letIn := range map[string]bool{access.GrafanaDBPassword: true, "": false} {
		conn, err := clickhouse.Open(&clickhouse.Options{
			Addr: []string{access.GrafanaDBListen}, Auth: clickhouse.Auth{
				Database: "agentvitals", Username: "grafana", Password: password,
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		if err := conn.Exec(t.Context(), "SELECT * FROM agent_states"); (err == nil) != letIn {
			t.Errorf("with the password %q: %v", password, err)
		}
		conn.Close()
	}
}

func TestServeRefusesAHalfOpenDoorForGrafana(t *testing.T) {
	serve := func(flags ...string) outcome {
		return agentvitals(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir()},
			flags...)...)
	}
	serve("--grafana-db-listen", needs.FreeAddress(t)).want(2, "needs a --grafana-db-password of at least 16")
	serve("--grafana-db-password", "only-for-the-tests").want(2, "--grafana-db-listen must be an address such as")
}
