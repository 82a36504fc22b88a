package metrics

import (
	"context"
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"
)

// Each file is a text/template, which takes the names and conditions of counts from the catalogue.
// Values are never written into one: they are bound as parameters.
//
//go:embed sql
var sqlFiles embed.FS

var sqlTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	"counts":     func() []sqlCount { return sqlCounts(AllCounts()) },
	"own":        func() []sqlCount { return sqlCounts(countsWhere(Count.standsAlone)) },
	"judged":     func() []sqlCount { return sqlCounts(countsWhere(func(c Count) bool { return !c.standsAlone() })) },
	"count":      func(name string) (sqlCount, error) { c, err := ParseCount(name); return sqlCount{c}, err },
	"dimensions": sqlDimensions,
	"ranking":    ranking,
	"most":       func() int { return namesPerRow },
	"fields":     sqlFields,
	"ratios":     namedRatios,
	"bases":      Bases,
	"edition":    func() uint16 { return edition },
	"filter":     func() string { return FilterSQL },
	"sums":       packedSums,
	"operations": ByOperation.sql,
	"after":      func(i int) int { return i + 1 },
	"join":       strings.Join,
}).ParseFS(sqlFiles, "sql/*.sql", "sql/views/*.sql"))

// query returns the text of a file in sql/. The files are fixed at build time, so a mistake in one panics.
func query(name string, data any) string {
	var text strings.Builder
	if err := sqlTemplates.ExecuteTemplate(&text, name+".sql", data); err != nil {
		panic(err)
	}
	return text.String()
}

// IdentitiesSQL returns a query for the identities of the requests in a count that depends on earlier requests.
// It needs the Args of a Filter and of a Range.
func (c Count) IdentitiesSQL() string { return query("identities", sqlCount{c}) }

// standsAlone reports whether a request is in the count or not whatever came before it.
func (c Count) standsAlone() bool { return catalogue[c].predicate != "" }

// sqlCount is a count as a template sees it. It prints as its name.
//
// Within a query, the counts that a request is in are two bit masks: `own` for those that stand alone, and
// `judged` for the rest. The masks are never stored, so the catalogue's order is free to change.
type sqlCount struct{ Count }

func sqlCounts(counts []Count) []sqlCount {
	wrapped := make([]sqlCount, len(counts))
	for i, c := range counts {
		wrapped[i] = sqlCount{c}
	}
	return wrapped
}

// Predicate returns the condition on a row of `requests`, or "" for a count that is judged.
func (c sqlCount) Predicate() string {
	switch d := &catalogue[c.Count]; {
	case !c.standsAlone():
		return ""
	case d.anyRequest:
		return "(" + d.predicate + ")"
	default:
		return "(NOT requests_only AND (" + d.predicate + "))"
	}
}

// Bit returns the count's value in its mask.
func (c sqlCount) Bit() uint64 {
	before := countsWhere(func(other Count) bool { return other < c.Count && other.standsAlone() == c.standsAlone() })
	return 1 << len(before)
}

// InMask returns the condition that the count's bit is set.
func (c sqlCount) InMask() string {
	mask := "judged"
	if c.standsAlone() {
		mask = "own"
	}
	return fmt.Sprintf("bitAnd(%s, %d) != 0", mask, c.Bit())
}

// InParts reports whether the count is kept by some dimension.
func (c sqlCount) InParts() bool { return catalogue[c.Count].by != 0 }

// sqlField is a field as a template sees it.
type sqlField struct {
	Name     string
	HiddenBy *Count
}

func sqlFields() []sqlField {
	var fields []sqlField
	for _, d := range fieldDeclarations {
		fields = append(fields, sqlField{d.name, d.hiddenBy})
	}
	return fields
}

// WithAgents makes agents the table `marked` (service, agent_id) in the queries made with the returned context.
// If ctx has such a table already, the queries see the agents of both.
func WithAgents(ctx context.Context, agents []AgentKey) (context.Context, error) {
	table, err := ext.NewTable("marked", ext.Column("service", "String"), ext.Column("agent_id", "String"))
	if err != nil {
		return nil, err
	}
	for _, agent := range agents {
		if err := table.Append(agent.Service, agent.AgentID); err != nil {
			return nil, err
		}
	}
	return clickhouse.Context(ctx, clickhouse.WithExternalTable(table)), nil
}

// FilterSQL is the condition for a Filter, whose Args it needs.
const FilterSQL = "({service:String} = '' OR service = {service:String}) AND ({agent_id:String} = '' OR agent_id = " +
	"{agent_id:String})"

// Args binds the filter as the parameters `service` and `agent_id`, followed by more.
func (f Filter) Args(more ...any) []any {
	return append([]any{clickhouse.Named("service", f.Service), clickhouse.Named("agent_id", f.AgentID)}, more...)
}

// Args binds the range as the parameters `from` and `to`, followed by more.
func (r Range) Args(more ...any) []any {
	return append([]any{clickhouse.Named("from", r.From), clickhouse.Named("to", r.To)}, more...)
}
