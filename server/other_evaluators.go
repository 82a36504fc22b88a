package server

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/internal/store"
)

const heartbeatInterval = 10 * time.Second

// otherEvaluators notices other instances that evaluate on the same database. Each would
// send every alert, and ClickHouse has no lock that could keep them out.
type otherEvaluators struct {
	db       *store.DB
	log      *slog.Logger
	instance string
	gauge    prometheus.Gauge
	// Heartbeats from before the first of ours may be those of the process that we replace.
	since time.Time
}

func newOtherEvaluators(db *store.DB, log *slog.Logger) *otherEvaluators {
	host, _ := os.Hostname() // only a hint for the reader of the log
	return &otherEvaluators{
		db: db, log: log, instance: fmt.Sprintf("%s/%d/%.4s", host, os.Getpid(), rand.Text()),
		gauge: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "agentvitals_other_evaluators",
			Help: "Other instances that evaluate on the same database. Anything but 0 doubles alerts.",
		}),
	}
}

// check writes our heartbeat and reports those of others.
func (e *otherEvaluators) check(ctx context.Context) error {
	now, err := e.db.Now(ctx)
	if err != nil {
		return err
	}
	if e.since.IsZero() {
		e.since = now
	}
	heartbeat := func(b store.Batch) error { return b.Append(e.instance, now) }
	if err := e.db.Insert(ctx, "evaluators", heartbeat); err != nil {
		return err
	}
	var others []string
	if err := e.db.QueryRow(ctx, `
		SELECT groupUniqArray(instance) FROM evaluators
		WHERE instance != {instance:String}
		  AND seen_at > greatest({since:DateTime64(6, 'UTC')}, {recently:DateTime64(6, 'UTC')})`,
		clickhouse.Named("instance", e.instance), clickhouse.Named("since", e.since),
		clickhouse.Named("recently", now.Add(-3*heartbeatInterval))).Scan(&others); err != nil {
		return err
	}
	e.gauge.Set(float64(len(others)))
	if len(others) > 0 {
		e.log.Error("another instance evaluates on this database, so alerts are doubled; "+
			"run all but one with --no-evaluate",
			"this", e.instance, "others", others)
	}
	return nil
}
