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

// rivals notices other instances that evaluate on the same database. Each would
// send every alert, and ClickHouse has no lock that could keep them out.
type rivals struct {
	db       *store.DB
	log      *slog.Logger
	instance string
	gauge    prometheus.Gauge
	// Heartbeats from before the first of ours may be those of the process that we replace.
	since time.Time
}

func newRivals(db *store.DB, log *slog.Logger) *rivals {
	host, _ := os.Hostname() // only a hint for the reader of the log
	return &rivals{
		db: db, log: log, instance: fmt.Sprintf("%s/%d/%.4s", host, os.Getpid(), rand.Text()),
		gauge: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "agentvitals_other_evaluators",
			Help: "Other instances that evaluate on the same database. Anything but 0 doubles alerts.",
		}),
	}
}

// check writes our heartbeat and reports those of others.
func (r *rivals) check(ctx context.Context) error {
	now, err := r.db.Now(ctx)
	if err != nil {
		return err
	}
	if r.since.IsZero() {
		r.since = now
	}
	if err := r.db.Insert(ctx, "evaluators", func(b store.Batch) error { return b.Append(r.instance, now) }); err != nil {
		return err
	}
	var others []string
	if err := r.db.QueryRow(ctx, `
		SELECT groupUniqArray(instance) FROM evaluators
		WHERE instance != {instance:String} AND seen_at > greatest({since:DateTime64(6, 'UTC')}, {recently:DateTime64(6, 'UTC')})`,
		clickhouse.Named("instance", r.instance), clickhouse.Named("since", r.since),
		clickhouse.Named("recently", now.Add(-3*heartbeatInterval))).Scan(&others); err != nil {
		return err
	}
	r.gauge.Set(float64(len(others)))
	if len(others) > 0 {
		r.log.Error("another instance evaluates on this database, so alerts are doubled; run all but one with --no-evaluate",
			"this", r.instance, "others", others)
	}
	return nil
}
