package ingest

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
)

const (
	// Each insert makes parts that ClickHouse must merge, so small ones keep this
	// far apart, and the posts that arrive meanwhile share the next.
	insertSpacing = 50 * time.Millisecond
	worthAnInsert = 5_000 // rows
	// lull is longer than the gap between the inserts of a burst.
	lull = 100 * time.Millisecond
	// How often marks are declared written, and a spool is offered to ClickHouse again.
	upkeepInterval = 500 * time.Millisecond
)

var errStopped = errors.New("the service is shutting down")

// writer puts batches on disk: in ClickHouse or, while that is away, in the spool.
type writer struct {
	db         *store.DB
	spool      *Spool // nil where a failed insert is simply an error
	log        *slog.Logger
	stats      *stats
	reconciler *reconciler
	lingering  *lingering
	onStored   func()

	queue   chan *write
	stopped chan struct{}
	away    atomic.Bool // the last insert failed, so posts go straight to the spool

	// bulkEdges counts the starts and ends of inserts of worthAnInsert rows or more, so it is odd while one runs.
	bulkEdges atomic.Uint64

	mu        sync.Mutex
	written   []*mark    // stored, but not yet declared so
	declaring sync.Mutex // so that a caller also waits for a round in progress
}

type write struct {
	batch *batch
	done  chan error
}

// write returns once the batch is on disk, or cannot be. It does not give up
// when its caller does, since the batch is in use until then.
func (w *writer) write(b *batch) error {
	if b.empty() {
		return nil
	}
	job := &write{b, make(chan error, 1)}
	select {
	case w.queue <- job:
		err := <-job.done
		if errors.Is(err, errSpoolFirst) { // it is safe there, and removing takes too long for other posts to wait
			w.replay(context.Background())
			return nil
		}
		return err
	case <-w.stopped:
		return errStopped
	}
}

// run serves writes until ctx ends, and then finishes those that it has taken.
// One insert runs at a time, so the busier it is, the larger and cheaper they get.
func (w *writer) run(ctx context.Context) {
	finish := context.WithoutCancel(ctx)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { every(ctx, upkeepInterval, func() { w.declareWritten(finish) }) })
	if w.spool != nil {
		upkeep.Go(func() {
			every(ctx, upkeepInterval, func() {
				if w.lingering.end(time.Now()) || w.spool.Size() > 0 {
					w.replay(ctx)
				}
			})
		})
	}
	for spacing := time.After(0); ctx.Err() == nil; {
		group, rows := w.gather(ctx, spacing)
		spacing = time.After(insertSpacing)
		edge := bit(rows >= worthAnInsert)
		w.bulkEdges.Add(edge)
		if len(group) > 0 {
			w.store(finish, group, rows)
		}
		w.bulkEdges.Add(edge)
	}
	close(w.stopped)
	upkeep.Wait()
	w.flush(finish)
	w.declareWritten(finish)
}

// gather waits for a write and, unless there is enough, for the end of the
// spacing. It then takes every write that is waiting.
func (w *writer) gather(ctx context.Context, spacing <-chan time.Time) (group []*write, rows int) {
	take := func(job *write) { group, rows = append(group, job), rows+len(job.batch.Rows) }
	for len(group) == 0 || (spacing != nil && rows < worthAnInsert) {
		select {
		case job := <-w.queue:
			take(job)
		case <-spacing:
			spacing = nil
		case <-ctx.Done():
			return group, rows
		}
	}
	for {
		select {
		case job := <-w.queue:
			take(job)
		default:
			return group, rows
		}
	}
}

// awaitLull returns once no large insert has run for a moment, or when ctx ends.
func (w *writer) awaitLull(ctx context.Context) {
	for {
		before := w.bulkEdges.Load()
		select {
		case <-time.After(lull):
		case <-ctx.Done():
			return
		}
		if before%2 == 0 && w.bulkEdges.Load() == before {
			return
		}
	}
}

func (w *writer) store(ctx context.Context, group []*write, rows int) {
	batches := make([]*batch, len(group))
	for i, job := range group {
		batches[i] = job.batch
	}
	var err error
	if !w.linger(batches, rows) {
		w.flush(ctx)
		err = w.insertOrSpool(ctx, batches)
	}
	for _, job := range group {
		job.done <- err
	}
}

