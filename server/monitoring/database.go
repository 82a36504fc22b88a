package monitoring

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// A scrape waits this long for a new reading, and then gives the one before.
	patience = time.Second
	// A ClickHouse that takes longer than this over a reading counts as down.
	readingTimeout = 10 * time.Second
)

// Database collects the state of ClickHouse, without holding up a scrape while it is slow or away.
type Database struct {
	gauges
	up, free, size, lag, backlog gauge

	db      *store.DB
	reading singleflight.Group
	last    atomic.Pointer[[]prometheus.Metric]
}

// NewDatabase returns the collector of db.
func NewDatabase(db *store.DB) *Database {
	d := &Database{db: db}
	d.up = d.add("clickhouse_up", "1 if every node of ClickHouse answered.")
	d.free = d.add("disk_free_bytes", "Free space on the disk of ClickHouse that has the least.")
	d.size = d.add("disk_size_bytes", "The size of that disk.")
	d.lag = d.add("refresh_lag_seconds", "How long the oldest stored request has waited to be counted; 0 with none.")
	d.backlog = d.add("refresh_backlog_inserts", "Inserts that are stored but not yet counted.")
	d.last.Store(d.down())
	return d
}

// Collect implements prometheus.Collector.
func (d *Database) Collect(to chan<- prometheus.Metric) {
	select {
	case <-d.reading.DoChan("", func() (any, error) { d.last.Store(d.read()); return nil, nil }):
	case <-time.After(patience):
	}
	for _, metric := range *d.last.Load() {
		to <- metric
	}
}

// read leaves the cause of a failure to the refresher and the writer, which log it.
func (d *Database) read() *[]prometheus.Metric {
	ctx, cancel := context.WithTimeout(context.Background(), readingTimeout)
	defer cancel()
	free, size, err := d.db.Disk(ctx)
	if err != nil {
		return d.down()
	}
	backlog, err := metrics.NewReader(d.db).Backlog(ctx)
	if err != nil {
		return d.down()
	}
	return &[]prometheus.Metric{
		d.up.at(1), d.free.at(float64(free)), d.size.at(float64(size)),
		d.lag.at(backlog.Lag.Seconds()), d.backlog.at(float64(backlog.Inserts)),
	}
}

func (d *Database) down() *[]prometheus.Metric { return &[]prometheus.Metric{d.up.at(0)} }
