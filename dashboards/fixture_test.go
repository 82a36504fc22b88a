package dashboards_test

import (
	"context"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/dashboards"
	"github.com/agentvitals/agentvitals/dashboards/dashboardtest"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// grafana is a connection as Grafana's user.
type grafana struct{ clickhouse.Conn }

// database returns an empty database, and Grafana's way into it.
func database(t *testing.T) (*store.DB, grafana) {
	reader := engine.Reader{
		Name: dashboards.User, Password: "only-for-tests", Grants: dashboards.Grants(store.DefaultDatabase),
	}
	var engines []*engine.Engine
	var target store.Target
	if os.Getenv("AGENTVITALS_TEST_SHARDED") == "" {
		engines = append(engines, storetest.Engine(t, engine.Options{Reader: &reader}))
		target = engines[0].Target(store.DefaultDatabase)
	} else {
		reader.Grants = append(reader.Grants, dashboards.Grants(store.DefaultDatabase+"_shard")...)
		engines, target = storetest.Cluster(t, &reader)
	}
	db := storetest.Open(t, target, metrics.Views()...)
	conn, err := clickhouse.Open(&clickhouse.Options{
		Addr:        []string{"the engine"},
		Auth:        clickhouse.Auth{Database: db.Name(), Username: reader.Name, Password: reader.Password},
		DialContext: func(ctx context.Context, _ string) (net.Conn, error) { return engines[0].Dial(ctx) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return db, grafana{conn}
}

// A frame is a result as Grafana holds it: each value is a time.Time, a string, a float64 or nil.
type frame struct {
	columns []string
	kinds   []string // "time", "text" or "number"
	rows    []map[string]any
}

func (f frame) column(name string) (values []any) {
	for _, row := range f.rows {
		values = append(values, row[name])
	}
	return values
}

func (f frame) sum(name string) (total float64) {
	for _, value := range f.column(name) {
		total += value.(float64)
	}
	return total
}

func queries(t *testing.T, s dashboardtest.Selection) []dashboardtest.Query {
	t.Helper()
	all, err := dashboardtest.Queries(s)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// panel runs the query with that name, such as "fleet/Open alerts".
func (g grafana) panel(t *testing.T, name string, s dashboardtest.Selection) frame {
	t.Helper()
	for _, q := range queries(t, s) {
		if q.Name() == name {
			return g.run(t, q)
		}
	}
	t.Fatalf("there is no query %q", name)
	return frame{}
}

func (g grafana) run(t *testing.T, q dashboardtest.Query) (f frame) {
	t.Helper()
	// As in the plugin, the deadline makes the driver set max_execution_time.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rows, err := g.Query(clickhouse.Context(ctx), q.SQL)
	if err != nil {
		t.Fatalf("%s: %.700v\n%s", q.Name(), err, q.SQL)
	}
	defer rows.Close()
	f.columns = rows.Columns()
	var cells []any
	for _, column := range rows.ColumnTypes() {
		cells = append(cells, reflect.New(column.ScanType()).Interface())
		switch name := strings.NewReplacer("LowCardinality(", "", "Nullable(", "").Replace(column.DatabaseTypeName()); {
		case strings.HasPrefix(name, "DateTime"):
			f.kinds = append(f.kinds, "time")
		case strings.HasPrefix(name, "String"):
			f.kinds = append(f.kinds, "text")
		case strings.HasPrefix(name, "UInt"), strings.HasPrefix(name, "Int"), strings.HasPrefix(name, "Float"):
			f.kinds = append(f.kinds, "number")
		default:
			t.Fatalf("%s: %s is a %s, which no panel here can show", q.Name(), column.Name(), name)
		}
	}
	for rows.Next() {
		row := map[string]any{}
		for _, cell := range cells {
			reflect.ValueOf(cell).Elem().SetZero()
		}
		if err := rows.Scan(cells...); err != nil {
			t.Fatal(err)
		}
		for i, cell := range cells {
			row[f.columns[i]] = plain(reflect.ValueOf(cell))
		}
		f.rows = append(f.rows, row)
	}
	if err := rows.Err(); err != nil {
		t.Fatalf("%s: %.700v", q.Name(), err)
	}
	return f
}

// plain follows pointers, and makes every number a float64.
func plain(v reflect.Value) any {
	switch {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return nil
	case v.Kind() == reflect.Pointer:
		return plain(v.Elem())
	case v.CanConvert(reflect.TypeFor[float64]()):
		return v.Convert(reflect.TypeFor[float64]()).Float()
	default:
		return v.Interface()
	}
}
