package dashboards

import (
	"cmp"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	statpanel "github.com/grafana/grafana-foundation-sdk/go/stat"
	tablepanel "github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// A look is a kind of panel, with its options.
type look = cog.Builder[dashboard.Panel]

// A panel is one query and how it is shown.
type panel struct {
	title, description string
	width              uint32
	query              query
	show               look
	columns            []column // each column of an SQL result, unless the series are named by a label
	empty              string   // what it says with no data, if not just that

	id, height uint32 // set by its layout
}

// Build implements cog.Builder.
func (p panel) Build() (dashboard.Panel, error) {
	shown, err := p.show.Build()
	if err != nil {
		return shown, err
	}
	built, err := dashboard.NewPanelBuilder().Type(shown.Type).Options(shown.Options).FieldConfig(*shown.FieldConfig).
		Id(p.id).Title(p.title).Description(p.description).Span(p.width).Height(p.height).
		Datasource(p.query.source).WithTarget(p.query.target).NoValue(cmp.Or(p.empty, "No data")).Build()
	if err != nil {
		return built, err
	}
	built.FieldConfig.Overrides = []dashboard.DashboardFieldConfigSourceOverrides{}
	for _, c := range p.columns {
		built.FieldConfig.Overrides = append(built.FieldConfig.Overrides, c.override())
	}
	return built, nil
}

// neutral replaces Grafana's default thresholds, which would paint missing data green.
func neutral() *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps([]dashboard.Threshold{{Color: "text"}})
}

// stat shows the one value of each column or series.
func stat() *statpanel.PanelBuilder {
	return statpanel.NewPanelBuilder().Thresholds(neutral()).
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"}))
}

// stats shows each column of one row under its title, be it a number or text.
func stats() *statpanel.PanelBuilder {
	return stat().TextMode(common.BigValueTextModeValueAndName).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"}).Fields("/.*/"))
}

func table() *tablepanel.PanelBuilder {
	return tablepanel.NewPanelBuilder().Thresholds(neutral()).Filterable(true).Inspect(true).MinWidth(90).
		Footer(common.NewTableFooterOptionsBuilder().Show(false).Reducer([]string{}))
}

func lines(unit string) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Thresholds(neutral()).Unit(unit).Min(0).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).
			Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).
			Sort(common.SortOrderDescending))
}

// bars suit counts: a step without requests has no row, and a line would be drawn across it.
func bars() *timeseries.PanelBuilder {
	return lines("short").Decimals(0).DrawStyle(common.GraphDrawStyleBars).BarAlignment(common.BarAlignmentAfter).
		FillOpacity(60).ShowPoints(common.VisibilityModeNever)
}

func stackedBars() *timeseries.PanelBuilder {
	return bars().Stacking(common.NewStackingConfigBuilder().Mode(common.StackingModeNormal).Group("A"))
}
