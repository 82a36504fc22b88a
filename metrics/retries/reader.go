// Package retries tells the story of calls from the stored requests: how an agent
// spaces its attempts, and which writes it left in doubt or half done.
//
// There can be millions of either. ClickHouse sorts them, on disk if need be, and they pass through
// here as hashes. Only the few that are shown are kept, and read in full.
package retries

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"strings"
	"text/template"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/ext"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

// shownAttempts is how many of one call's attempts are named. All are counted.
const shownAttempts = 30

// Reader reads requests.
type Reader struct {
	db     *store.DB
	config metrics.Config
}

// NewReader returns a reader over db that goes by the durations of config.
func NewReader(db *store.DB, config metrics.Config) *Reader { return &Reader{db, config} }

//go:embed sql/*.sql
var sqlFiles embed.FS

var sqlTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	"filter":  func() string { return metrics.FilterSQL },
	"retries": metrics.Retries.IdentitiesSQL,
}).ParseFS(sqlFiles, "sql/*.sql"))

// each streams the rows of the query in sql/NAME.sql from one shard after another. An agent's are all on one.
func each[T any](ctx context.Context, r *Reader, name string, data any, args []any, visit func(*T) error) error {
	var query strings.Builder
	if err := sqlTemplates.ExecuteTemplate(&query, name+".sql", data); err != nil {
		return err
	}
	query.WriteString("SETTINGS max_bytes_before_external_sort = 100000000, max_bytes_before_external_group_by = " +
		"100000000")
	shards, err := r.db.Shards(ctx)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if err := store.Each(ctx, shard, query.String(), r.config.Args(args...), visit); err != nil {
			return err
		}
	}
	return nil
}

// A ref is enough to find a request again. The zero value is no request.
type ref struct {
	Micros   int64  `ch:"micros"`
	Identity uint64 `ch:"identity"`
}

func (r ref) time() time.Time { return time.UnixMicro(r.Micros).UTC() }

func (r ref) compare(other ref) int {
	return cmp.Or(cmp.Compare(r.Micros, other.Micros), cmp.Compare(r.Identity, other.Identity))
}

func (r ref) since(earlier ref) time.Duration {
	return time.Duration(r.Micros-earlier.Micros) * time.Microsecond
}

// A shown request is one that has been read in full.
type shown struct {
	metrics.AgentKey
	metrics.Attempt
	Identity uint64 `ch:"identity"`
	TraceID  string `ch:"trace_id"`
}

// show reads requests of the agents that f matches in full, by their identities.
func (r *Reader) show(ctx context.Context, f metrics.Filter, refs []ref) (map[uint64]shown, error) {
	requests := map[uint64]shown{}
	if len(refs) == 0 {
		return requests, nil
	}
	wanted, err := ext.NewTable("wanted", ext.Column("micros", "Int64"), ext.Column("identity", "UInt64"))
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		if err := wanted.Append(ref.Micros, ref.Identity); err != nil {
			return nil, err
		}
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithExternalTable(wanted))
	if err := each(ctx, r, "shown", nil, f.Args(), func(request *shown) error {
		requests[request.Identity] = *request
		return nil
	}); err != nil {
		return nil, fmt.Errorf("reading the requests to show: %w", err)
	}
	return requests, nil
}
