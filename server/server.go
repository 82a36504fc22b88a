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
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/monitoring"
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
	*pipeline
	options  Options
	started  time.Time
	config   atomic.Pointer[config.File]
	registry *prometheus.Registry

	reloadFailed atomic.Bool
	backingUp    sync.Mutex

	guard   *access.Guard
	handler http.Handler
	// With NoEvaluate these never run.
	evaluator       *alerts.Evaluator
	outbox          *notify.Outbox
	otherEvaluators *otherEvaluators
}

// New prepares the database and builds the service. It starts nothing: call Run next.
func New(ctx context.Context, o Options) (s *Server, err error) {
	s = &Server{options: o, started: o.Now(), registry: prometheus.NewRegistry()}
	s.config.Store(&o.Config)
	if s.guard, err = access.NewGuard(o.Listener.Addr(), o.PublicURL, o.Config.Tokens); err != nil {
		return nil, err
	}
	if err := s.prepareSchema(ctx); err != nil {
		return nil, err
	}
	if s.pipeline, err = newPipeline(ctx, o); err != nil {
		return nil, err
	}
	s.outbox = notify.NewOutbox(o.DB, o.Config.Notify, o.PublicURL.String(), o.Now, o.Log)
	s.evaluator = alerts.NewEvaluator(s.monitor, s.outbox)
	s.otherEvaluators = newOtherEvaluators(o.DB, o.Log)
	s.registerMetrics()
	s.handler = s.routes()
	return s, nil
}

func (s *Server) registerMetrics() {
	s.registry.MustRegister(s.intake, s.outbox, s.otherEvaluators.gauge, monitoring.NewDatabase(s.options.DB))
	s.registry.MustRegister(monitoring.Process(s.options.Engine, s.reloadFailed.Load)...)
	if !s.options.NoEvaluate {
		config := func() monitoring.Config { return s.config.Load().Prometheus }
		s.registry.MustRegister(monitoring.Evaluations(s.evaluator, config, s.options.Now)...)
	}
}

// prepareSchema migrates, or waits for the instance that does.
func (s *Server) prepareSchema(ctx context.Context) error {
	if !s.options.NoEvaluate {
		return s.options.DB.Migrate(ctx, metrics.Views()...)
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
		work.Go(func() { _ = s.outbox.Run(ctx) })
	}
	if !s.options.NoEvaluate && !s.options.Manual {
		work.Go(func() { s.refresher.Run(ctx, s.options.Now, s.yieldToIngest, s.options.Log) })
		work.Go(func() { s.keepEvaluating(ctx) })
		work.Go(func() { s.every(ctx, heartbeatInterval, "looking for other evaluators", s.otherEvaluators.check) })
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
	s.monitor.Reconfigure(file.Alerts)
	s.outbox.Reconfigure(file.Notify)
	return nil
}
