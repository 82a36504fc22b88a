package ingest

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/internal/pace"
)

const (
	// retryInterval is how often a backlog is offered to ClickHouse again.
	retryInterval = 500 * time.Millisecond
	// grace is how long after its leisure a request may still be on its way, before it is a backlog.
	grace = 15 * time.Second
	// mostAhead is how many bytes posts may be ahead of a ClickHouse that works. It takes them in about five seconds.
	mostAhead = 256 << 20
	// longestHoldUp is how long a write that is further ahead waits for the drain.
	longestHoldUp = time.Second
)

// A drain moves requests from the spool to ClickHouse. An insert, and the counting
// that follows it, cost much the same for ten requests as for ten thousand, so it makes few.
type drain struct {
	spool    *Spool
	inserter *inserter
	burst    *burst
	log      *slog.Logger
	// leisure is how long ordinary requests may gather. It is zero if the spool is only for outages.
	leisure time.Duration
	pace    *pace.Pace

	pressing atomic.Bool // some agent in the spool is
	away     atomic.Bool // the last insert failed
	shrank   pace.Bell
}

func newDrain(o Options, inserter *inserter, burst *burst) *drain {
	if o.Spool == nil {
		return nil
	}
	return &drain{
		spool: o.Spool, inserter: inserter, burst: burst, log: o.Log,
		leisure: o.Leisure, pace: pace.New(o.Leisure), shrank: pace.NewBell(),
	}
}

// add spools batches in the ordinary course of things. Only the writer calls it.
func (d *drain) add(ctx context.Context, batches []*batch) error {
	if d.tooFarAhead() {
		d.shrank.Clear()
		d.shrank.Wait(ctx, longestHoldUp)
	}
	if err := d.spool.add(batches, d.leisure+grace); err != nil {
		return err
	}
	pressing := slices.ContainsFunc(batches, (*batch).pressing)
	if pressing {
		d.pressing.Store(true)
	}
	if d.pace.Offer(); pressing || slices.ContainsFunc(batches, (*batch).bulk) || d.spool.size() >= insertBytes {
		d.pace.Hurry()
	}
	return nil
}

func (d *drain) tooFarAhead() bool {
	return !d.away.Load() && d.spool.size() >= min(mostAhead, d.spool.limit/4)
}

// rescue spools batches that should be in ClickHouse by now.
func (d *drain) rescue(batches []*batch) error {
	defer d.pace.Offer()
	return d.spool.add(batches, 0)
}

func (d *drain) run(ctx context.Context) {
	for ctx.Err() == nil {
		if d.spool.size() > 0 {
			d.pressing.Store(false)
			began := time.Now()
			d.flush(ctx)
			d.pace.Worked(time.Since(began))
		}
		if d.spool.Backlog() > 0 {
			pace.Sleep(ctx, retryInterval)
			continue
		}
		d.pace.Wait(ctx, time.Minute)
		d.burst.awaitLull(ctx, grace/2, func() bool { return d.pressing.Load() || d.tooFarAhead() })
	}
}

// flush empties the spool into ClickHouse, oldest first, until an insert fails.
func (d *drain) flush(ctx context.Context) {
	var err error
	d.burst.during(d.spool.size() >= 1<<20, func() {
		err = d.spool.drain(func(batches []*batch) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return d.note(d.inserter.insertAll(context.WithoutCancel(ctx), batches, true))
		}, d.shrank.Ring)
	})
	if err != nil && !d.away.Load() && ctx.Err() == nil {
		d.log.Error("replaying the spool", "error", err)
	}
}

// note records the outcome of an insert, and logs when ClickHouse goes or returns.
func (d *drain) note(err error) error {
	switch wasAway := d.away.Swap(err != nil); {
	case err != nil && !wasAway:
		d.log.Error("ClickHouse takes no inserts; spooling to disk until it does", "error", err)
	case err == nil && wasAway:
		d.log.Info("ClickHouse takes inserts again")
	}
	return err
}
