package dashboards

import (
	"embed"
	"strings"
	"text/template"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"

	"github.com/agentvitals/agentvitals/metrics"
)

// Each file is a text/template of one query. What they share is in fragments.sql.
//
//go:embed sql/*.sql
var sqlFiles embed.FS

// notVisible stands for a number that the service's log cannot show, since NULL
// already means a share of nothing. Panels show it as words.
const notVisible = "-1"

// sql returns the query in sql/NAME.sql. The files are fixed at build time, so a mistake in one panics.
func sql(name string, data any) string {
	templates := template.Must(template.New("").
		Funcs(template.FuncMap{
			"notVisible": func() string { return notVisible }, "join": strings.Join, "shares": shares,
			"count": metrics.ParseCount,
		}).
		ParseFS(sqlFiles, "sql/fragments.sql", "sql/"+name+".sql"))
	var query strings.Builder
	if err := templates.ExecuteTemplate(&query, name+".sql", data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(query.String())
}

// A query is where a panel's data comes from.
type query struct {
	source common.DataSourceRef
	target cog.Builder[variants.Dataquery]
}

func clickHouseRef() common.DataSourceRef {
	return common.DataSourceRef{Type: new(clickHouseType), Uid: new(clickHouseUID)}
}

// prometheusRef follows a variable, since most who have Grafana have a Prometheus in it already.
func prometheusRef() common.DataSourceRef {
	return common.DataSourceRef{Type: new(prometheusType), Uid: new("${prometheus}")}
}

// rows is a query whose result is used as it is.
func rows(rawSQL string) query { return clickHouseQuery(rawSQL, "table", 1) }

// series is a query whose first column is the time, in rising order.
func series(rawSQL string) query { return clickHouseQuery(rawSQL, "timeseries", 0) }

// clickHouseQuery writes the plugin's target by hand: the SDK has no builder for it.
func clickHouseQuery(rawSQL, queryType string, format int) query {
	return query{clickHouseRef(), variants.NewUnknownDataqueryBuilderFromObject(variants.UnknownDataquery{
		"refId": "A", "datasource": clickHouseRef(), "editorType": "sql", "pluginVersion": pluginVersion,
		"queryType": queryType, "format": format, "rawSql": rawSQL,
	})}
}

// promQL is a query over the dashboard's range.
func promQL(expression, legend string) query {
	return query{prometheusRef(), prometheusTarget(expression).LegendFormat(legend).Range()}
}

// promQLNow is a query of the range's end alone, so that a series that has stopped gives no data.
func promQLNow(expression string) query {
	return query{prometheusRef(), prometheusTarget(expression).Instant()}
}

func prometheusTarget(expression string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId("A").Datasource(prometheusRef()).Expr(expression)
}
