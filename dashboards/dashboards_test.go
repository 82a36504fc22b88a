package dashboards_test

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/metrics"
)

// compose is the set-up of docker-compose.yml.
var compose = dashboards.Setup{
	PublicURL: "http://127.0.0.1:4480", PrometheusURL: "http://prometheus:9090",
	ClickHouse: dashboards.ClickHouse{Host: "clickhouse", Port: 9000, Database: "agentvitals", User: "grafana"},
}

func build(t *testing.T) []dashboards.Dashboard {
	t.Helper()
	plugins.RegisterDefaultPlugins()
	built, err := dashboards.Build(compose.PublicURL)
	if err != nil || len(built) != 4 {
		t.Fatalf("built %d dashboards: %v", len(built), err)
	}
	return built
}

type model = dashboard.Dashboard //nolint:staticcheck // the one that Grafana's save endpoint takes

// panels returns the panels of all dashboards.
func panels(t *testing.T) (all []dashboard.Panel) {
	t.Helper()
	for _, d := range build(t) {
		var m model
		if err := json.Unmarshal(d.JSON, &m); err != nil {
			t.Fatalf("%s: %v", d.UID, err)
		}
		if err := m.Validate(); err != nil {
			t.Fatalf("%s: %v", d.UID, err)
		}
		for _, p := range m.Panels {
			all = append(all, *p.Panel)
		}
	}
	return all
}

func TestDashboardsPassStrictDecoding(t *testing.T) {
	// The SDK's error is never nil: with nothing to say, it is an empty list.
	complaints := func(text string) string { return new(model).UnmarshalJSONStrict([]byte(text)).Error() }
	for _, d := range build(t) {
		if said := complaints(string(d.JSON)); said != "" {
			t.Errorf("%s: %s", d.UID, said)
		}
		if misspelt := strings.ReplaceAll(string(d.JSON), `"showLegend"`,
			`"showLegends"`); !strings.Contains(complaints(misspelt), "showLegends") {
			t.Errorf("%s: strict decoding does not see a misspelt option of a panel", d.UID)
		}
	}
}

// links returns the addresses that each of a panel's columns leads to.
func links(p dashboard.Panel) map[string][]string {
	byColumn := map[string][]string{}
	for _, override := range p.FieldConfig.Overrides {
		column := override.Matcher.Options.(string)
		byColumn[column] = nil
		for _, property := range override.Properties {
			if property.Id == "links" {
				for _, link := range property.Value.([]any) {
					byColumn[column] = append(byColumn[column], link.(map[string]any)["url"].(string))
				}
			}
		}
	}
	return byColumn
}

func linksOf(t *testing.T, title, column string) []string {
	all := panels(t)
	return links(all[slices.IndexFunc(all, func(p dashboard.Panel) bool { return *p.Title == title })])[column]
}

func TestPanelsAreDescribedAndFitTheGrid(t *testing.T) {
	var end uint32
	for _, p := range panels(t) {
		if *p.Description == "" {
			t.Errorf("%s has no description", *p.Title)
		}
		if p.GridPos.X != end%24 || p.GridPos.X+p.GridPos.W > 24 {
			t.Errorf("%s is at %+v, after a panel that ends at %d", *p.Title, *p.GridPos, end)
		}
		end = p.GridPos.X + p.GridPos.W
	}
}

// Grafana paints missing data in the colour of the first threshold, which is green unless set.
func TestNoDataIsNeverGreen(t *testing.T) {
	for _, p := range panels(t) {
		config, _ := json.Marshal(p.FieldConfig)
		if p.FieldConfig.Defaults.Thresholds == nil || regexp.MustCompile(`"steps":\[\{[^}]*green`).Match(config) {
			t.Errorf("%s would be green with no data", *p.Title)
		}
	}
}

// shownWhenEmpty returns what an empty cell of a column shows. Grafana puts that into links.
func shownWhenEmpty(p dashboard.Panel, column string) string {
	shown := *p.FieldConfig.Defaults.NoValue
	for _, override := range p.FieldConfig.Overrides {
		for _, property := range override.Properties {
			if override.Matcher.Options == column && property.Id == "noValue" {
				shown = property.Value.(string)
			}
		}
	}
	return shown
}

func TestNoLinkCarriesAllToAVariableThatLacksIt(t *testing.T) {
	models := map[string]model{}
	for _, d := range build(t) {
		var m model
		if err := json.Unmarshal(d.JSON, &m); err != nil {
			t.Fatal(err)
		}
		models["/d/"+d.UID] = m
	}
	for from, m := range models {
		reached := 0
		for _, link := range m.Links {
			to, known := models[*cmp.Or(link.Url, new(""))]
			if !known {
				continue
			}
			reached++
			for _, v := range to.Templating.List {
				if link.IncludeVars && (v.Name == "service" || v.Name == "agent") && !*v.IncludeAll {
					t.Errorf("%s carries its %s to %s", from, v.Name, *link.Url)
				}
			}
		}
		if reached != len(models)-1 {
			t.Errorf("%s links to %d other dashboards", from, reached)
		}
	}
}

func TestLinksUseWhatTheirPanelHasAndEncodeIt(t *testing.T) {
	followed := 0
	for _, p := range panels(t) {
		columns := links(p)
		for _, addresses := range columns {
			for _, address := range addresses {
				followed++
				for _, use := range regexp.MustCompile(`\$\{(__data\.fields\.)?([a-z]\w*):?(\w*)\}`).
					FindAllStringSubmatch(address, -1) {
					if _, has := columns[use[2]]; use[1] != "" && !has {
						t.Errorf("%s links by %s, which is not one of its columns", *p.Title, use[2])
					}
					if use[1] != "" && shownWhenEmpty(p, use[2]) != "" {
						t.Errorf("%s would link by %q where %s is empty", *p.Title, shownWhenEmpty(p, use[2]), use[2])
					}
					if use[2] != "pages" && use[3] != "percentencode" {
						t.Errorf("%s does not encode %s", *p.Title, use[0])
					}
				}
				if only := regexp.MustCompile(`only=(\w+)`).FindStringSubmatch(address); only != nil &&
					!slices.Contains(metrics.Names(metrics.AllCounts()), only[1]) {
					t.Errorf("%s links to the requests in %s, which is no count", *p.Title, only[1])
				}
			}
		}
	}
	if followed == 0 {
		t.Error("found no links")
	}
}

func TestTheExportedFilesAreCurrent(t *testing.T) {
	const kept = "../deploy/grafana"
	dir := t.TempDir()
	written, err := dashboards.Export(dir, "/etc/grafana/provisioning", compose)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range written {
		name := strings.TrimPrefix(path, dir)
		want, _ := os.ReadFile(path)
		if got, err := os.ReadFile(kept + name); err != nil || string(got) != string(want) {
			t.Errorf("deploy/grafana%s is stale; run `go generate ./dashboards`", name)
		}
	}
	err = fs.WalkDir(os.DirFS(kept), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !slices.Contains(written, filepath.Join(dir, name)) {
			t.Errorf("deploy/grafana/%s is no longer exported; remove it", name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
