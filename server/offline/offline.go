// Package offline runs the service's own pipeline over files, on a scratch
// engine that leaves nothing behind.
package offline

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/config"
)

// Pipeline is a scratch database and the way into it. Load logs, Count, then read DB.
type Pipeline struct {
	DB *store.DB

	intake    *ingest.Intake
	refresher *metrics.Refresher
	undo      []func() // in the order of doing
}

// Open starts a pipeline that takes requests of any age.
func Open(ctx context.Context, file config.File, now func() time.Time, log *slog.Logger) (*Pipeline, error) {
	p := &Pipeline{}
	if err := p.open(ctx, file, now, log); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Pipeline) open(ctx context.Context, file config.File, now func() time.Time, log *slog.Logger) error {
	decoder, err := format.New(file.Formats)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "agentvitals-")
	if err != nil {
		return err
	}
	p.undo = append(p.undo, func() { os.RemoveAll(dir) })
	e, err := engine.Start(ctx, engine.Options{Dir: dir, Log: log})
	if err != nil {
		return err
	}
	p.undo = append(p.undo, e.Stop)
	if p.DB, err = store.Open(ctx, store.Embedded(e, store.DefaultDatabase)); err != nil {
		return err
	}
	p.undo = append(p.undo, func() { p.DB.Close() })
	if err := p.DB.Migrate(ctx); err != nil {
		return err
	}
	key, err := p.DB.HashKey(ctx)
	if err != nil {
		return err
	}

	file.Limits.MaxAge = 0
	p.intake = ingest.New(ingest.Options{DB: p.DB, HashKey: key, Decoder: decoder, Limits: file.Limits, Now: now, Log: log})
	p.refresher = metrics.NewRefresher(p.DB, file.Numbers)
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		p.intake.Run(ctx)
		close(stopped)
	}()
	p.undo = append(p.undo, func() { cancel(); <-stopped })
	return nil
}

// Load stores one log. service is for records that name none, and may be empty.
func (p *Pipeline) Load(log io.Reader, service string) (ingest.Result, error) {
	return p.intake.Load(log, format.Defaults{Service: service})
}

// ErrNoRequests means that no log held a request of an agent.
var ErrNoRequests = errors.New("no request with an agent id was found")

// Count computes the counts, and returns the times of the first and the last request.
func (p *Pipeline) Count(ctx context.Context) (first, last time.Time, err error) {
	p.intake.Settle(ctx)
	if err := p.refresher.Refresh(ctx); err != nil {
		return first, last, err
	}
	var agents uint64
	err = p.DB.QueryRow(ctx, "SELECT count(), min(first_request), max(last_request) FROM lifetimes").Scan(&agents, &first, &last)
	if err == nil && agents == 0 {
		err = ErrNoRequests
	}
	return first, last, err
}

// Close stops the engine and removes its data.
func (p *Pipeline) Close() {
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
}
