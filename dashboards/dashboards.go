// Package dashboards owns the Grafana dashboards, the data sources and database
// user that they need, and the two ways into Grafana: files, and its API.
//
// Panels only select from views. Phases, bands and alerts come from the
// evaluator, so no rule is written here a second time.
package dashboards

//go:generate go run ../cmd/agentvitals grafana export --dir ../deploy/grafana --grafana-db-address clickhouse:9000 --prometheus-url http://prometheus:9090

import (
	"encoding/json"
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	folder = "agentvitals" // its title and its UID, and the tag of each dashboard

	fleetUID    = "agentvitals-fleet"
	agentUID    = "agentvitals-agent"
	securityUID = "agentvitals-security"
	pipelineUID = "agentvitals-pipeline"
)

// Dashboard is one dashboard, in Grafana's classic JSON model.
type Dashboard struct {
	UID, Title string
	JSON       []byte
}

// Build returns the four dashboards. Their links to the built-in pages start with publicURL.
func Build(publicURL string) ([]Dashboard, error) {
	var all []Dashboard
	for _, l := range layouts() {
		model, err := l.build(publicURL)
		if err != nil {
			return nil, fmt.Errorf("building the dashboard %s: %w", l.uid, err)
		}
		text, err := json.MarshalIndent(model, "", "  ")
		if err != nil {
			return nil, err
		}
		all = append(all, Dashboard{UID: l.uid, Title: *model.Title, JSON: append(text, '\n')})
	}
	return all, nil
}

func layouts() []layout { return []layout{fleet(), agent(), security(), pipeline()} }

// A layout is what sets one dashboard apart.
type layout struct {
	uid, title, description string
	since                   string // the start of its default range
	page                    link   // the built-in page that shows the same
	variables               []variable
	takesAll                bool // its service and agent can be All
	annotations             []annotation
	rows                    []row
}

// A row is panels side by side, whose widths add up to 24.
type row struct {
	height uint32
	panels []panel
}

func rowOf(height uint32, panels ...panel) row { return row{height, panels} }

//nolint:staticcheck // the SDK prefers its v2 model, which Grafana's save endpoint refuses
func (l layout) build(publicURL string) (dashboard.Dashboard, error) {
	b := dashboard.NewDashboardBuilder("agentvitals: "+l.title).
		Uid(l.uid).Description(l.description).Tags([]string{folder}).
		Time(l.since, "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Variables(l.variables).Annotations(l.annotations).
		WithVariable(dashboard.NewConstantVariableBuilder("pages").Value(dashboard.StringOrMap{String: &publicURL})).
		Links(l.links())
	var id uint32
	for _, r := range l.rows {
		for _, p := range r.panels {
			id++
			p.id, p.height = id, r.height
			b.WithPanel(p)
		}
	}
	return b.Build()
}

// links lead to the other dashboards and to the built-in page. The choice of service and agent
// goes only to a dashboard that can take it, whatever it is: All would leave the Agent dashboard empty.
func (l layout) links() (links []cog.Builder[dashboard.DashboardLink]) {
	to := func(title, url string) *dashboard.DashboardLinkBuilder {
		return dashboard.NewDashboardLinkBuilder(title).Type(dashboard.DashboardLinkTypeLink).Url(url).Tags([]string{})
	}
	for _, other := range layouts() {
		if other.uid != l.uid {
			links = append(links,
				to(other.title, "/d/"+other.uid).Icon("dashboard").KeepTime(true).IncludeVars(other.takesAll))
		}
	}
	return append(links, to(l.page.Title, l.page.URL).Icon("external link").TargetBlank(true))
}
