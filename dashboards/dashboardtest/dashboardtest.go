// Package dashboardtest does to the dashboards' queries what Grafana and its
// ClickHouse plugin do, so that tests and benchmarks can run them without Grafana.
package dashboardtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/dashboards"
)

// Selection is what a viewer has chosen.
type Selection struct {
	From, To time.Time
	// An empty Service or AgentID is All. The Agent dashboard has no All, and is then left out.
	Service, AgentID string
	// Only is the count whose requests the Agent dashboard lists. The default is all requests.
	Only string
}

// Query is one query of ClickHouse, ready to run.
type Query struct {
	Dashboard string // fleet, agent or security
	Title     string // of its panel, variable or annotation
	Kind      string // the panel's type, "variable" or "annotation"
	SQL       string
	// Columns are those of the result that the panel says how to show.
	Columns []string
}

// Name is unique among the queries.
func (q Query) Name() string { return q.Dashboard + "/" + q.Title }

// model is the part of a dashboard's JSON that holds queries.
type model struct {
	UID    string
	Panels []struct {
		Title, Type string
		Targets     []target
		FieldConfig struct {
			Overrides []struct{ Matcher struct{ Options string } }
		}
	}
	Templating struct {
		List []struct {
			Name, Type, Query string
			IncludeAll        bool
			Datasource        struct{ Type string }
		}
	}
	Annotations struct {
		List []struct {
			Name   string
			Target target
		}
	}
}

type target struct{ RawSQL, Expr string }

// models builds the dashboards once, since that is slow and they never change.
var models = sync.OnceValues(func() ([]model, error) {
	built, err := dashboards.Build("")
	all := make([]model, len(built))
	for i, d := range built {
		err = errors.Join(err, json.Unmarshal(d.JSON, &all[i]))
	}
	return all, err
})

// Queries returns every ClickHouse query of every dashboard, with its macros and variables expanded.
func Queries(s Selection) ([]Query, error) {
	all, err := models()
	if err != nil {
		return nil, err
	}
	var queries []Query
	for _, m := range all {
		for _, q := range m.queries(s) {
			q.Dashboard = strings.TrimPrefix(m.UID, "agentvitals-")
			if q.SQL, err = s.Expand(q.SQL); err != nil {
				return nil, fmt.Errorf("%s: %w", q.Name(), err)
			}
			queries = append(queries, q)
		}
	}
	return queries, nil
}

// PromQL returns the expression of every panel that reads Prometheus, for one job.
func PromQL(job string) (expressions []string, err error) {
	all, err := models()
	for _, m := range all {
		for _, p := range m.Panels {
			if expression := p.Targets[0].Expr; expression != "" {
				expressions = append(expressions, strings.NewReplacer("$job", job, "$__rate_interval", "1m").
					Replace(expression))
			}
		}
	}
	return expressions, err
}

// queries returns none if the dashboard cannot show the selection.
func (m model) queries(s Selection) (queries []Query) {
	for _, v := range m.Templating.List {
		if v.Type != "query" || v.Datasource.Type == "prometheus" {
			continue
		}
		if s.variables()[v.Name] == "" && !v.IncludeAll {
			return nil
		}
		queries = append(queries, Query{Title: "$" + v.Name, Kind: "variable", SQL: v.Query})
	}
	for _, a := range m.Annotations.List {
		queries = append(queries, Query{Title: a.Name, Kind: "annotation", SQL: a.Target.RawSQL})
	}
	for _, p := range m.Panels {
		q := Query{Title: p.Title, Kind: p.Type, SQL: p.Targets[0].RawSQL}
		for _, o := range p.FieldConfig.Overrides {
			q.Columns = append(q.Columns, o.Matcher.Options)
		}
		if q.SQL != "" {
			queries = append(queries, q)
		}
	}
	return queries
}

func (s Selection) variables() map[string]string {
	return map[string]string{"service": s.Service, "agent": s.AgentID, "only": cmp.Or(s.Only, "requests")}
}

// Expand works in the plugin's order: $__conditionalAll, then variables, then the other macros.
// It knows only what the dashboards use, and refuses the rest.
func (s Selection) Expand(sql string) (string, error) {
	// The plugin splits arguments at commas and counts parentheses, even in quotes.
	conditional := regexp.MustCompile(`\$__conditionalAll\(((?:[^(),]|\([^()]*\))*), \$(\w+)\)`)
	sql = conditional.ReplaceAllStringFunc(sql, func(macro string) string {
		arguments := conditional.FindStringSubmatch(macro)
		if s.variables()[arguments[2]] == "" {
			return "1=1"
		}
		return arguments[1]
	})
	for name, value := range s.variables() {
		if value != "" {
			sql = strings.ReplaceAll(sql, "${"+name+":percentencode}", percentEncode(value))
		}
	}
	sql = strings.NewReplacer(
		"$__fromTime_ms", fmt.Sprintf("fromUnixTimestamp64Milli(%d)", s.From.UnixMilli()),
		"$__toTime_ms", fmt.Sprintf("fromUnixTimestamp64Milli(%d)", s.To.UnixMilli()),
		"$__fromTime", fmt.Sprintf("toDateTime(%d)", s.From.Unix()),
		"$__toTime", fmt.Sprintf("toDateTime(%d)", s.To.Unix()),
	).Replace(sql)
	if _, rest, found := strings.Cut(sql, "$"); found {
		return "", fmt.Errorf("cannot expand $%.40s", rest)
	}
	return sql, nil
}

// percentEncode is Grafana's format percentencode.
func percentEncode(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}