// linger reports whether it has put batches in the spool, to share a later insert.
func (w *writer) linger(batches []*batch, rows int) bool {
	now := time.Now()
	if w.spool == nil || w.spool.Size() > 0 || !w.lingering.wants(rows, !w.spool.empty(), now) {
		return false
	}
	if w.spool.add(batches, true) != nil { // ClickHouse may yet have room, and otherwise the error comes again
		return false
	}
	w.lingering.note(batches, now)
	return true
}

// flush inserts what lingers in the spool. If that fails, it waits there as in any outage.
func (w *writer) flush(ctx context.Context) {
	if w.spool != nil && w.spool.Size() == 0 && !w.spool.empty() {
		w.replay(ctx)
	}
}

func (w *writer) insertOrSpool(ctx context.Context, batches []*batch) error {
	if w.spool == nil {
		return w.insertAll(ctx, batches, true)
	}
	// An empty spool means that nothing else would notice ClickHouse's return.
	if w.away.Load() && w.spool.Size() > 0 {
		return w.spool.add(batches, false)
	}
	switch err := w.insertAll(ctx, batches, false); {
	case errors.Is(err, errSpoolFirst):
		return cmp.Or(w.spool.add(batches, false), err)
	case w.note(err) == nil:
		return nil
	}
	return w.spool.add(batches, false)
}

// insertAll stores batches in one insert, but for those that have to be compared with what is stored.
func (w *writer) insertAll(ctx context.Context, batches []*batch, mayRemove bool) error {
	err := w.reconcileAndInsert(ctx, batches, mayRemove)
	if err != nil && !errors.Is(err, errSpoolFirst) {
		w.stats.failedInserts.Inc()
	}
	return err
}

func (w *writer) reconcileAndInsert(ctx context.Context, batches []*batch, mayRemove bool) error {
	from := 0
	for i, b := range batches {
		if b.Reading != batches[from].Reading { // so that the horizon takes in what came before
			if err := w.insert(ctx, batches[from:i]); err != nil {
				return err
			}
			from = i
		}
		needed, err := w.reconciler.needed(ctx, b)
		if err != nil {
			return err
		}
		if !needed {
			continue
		}
		if err := w.insert(ctx, batches[from:i]); err != nil {
			return err
		}
		removal, err := w.reconciler.reconcile(ctx, b, mayRemove)
		if err != nil {
			return err
		}
		defer w.done(removal) // after the rows that take their place
		from = i
	}
	return w.insert(ctx, batches[from:])
}

func (w *writer) insert(ctx context.Context, batches []*batch) error {
	if len(batches) == 0 {
		return nil
	}
	defer w.reconciler.horizon.note(batches)
	started := time.Now()
	m, err := insert(ctx, w.db, batches)
	if err == nil {
		w.stats.insertSeconds.Observe(time.Since(started).Seconds())
		w.done(m)
		w.onStored()
	}
	return err
}

// done queues a mark, if there is one, to be declared written.
func (w *writer) done(m *mark) {
	if m != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.written = append(w.written, m)
	}
}

// note records the outcome of an insert, and logs when ClickHouse goes or returns.
func (w *writer) note(err error) error {
	switch wasAway := w.away.Swap(err != nil); {
	case err != nil && !wasAway:
		w.log.Error("ClickHouse takes no inserts; spooling to disk until it does", "error", err)
	case err == nil && wasAway:
		w.log.Info("ClickHouse takes inserts again")
	}
	return err
}

// replay empties the spool into ClickHouse, oldest first, until an insert fails.
func (w *writer) replay(ctx context.Context) {
	err := w.spool.drain(func(batches []*batch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return w.note(w.insertAll(context.WithoutCancel(ctx), batches, true))
	})
	if err != nil && !w.away.Load() && ctx.Err() == nil {
		w.log.Error("replaying the spool", "error", err)
	}
}

// declareWritten lets the refresher retire marks. No post waits for this, and
// a failure loses nothing: a mark that stays announced is refreshed all the same.
func (w *writer) declareWritten(ctx context.Context) {
	w.declaring.Lock()
	defer w.declaring.Unlock()
	w.mu.Lock()
	marks := w.written
	w.written = nil
	w.mu.Unlock()
	if len(marks) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	if err := insertMarks(ctx, w.db, "written", marks...); err != nil {
		w.log.Warn("some counts will be recomputed needlessly for a while", "error", err)
	}
}

func every(ctx context.Context, interval time.Duration, do func()) {
	for tick := time.Tick(interval); ; {
		select {
		case <-tick:
			do()
		case <-ctx.Done():
			return
		}
	}
}
