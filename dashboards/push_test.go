package dashboards_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/dashboards"
)

const dbPassword = "the-database-password"

// push returns what was reported, and then any error.
func (g *fakeGrafana) push(t *testing.T, password string) string {
	t.Helper()
	var said strings.Builder
	if err := dashboards.Push(t.Context(), g.Grafana, compose, password, func(step string) {
		fmt.Fprintln(&said, step)
	}); err != nil {
		fmt.Fprintln(&said, "error:", err)
	}
	if strings.Contains(said.String(), grafanaToken) || strings.Contains(said.String(), dbPassword) {
		t.Errorf("a secret is in:\n%s", &said)
	}
	return said.String()
}

func wantSaid(t *testing.T, said string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(said, text) {
			t.Errorf("%q is not in:\n%s", text, said)
		}
	}
}

const finished = "dashboard agentvitals-pipeline: version 1\n"

func TestPushIsSafeToRepeat(t *testing.T) {
	g := startGrafana(t)
	wantSaid(t, g.push(t, dbPassword), "folder agentvitals: created", "agentvitals ClickHouse: created",
		"agentvitals Prometheus: created", finished)

	// Somebody edits a dashboard, moves it, and makes our data source the default.
	g.dashboards["agentvitals-fleet"].Dashboard["title"], g.dashboards["agentvitals-fleet"].FolderUID = "Mine", ""
	g.sources["agentvitals-clickhouse"].IsDefault = true
	wantSaid(t, g.push(t, dbPassword), "folder agentvitals: exists", "agentvitals ClickHouse: updated",
		"agentvitals-fleet: version 2", finished)
	wantSaid(t, g.push(t, ""), "agentvitals ClickHouse: left as it is", "agentvitals-fleet: version 2", finished)

	if len(g.folders) != 1 || len(g.sources) != 2 || len(g.dashboards) != 4 {
		t.Errorf("Grafana has %d folders, %d data sources and %d dashboards", len(g.folders), len(g.sources),
			len(g.dashboards))
	}
	for uid, d := range g.dashboards {
		if d.FolderUID != "agentvitals" {
			t.Errorf("%s is in the folder %q", uid, d.FolderUID)
		}
	}
	if diff := cmp.Diff(&fakeSource{
		UID: "agentvitals-clickhouse", Name: "agentvitals ClickHouse", Type: "grafana-clickhouse-datasource",
		Access: "proxy", IsDefault: true,
		JSONData: map[string]any{
			"protocol": "native", "host": "clickhouse", "port": 9000.0, "secure": false,
			"defaultDatabase": "agentvitals", "username": "grafana",
		},
		SecureJSONData: map[string]any{"password": dbPassword},
	}, g.sources["agentvitals-clickhouse"]); diff != "" {
		t.Error(diff)
	}
}

func TestPushOutlastsAnotherThatComesFirst(t *testing.T) {
	for _, conflict := range []int{http.StatusConflict, http.StatusPreconditionFailed} {
		g, saves := startGrafana(t), 0
		g.conflict = conflict
		g.before = func(request string) int {
			switch request {
			case "POST /api/folders":
				g.folders["agentvitals"] = "agentvitals"
			case "POST /api/datasources":
				if g.sources["agentvitals-clickhouse"] == nil {
					g.sources["agentvitals-clickhouse"] = &fakeSource{
						UID: "agentvitals-clickhouse", Name: "agentvitals ClickHouse",
					}
				}
			case "POST /api/dashboards/db":
				if saves++; saves == 1 {
					return conflict
				}
			}
			return 0
		}
		wantSaid(t, g.push(t, dbPassword), "folder agentvitals: exists", "agentvitals ClickHouse: updated", finished)
	}
}

func TestPushTakesAPasswordInPlaceOfAToken(t *testing.T) {
	g := startGrafana(t)
	g.Token, g.URL.User = "", url.UserPassword("admin", grafanaToken)
	wantSaid(t, g.push(t, dbPassword), finished)
	if got, want := g.FleetURL(), "http://"+g.URL.Host+"/grafana/d/agentvitals-fleet"; got != want {
		t.Errorf("the Fleet dashboard is at %s, want %s", got, want)
	}
}

func TestPushSaysWhatToDo(t *testing.T) {
	answering := func(handler http.HandlerFunc) func(*fakeGrafana) {
		return func(g *fakeGrafana) {
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			g.URL, _ = url.Parse(server.URL)
		}
	}
	for name, c := range map[string]struct {
		arrange func(*fakeGrafana)
		want    []string
	}{
		"a wrong token": {
			func(g *fakeGrafana) { g.Token = "old" },
			[]string{"error: folder agentvitals", "401 (Invalid API key)", "--grafana-token"},
		},
		"too few rights": {
			func(g *fakeGrafana) { g.before = func(string) int { return http.StatusForbidden } },
			[]string{"error: folder agentvitals", "Admin role"},
		},
		"a missing sub-path": {
			func(g *fakeGrafana) { g.URL.Path = "" },
			[]string{"404", "any sub-path"},
		},
		"a data source from a file": {
			func(g *fakeGrafana) { g.sources["agentvitals-clickhouse"] = &fakeSource{ReadOnly: true} },
			[]string{"error: data source agentvitals ClickHouse: it is provisioned from a file"},
		},
		"a data source of the same name": {
			func(g *fakeGrafana) { g.sources["theirs"] = &fakeSource{UID: "theirs", Name: "agentvitals Prometheus"} },
			[]string{"error: data source agentvitals Prometheus", "409", "rename the other"},
		},
		"a dashboard from a file": {
			func(g *fakeGrafana) { g.dashboards["agentvitals-agent"] = &fakeDashboard{provisioned: true} },
			[]string{"error: dashboard agentvitals-agent", "Cannot save provisioned dashboard", "grafana export"},
		},
		"a proxy's sign-in page": {
			answering(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") }),
			[]string{"error: folder agentvitals", "Grafana's own address"},
		},
		"a redirect": {
			answering(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }),
			[]string{"302", "Grafana's own address"},
		},
		"no answer": {
			func(g *fakeGrafana) {
				answering(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })(g)
				g.Timeout = 10 * time.Millisecond
			},
			[]string{"did not answer within 10ms"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := startGrafana(t)
			c.arrange(g)
			wantSaid(t, g.push(t, dbPassword), c.want...)
		})
	}
	wantSaid(t, startGrafana(t).push(t, ""),
		"error: data source agentvitals ClickHouse: it does not exist yet; give --grafana-db-password")
}
