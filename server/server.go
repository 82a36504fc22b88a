// Package server wires the parts into the running service, so that `serve`, `demo`
// and the tests all run the same thing.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/config"
)

// Options are what cannot change while the service runs, and its first configuration.
type Options struct {
	DB        *store.DB
	Engine    *engine.Engine // nil with an external ClickHouse
	Listener  net.Listener
	PublicURL *url.URL
	Config    config.File

	SpoolDir   string
	SpoolBytes int64

	// NoEvaluate leaves migrating, refreshing, evaluating and notifying to another instance.
	NoEvaluate bool
	// Manual leaves refreshing and evaluating to the caller, who has Refresh and Evaluate.
	Manual bool
	// Simulated labels the pages as showing simulated traffic.
	Simulated bool

	Now func() time.Time
	Log *slog.Logger
}

// Server is the service.
type Server struct {
	options  Options
	started  time.Time
	config   atomic.Pointer[config.File]
	registry *prometheus.Registry
	health   health.Board

	reloadFailed atomic.Bool
	backingUp    sync.Mutex

	guard     *access.Guard
	spool     *ingest.Spool
	intake    *ingest.Intake
	refresher *metrics.Refresher
	reader    *metrics.Reader
	alerting  *alerting
	rivals    *rivals
	handler   http.Handler
}

// New prepares the database and builds the service. It starts nothing: call Run next.
func New(ctx context.Context, o Options) (*Server, error) {
	s := &Server{
		options:   o,
		started:   o.Now(),
		registry:  prometheus.NewRegistry(),
		refresher: metrics.NewRefresher(o.DB, o.Config.Numbers),
		reader:    metrics.NewReader(o.DB),
		rivals:    newRivals(o.DB, o.Log),
	}
	s.config.Store(&o.Config)
	var err error
	if s.guard, err = access.NewGuard(o.Listener.Addr(), o.PublicURL, o.Config.Tokens); err != nil {
		return nil, err
	}
	decoder, err := format.New(o.Config.Formats)
	if err != nil {
		return nil, err
	}
	if err := s.prepareSchema(ctx); err != nil {
		return nil, err
	}
	key, err := o.DB.HashKey(ctx)
	if err != nil {
		return nil, err
	}
	if s.alerting, err = s.newAlerting(); err != nil {
		return nil, err
	}
	if s.spool, err = ingest.OpenSpool(o.SpoolDir, o.SpoolBytes, key, o.Log); err != nil {
		return nil, err
	}
	s.intake = ingest.New(ingest.Options{
		DB: o.DB, HashKey: key, Spool: s.spool, Decoder: decoder, Limits: o.Config.Limits, Now: o.Now, Log: o.Log,
	})
	s.registry.MustRegister(s.intake, s.rivals.gauge)
	s.registerMonitoring()
	s.handler = s.routes()
	return s, nil
}

// prepareSchema migrates, or waits for the instance that does.
func (s *Server) prepareSchema(ctx context.Context) error {
	if !s.options.NoEvaluate {
		return s.options.DB.Migrate(ctx)
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := s.options.DB.CheckSchema(ctx)
		if !errors.Is(err, store.ErrNotMigrated) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(2*time.Minute), backoff.WithNotify(func(err error, _ time.Duration) {
		s.options.Log.Info("waiting", "because", err)
	}))
	return err
}

// drainTimeout is how long requests in progress get after the signal to stop.
const drainTimeout = 30 * time.Second

// Run serves until ctx ends. It then finishes the requests in progress before it stops the writer under them.
func (s *Server) Run(ctx context.Context) error {
	defer s.spool.Close()
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	var work sync.WaitGroup
	defer work.Wait()
	defer stopWriting()
	defer stop()

	work.Go(func() { s.intake.Run(writing) })
	if !s.options.NoEvaluate {
		work.Go(func() { s.alerting.deliver(ctx) })
	}
	if !s.options.NoEvaluate && !s.options.Manual {
		work.Go(func() { s.refresher.Run(ctx, s.options.Now, s.yieldToIngest, s.options.Log) })
		work.Go(func() { s.keepEvaluating(ctx) })
		work.Go(func() { s.every(ctx, heartbeatInterval, "looking for other evaluators", s.rivals.check) })
		work.Go(func() { s.every(ctx, time.Hour, "applying retention", s.Expire) })
		work.Go(func() { s.every(ctx, time.Minute, "producing the weekly report", s.ProduceReports) })
	}

	httpServer := &http.Server{
		Handler:           s.handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      3 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(s.options.Listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving HTTP: %w", err)
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(writing, drainTimeout)
	defer cancel()
	if httpServer.Shutdown(draining) != nil {
		s.options.Log.Warn("cutting off requests that are still in progress")
		return httpServer.Close()
	}
	return nil
}

// yieldToIngest holds the refresher back during a burst. Senders get their
// answers sooner, and one pass over the whole burst costs less than several.
func (s *Server) yieldToIngest(ctx context.Context) { s.intake.AwaitLull(ctx, 8*time.Second) }

// every runs a job now and then at each interval. A failure waits for the next turn.
func (s *Server) every(ctx context.Context, interval time.Duration, doing string, job func(context.Context) error) {
	for tick := time.Tick(interval); ; {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			s.options.Log.Error(doing+" failed", "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// Health returns the ways in which this instance is failing to watch.
func (s *Server) Health() *health.Board { return &s.health }

// Refresh returns once the counts cover every request that this instance has put in ClickHouse.
func (s *Server) Refresh(ctx context.Context) error {
	s.intake.Settle(ctx)
	return s.refresher.Refresh(ctx)
}

var errSpooled = errors.New("requests wait in the spool")

// Evaluate applies the rules as of now. While requests wait in the spool it
// refuses, since their absence would look like silence or like recovery.
func (s *Server) Evaluate(ctx context.Context) error {
	if waiting := s.spool.Size(); waiting > 0 {
		return fmt.Errorf("%d bytes of %w", waiting, errSpooled)
	}
	return s.alerting.evaluate(ctx, s.options.Now())
}

// Expire drops what is past retention.
func (s *Server) Expire(ctx context.Context) error {
	now, keep := s.options.Now(), s.config.Load().Retention
	requestsBefore, countsBefore := now.Add(-time.Duration(keep.Requests)), now.Add(-time.Duration(keep.Counts))
	return errors.Join(metrics.Expire(ctx, s.options.DB, requestsBefore, countsBefore), alerts.Expire(ctx, s.options.DB, countsBefore))
}

// Reload applies the configuration that load returns: whole, or not at all.
func (s *Server) Reload(load func() (config.File, error)) (err error) {
	defer func() { s.reloadFailed.Store(err != nil) }()
	file, err := load()
	if err != nil {
		return err
	}
	decoder, err := format.New(file.Formats)
	if err != nil {
		return err
	}
	if err := s.guard.SetTokens(file.Tokens); err != nil {
		return err
	}
	s.config.Store(&file)
	s.intake.Reconfigure(decoder, file.Limits)
	s.refresher.Reconfigure(file.Numbers)
	s.alerting.reconfigure(file)
	return nil
}
