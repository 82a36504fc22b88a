package ingest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/internal/pace"
	"github.com/agentvitals/agentvitals/internal/store"
)

const (
	// declaringInterval is how long marks gather before they are declared written.
	declaringInterval = 500 * time.Millisecond
	// worthCounting is how many rows cost more to count than starting to does, and so gain nothing by waiting.
	worthCounting = 100_000
)

// An inserter puts batches in ClickHouse, in place of what they supersede and with marks for the refresher.
type inserter struct {
	db         *store.DB
	log        *slog.Logger
	stats      *stats
	reconciler *reconciler
	onStored   func(pressing, large bool)

	mu        sync.Mutex
	written   []*mark // stored, but not yet declared so
	toDeclare pace.Bell
	declaring sync.Mutex // so that a caller also waits for a round in progress
}

// insertAll stores batches in one insert, but for those that have to be compared with what is stored.
func (in *inserter) insertAll(ctx context.Context, batches []*batch, mayRemove bool) error {
	err := in.reconcileAndInsert(ctx, batches, mayRemove)
	if err != nil && !errors.Is(err, errSpoolFirst) {
		in.stats.failedInserts.Inc()
	}
	return err
}

func (in *inserter) reconcileAndInsert(ctx context.Context, batches []*batch, mayRemove bool) error {
	from := 0
	for i, b := range batches {
		if b.Reading != batches[from].Reading { // so that the horizon takes in what came before
			if err := in.insert(ctx, batches[from:i]); err != nil {
				return err
			}
			from = i
		}
		needed, err := in.reconciler.needed(ctx, b)
		if err != nil {
			return err
		}
		if !needed {
			continue
		}
		if err := in.insert(ctx, batches[from:i]); err != nil {
			return err
		}
		removal, err := in.reconciler.reconcile(ctx, b, mayRemove)
		if err != nil {
			return err
		}
		defer in.done(removal...) // after the rows that take their place
		from = i
	}
	return in.insert(ctx, batches[from:])
}

func (in *inserter) insert(ctx context.Context, batches []*batch) error {
	if len(batches) == 0 {
		return nil
	}
	defer in.reconciler.horizon.note(batches)
	started := time.Now()
	marks, err := insert(ctx, in.db, batches)
	if err == nil {
		in.stats.insertSeconds.Observe(time.Since(started).Seconds())
		in.done(marks...)
		large := rowsIn(batches) >= worthCounting || slices.ContainsFunc(batches, (*batch).bulk)
		in.onStored(slices.ContainsFunc(batches, (*batch).pressing), large)
	}
	return err
}

// done queues marks to be declared written.
func (in *inserter) done(marks ...*mark) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.written = append(in.written, marks...)
	in.toDeclare.Ring()
}

func (in *inserter) keepDeclaring(ctx context.Context) {
	for ctx.Err() == nil {
		in.toDeclare.Wait(ctx, time.Hour)
		pace.Sleep(ctx, declaringInterval)
		in.declareWritten(context.WithoutCancel(ctx))
	}
}

// declareWritten lets the refresher retire marks. No post waits for this, and
// a failure loses nothing: a mark that stays announced is refreshed all the same.
func (in *inserter) declareWritten(ctx context.Context) {
	in.declaring.Lock()
	defer in.declaring.Unlock()
	in.mu.Lock()
	marks := in.written
	in.written = nil
	in.mu.Unlock()
	if len(marks) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	if err := insertMarks(ctx, in.db, "written", marks...); err != nil {
		in.log.Warn("some counts will be recomputed needlessly for a while", "error", err)
	}
}
