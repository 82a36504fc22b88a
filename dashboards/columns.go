package dashboards

import (
	"slices"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/agentvitals/agentvitals/metrics"
)

// A column is how one column of a result is shown.
type column struct {
	name       string
	properties []dashboard.DynamicConfigValue
}

func (c column) override() dashboard.DashboardFieldConfigSourceOverrides {
	return dashboard.DashboardFieldConfigSourceOverrides{
		Matcher: dashboard.MatcherConfig{Id: "byName", Options: c.name}, Properties: c.properties,
	}
}

func (c column) with(property string, value any) column {
	c.properties = append(slices.Clip(c.properties), dashboard.DynamicConfigValue{Id: property, Value: value})
	return c
}

func names(columns []column) (all []string) {
	for _, c := range columns {
		all = append(all, c.name)
	}
	return all
}

// plain keeps the unit of its panel. An empty cell does not repeat what the panel says with no rows.
func plain(name, title string) column {
	return column{name: name}.with("displayName", title).with("noValue", "–")
}

// text is never read as a number, so that an agent named 007 keeps its zeros, in links too.
func text(name, title string) column { return plain(name, title).with("unit", "string") }

// key is text that links are made from. A link gets what a cell shows, so an empty one must show nothing.
func key(name, title string) column {
	return column{name: name}.with("displayName", title).with("noValue", "").with("unit", "string")
}

func moment(name, title string) column {
	return plain(name, title).with("unit", "dateTimeAsIso").wide(170)
}

func millis(name, title string) column { return plain(name, title).with("unit", "ms") }

func count(name, title string) column { return number(name, title).with("unit", "locale") }

// counted is the column of one of the catalogue's counts.
func counted(c metrics.Count) column {
	return count(c.String(), c.Title()).with("description", c.Help())
}

// charted is its series in a chart.
func charted(c metrics.Count) column { return plain(c.String(), c.Title()) }

func share(name, title string) column {
	return number(name, title).with("unit", "percentunit").with("decimals", 1)
}

func number(name, title string) column {
	return plain(name, title).with("mappings", words(word{notVisible, "not visible", "text"}))
}

// status shows a status or a severity as a word in its colour.
func status(name, title string) column {
	return text(name, title).with("mappings", words(
		word{"critical", "critical", "red"}, word{"warning", "warning", "orange"}, word{"notice", "notice", "blue"},
		word{"healthy", "healthy", "green"}, word{"too_little_data", "too little data", "text"}, word{
			"not_evaluated", "not evaluated yet", "text",
		}))
}

// coloured makes a table's cells take the colour of their value.
func (c column) coloured() column {
	return c.with("custom.cellOptions", map[string]string{"type": "color-text"})
}

func (c column) wide(pixels int) column { return c.with("custom.minWidth", pixels) }

// from gives values of at least limit a colour.
func (c column) from(limit float64, colour string) column {
	return c.with("thresholds", dashboard.ThresholdsConfig{
		Mode: dashboard.ThresholdsModeAbsolute, Steps: stepAt(limit, colour),
	})
}

func stepAt(limit float64, colour string) []dashboard.Threshold {
	return []dashboard.Threshold{{Color: "text"}, {Value: &limit, Color: colour}}
}

// in gives a series its colour.
func (c column) in(colour string) column {
	return c.with("color", dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: &colour})
}

// to makes each value a link.
func (c column) to(links ...link) column { return c.with("links", links) }

// A word is shown in place of a value.
type word struct{ value, text, colour string }

func words(all ...word) []dashboard.ValueMapping {
	results := map[string]dashboard.ValueMappingResult{}
	for _, w := range all {
		results[w.value] = dashboard.ValueMappingResult{Text: &w.text, Color: &w.colour}
	}
	return []dashboard.ValueMapping{
		{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: results}},
	}
}
