package metrics

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Destroyer is an agent or, with no agent id, a principal that made many destructive writes on or just beside a day.
type Destroyer struct {
	AgentKey
	Principal string    `ch:"principal"`
	Day       time.Time `ch:"day"`
}

// Destroyers visits, day by day, those that made at least so many destructive writes in one clock hour of a range.
// It may visit a few more.
func (r *Reader) Destroyers(ctx context.Context, over Range, least uint64, visit func(*Destroyer)) error {
	return each(ctx, r, "destroyers", nil, over.Widen(time.Hour).Args(clickhouse.Named("least", least)), visit)
}
