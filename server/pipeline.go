package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/config"
)

// pipeline is the way from logs to counts and flags. The service, `demo`, `check` and `report` all run this one.
type pipeline struct {
	health    health.Board
	hashKey   [16]byte
	decoder   *format.Decoder // of the first configuration
	spool     *ingest.Spool   // nil without Options.SpoolDir
	intake    *ingest.Intake
	refresher *metrics.Refresher
	monitor   *alerts.Monitor
}

// sharedLeisure is how often instances that share a database hear of each other's requests.
const sharedLeisure = 2 * time.Second

// leisure returns how long it may take for an ordinary request to be known to the refresher.
func (o Options) leisure() time.Duration {
	if o.Engine == nil {
		return sharedLeisure
	}
	return metrics.Leisure
}

// newPipeline needs the schema to be up to date, and starts nothing.
func newPipeline(ctx context.Context, o Options) (*pipeline, error) {
	decoder, err := format.New(o.Config.Formats)
	if err != nil {
		return nil, err
	}
	key, err := o.DB.HashKey(ctx)
	if err != nil {
		return nil, err
	}
	p := &pipeline{hashKey: key, decoder: decoder}
	if o.SpoolDir != "" {
		if p.spool, err = ingest.OpenSpool(o.SpoolDir, o.SpoolBytes, key, o.Log); err != nil {
			return nil, err
		}
	}
	p.refresher = metrics.NewRefresher(o.DB, o.Config.Numbers)
	p.refresher.ReportTo(&p.health)
	intake := ingest.Options{
		Health: &p.health, OnStored: p.refresher.Inserted,
		DB: o.DB, HashKey: key, Spool: p.spool, Decoder: decoder, Limits: o.Config.Limits, Now: o.Now, Log: o.Log,
	}
	if o.SpoolFirst {
		intake.Leisure = o.leisure()
	}
	p.intake = ingest.New(intake)
	p.monitor = alerts.NewMonitor(o.DB, o.Config.Alerts)
	return p, nil
}

// Health returns the ways in which this instance is failing to watch.
func (p *pipeline) Health() *health.Board { return &p.health }

// Refresh returns once the counts cover every request that this instance has acknowledged, but for a backlog.
func (p *pipeline) Refresh(ctx context.Context) error {
	p.intake.Flush(ctx)
	return p.refresher.Refresh(ctx)
}

// hurry has what is waiting counted soon, since somebody is looking. It does not wait.
func (p *pipeline) hurry() {
	if p.refresher.Hurry() {
		p.intake.Hurry()
	}
}

// Loader runs the pipeline over files, with no service around it. Load logs, Count, read, and Close.
type Loader struct {
	*pipeline
	DB *store.DB

	config config.File
	stop   func()
}

// NewLoader migrates the database of the options, and uses only their configuration, clock and log besides.
func NewLoader(ctx context.Context, o Options) (*Loader, error) {
	if err := o.DB.Migrate(ctx, metrics.Views()...); err != nil {
		return nil, err
	}
	o.SpoolDir, o.Config.Limits.MaxAge = "", 0 // a failed insert is an error, and a log may be of any age
	p, err := newPipeline(ctx, o)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var writer sync.WaitGroup
	writer.Go(func() { p.intake.Run(ctx) })
	return &Loader{pipeline: p, DB: o.DB, config: o.Config, stop: func() { cancel(); writer.Wait() }}, nil
}

// NewScratchLoader returns a loader on an engine of its own, which leaves nothing behind.
func NewScratchLoader(ctx context.Context, file config.File, now func() time.Time, log *slog.Logger) (*Loader, error) {
	dir, err := os.MkdirTemp("", "agentvitals-")
	if err != nil {
		return nil, err
	}
	db, err := OpenEmbedded(ctx, engine.Options{Dir: dir, Log: log})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	discard := func() { db.Close(); os.RemoveAll(dir) }
	l, err := NewLoader(ctx, Options{DB: db.DB, Config: file, Now: now, Log: log})
	if err != nil {
		discard()
		return nil, err
	}
	stop := l.stop
	l.stop = func() { stop(); discard() }
	return l, nil
}

// Load stores one log.
func (l *Loader) Load(log io.Reader, defaults format.Defaults) (ingest.Result, error) {
	return l.intake.Load(log, defaults)
}

// HasAgents reports whether Load would accept any line of a log.
func (l *Loader) HasAgents(log io.Reader, defaults format.Defaults) bool {
	return l.intake.HasAgents(log, defaults)
}

// ErrNoRequests means that no log held a request of an agent.
var ErrNoRequests = errors.New("no request with an agent id was found")

// Count computes the counts, and returns the times of the first and the last request.
func (l *Loader) Count(ctx context.Context) (first, last time.Time, err error) {
	if err := l.Refresh(ctx); err != nil {
		return first, last, err
	}
	var agents uint64
	err = l.DB.QueryRow(ctx, "SELECT count(), min(first_request), max(last_request) FROM lifetimes").
		Scan(&agents, &first, &last)
	if err == nil && agents == 0 {
		err = ErrNoRequests
	}
	return first, last, err
}

// Monitor judges what has been counted.
func (l *Loader) Monitor() *alerts.Monitor { return l.monitor }

// Rehearse returns what the brake would have held of the requests in a range.
func (l *Loader) Rehearse(ctx context.Context, over metrics.Range) ([]brake.RehearsedHold, error) {
	return brake.Rehearse(ctx, l.DB, l.monitor, l.config.Brake, over)
}

// Reporter reports on what has been counted.
func (l *Loader) Reporter() reports.Reporter { return newReporter(l.DB, l.monitor, &l.config) }

// Close stops the loader, and removes its data if it is a scratch one.
func (l *Loader) Close() { l.stop() }
