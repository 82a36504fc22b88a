// Package server wires the parts into the running service, so that `serve`, `demo`
// and the tests all run the same thing.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/degraded"
	"github.com/agentvitals/agentvitals/server/monitoring"
)

// Options are what cannot change while the service runs, and its first configuration.
type Options struct {
	DB        *store.DB
	Engine    *engine.Engine // nil with an external ClickHouse
	Listener  net.Listener
	TLS       *tls.Config // nil for plain HTTP
	PublicURL *url.URL
	Config    config.File

	// StateDir keeps what must outlast a restart while ClickHouse is away.
	StateDir   string
	SpoolDir   string
	SpoolBytes int64
	// SpoolFirst acknowledges posts from the spool, and not from ClickHouse. It needs a disk that lasts.
	SpoolFirst bool

	// NoEvaluate leaves migrating, refreshing, evaluating and notifying to another instance.
	NoEvaluate bool
	// Lease is how long an evaluator may be silent before another takes over. Only tests change it.
	Lease time.Duration
	// Manual leaves the background jobs to the caller, who has Refresh, Evaluate and so on. Deliveries run, and are
	// quick.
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
	// Pages, the API and reports read through these, and so leave ingest, counting and evaluation alone.
	reads       *reads
	readDB      *store.DB
	readMonitor *alerts.Monitor

	brake      *brake.Brake
	watcher    *degraded.Watcher
	spoolProbe spoolProbe

	election election
	// These run only while this instance is the evaluator.
	evaluator            atomic.Pointer[alerts.Evaluator]
	evaluating           sync.Mutex // held while the evaluator is at work, or is being replaced
	outbox               *notify.Outbox
	silences             *silenceCache
	digestedTo           time.Time
	abandonedAlertsEnded bool
}

// New prepares the database and builds the service. It starts nothing: call Run next.
func New(ctx context.Context, o Options) (s *Server, err error) {
	s = &Server{options: o, started: o.Now(), registry: prometheus.NewRegistry()}
	s.config.Store(&o.Config)
	if s.guard, err = newGuard(o); err != nil {
		return nil, err
	}
	if err := s.prepareSchema(ctx); err != nil {
		return nil, err
	}
	if s.readDB, err = o.DB.OpenForReads(ctx); err != nil {
		return nil, err
	}
	if s.pipeline, err = newPipeline(ctx, o); err != nil {
		s.readDB.Close()
		return nil, err
	}
	s.reads = newReads(s.hurry)
	s.configureSignIn(o.Config)
	s.readMonitor = alerts.NewMonitor(s.readDB, o.Config.Alerts)
	s.prepareAlerting(ctx)
	s.prepareBrake(ctx)
	s.registerMetrics()
	s.handler = s.routes()
	return s, nil
}

func newGuard(o Options) (*access.Guard, error) {
	guard, err := access.NewGuard(o.Listener.Addr(), o.PublicURL, o.Config.Tokens)
	if err != nil || len(o.Config.Tokens) > 0 || access.CanTellUsersApart(o.Listener.Addr()) {
		return guard, err
	}
	path := filepath.Join(o.StateDir, access.OwnerTokenFile)
	o.Log.Warn("this system cannot tell its local users apart, so pages and commands need the token in a file",
		"file", path)
	return guard, errors.Join(os.MkdirAll(o.StateDir, 0o700), guard.UseOwnerToken(path))
}

func (s *Server) prepareAlerting(ctx context.Context) {
	o := s.options
	s.silences = &silenceCache{monitor: s.monitor, now: o.Now}
	s.silences.current(ctx)
	delivery := notify.Options{
		DB: o.DB, HashKey: s.hashKey, File: filepath.Join(o.StateDir, "own-messages.json"),
		PublicURL: o.PublicURL.String(), Silences: s.silences.current, Now: o.Now, Log: o.Log,
	}
	if o.Manual {
		delivery.Second = 20 * time.Millisecond
	}
	s.outbox = notify.NewOutbox(o.Config.Notify, delivery)
	s.evaluator.Store(alerts.NewEvaluator(s.monitor, s.outbox))
	s.readMonitor.Follow(s.evaluator.Load)
	s.refresher.OnChange(func(changes []metrics.Change) {
		s.evaluator.Load().Changed(changes)
		s.brake.CountsChanged(changes)
	})
	s.prepareElection()
	announcer := s.outbox
	if o.NoEvaluate {
		announcer = nil
	}
	s.watcher = degraded.NewWatcher(&s.health, announcer, filepath.Join(o.StateDir, "own-alert.json"), o.Log)
}

func (s *Server) registerMetrics() {
	s.registry.MustRegister(s.intake, s.brake, s.outbox, s.election.gauge(), s.reads.refusals,
		monitoring.NewDatabase(s.options.DB), monitoring.NewHealth(s.watcher.Problems))
	s.registry.MustRegister(monitoring.Process(s.options.Engine, s.reloadFailed.Load)...)
	if !s.options.NoEvaluate {
		config := func() monitoring.Config { return s.config.Load().Prometheus }
		s.registry.MustRegister(monitoring.Evaluations(s.evaluator.Load, config, s.options.Now)...)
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
	defer s.readDB.Close()
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	var work sync.WaitGroup
	defer s.leaveElection(ctx)
	defer work.Wait()
	defer stopWriting()
	defer stop()

	work.Go(func() { s.intake.Run(writing) })
	for _, j := range s.jobs() {
		work.Go(func() { s.keep(ctx, j) })
	}

	httpServer := &http.Server{
		Handler:           s.withVerdicts(s.handler),
		ConnContext:       access.ConnContext,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      3 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn),
	}
	httpServer.Protocols = new(http.Protocols)
	httpServer.Protocols.SetHTTP1(true)
	httpServer.Protocols.SetHTTP2(true)
	httpServer.Protocols.SetUnencryptedHTTP2(true) // for OTLP over gRPC
	failed := make(chan error, 1)
	go func() {
		if httpServer.TLSConfig = s.options.TLS; s.options.TLS != nil {
			failed <- httpServer.ServeTLS(s.options.Listener, "", "")
		} else {
			failed <- httpServer.Serve(s.options.Listener)
		}
	}()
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

// Expire drops what is past retention.
func (s *Server) Expire(ctx context.Context) error {
	now, keep := s.options.Now(), s.config.Load().Retention
	requestsBefore, countsBefore := now.Add(-time.Duration(keep.Requests)), now.Add(-time.Duration(keep.Counts))
	return errors.Join(s.refresher.Expire(ctx, requestsBefore, countsBefore),
		alerts.Expire(ctx, s.options.DB, countsBefore))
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
	s.configureSignIn(file)
	s.config.Store(&file)
	s.intake.Reconfigure(decoder, file.Limits)
	s.refresher.Reconfigure(file.Numbers)
	s.monitor.Reconfigure(file.Alerts)
	s.readMonitor.Reconfigure(file.Alerts)
	s.brake.Reconfigure(file.Brake, decoder)
	s.outbox.Reconfigure(file.Notify)
	return nil
}
