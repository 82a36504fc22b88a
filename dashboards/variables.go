package dashboards

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/agentvitals/agentvitals/metrics"
)

type (
	variable   = cog.Builder[dashboard.VariableModel]
	annotation = cog.Builder[dashboard.AnnotationQuery]
)

// filters choose a service, and one of its agents. With orAll, each starts at All.
func filters(orAll bool) []variable {
	filter := func(name, label string) variable {
		b := dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(clickHouseRef()).
			Query(dashboard.StringOrMap{String: new(sql(name+"_options", nil))}).
			Refresh(dashboard.VariableRefreshOnDashboardLoad).IncludeAll(orAll)
		if orAll {
			b.Current(option("All", "$__all"))
		}
		return b
	}
	return []variable{filter("service", "Service"), filter("agent", "Agent")}
}

// only chooses the count whose requests are listed.
func only() variable {
	return dashboard.NewCustomVariableBuilder("only").Label("Requests counted as").
		Values(dashboard.StringOrMap{String: new(strings.Join(metrics.Names(metrics.AllCounts()), ","))}).
		Current(option("requests", "requests"))
}

func option(text, value string) dashboard.VariableOption {
	return dashboard.VariableOption{
		Text: dashboard.StringOrArrayOfString{String: &text}, Value: dashboard.StringOrArrayOfString{String: &value},
	}
}
