package ingest

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"
)

// Each write is synced, and leaves a file or parts behind. So small ones keep
// this far apart, and the posts that arrive meanwhile share the next.
const spoolSpacing, insertSpacing = 20 * time.Millisecond, 50 * time.Millisecond

var errStopped = errors.New("the service is shutting down")

// writer puts batches on disk before they are acknowledged: in the spool, or else in ClickHouse.
type writer struct {
	inserter *inserter
	drain    *drain // nil where there is no spool, and a failed insert is simply an error
	burst    *burst

	queue   chan *write
	stopped chan struct{}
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
			w.drain.flush(context.Background())
			return nil
		}
		return err
	case <-w.stopped:
		return errStopped
	}
}

func (w *writer) spoolsFirst() bool { return w.drain != nil && w.drain.leisure > 0 }

// run serves writes until ctx ends, and then finishes those that it has taken.
// One runs at a time, so the busier it is, the larger and cheaper they get.
func (w *writer) run(ctx context.Context) {
	finish := context.WithoutCancel(ctx)
	var upkeep sync.WaitGroup
	upkeep.Go(func() { w.inserter.keepDeclaring(ctx) })
	if w.drain != nil {
		upkeep.Go(func() { w.drain.run(ctx) })
	}
	spacing := insertSpacing
	if w.spoolsFirst() {
		spacing = spoolSpacing
	}
	for next := time.After(0); ctx.Err() == nil; {
		group, batches := w.gather(ctx, next)
		if next = time.After(spacing); len(group) == 0 {
			continue
		}
		w.burst.during(rowsIn(batches) >= bulkRows, func() {
			err := w.store(finish, batches)
			for _, job := range group {
				job.done <- err
			}
		})
	}
	close(w.stopped)
	upkeep.Wait()
	w.flush(finish)
}

// gather waits for a write and, unless there is enough, for the end of the
// spacing. It then takes every write that is waiting.
func (w *writer) gather(ctx context.Context, spacing <-chan time.Time) (group []*write, batches []*batch) {
	rows := 0
	take := func(job *write) {
		group, batches, rows = append(group, job), append(batches, job.batch), rows+len(job.batch.Rows)
	}
	for len(group) == 0 || (spacing != nil && rows < bulkRows) {
		select {
		case job := <-w.queue:
			take(job)
		case <-spacing:
			spacing = nil
		case <-ctx.Done():
			return group, batches
		}
	}
	for {
		select {
		case job := <-w.queue:
			take(job)
		default:
			return group, batches
		}
	}
}

func (w *writer) store(ctx context.Context, batches []*batch) error {
	if w.drain == nil {
		return w.inserter.insertAll(ctx, batches, true)
	}
	if w.spoolsFirst() {
		err := w.drain.add(ctx, batches)
		if err == nil || w.drain.away.Load() {
			return err
		}
		w.flush(ctx) // the spool has no room, but ClickHouse may
	}
	// With an empty spool, nothing else would notice ClickHouse's return.
	if w.drain.away.Load() && w.drain.spool.Backlog() > 0 {
		return w.drain.rescue(batches)
	}
	switch err := w.inserter.insertAll(ctx, batches, false); {
	case errors.Is(err, errSpoolFirst):
		return cmp.Or(w.drain.rescue(batches), err)
	case w.drain.note(err) == nil:
		return nil
	}
	return w.drain.rescue(batches)
}

// flush returns once all that was acknowledged can be counted, but for a backlog that waits for ClickHouse.
func (w *writer) flush(ctx context.Context) {
	if w.drain != nil && w.drain.spool.Backlog() == 0 {
		w.drain.flush(ctx)
	}
	w.inserter.declareWritten(ctx)
}
