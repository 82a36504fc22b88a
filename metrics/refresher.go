package metrics

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/internal/store"
)

// limits bound the refresher's work. Only tests change them.
type limits struct {
	// sliceRows bounds the memory of one query, which is up to 600 bytes a row if all are retries.
	sliceRows uint64
	// pause is the rest between live passes. It lets marks gather, and leaves ClickHouse time to merge.
	pause time.Duration
	// turn is how long a pass goes on while other work waits.
	turn time.Duration
	// stalledAfter is how long the live lane may go without finishing a pass.
	stalledAfter time.Duration
}

// Refresher recomputes the counts that inserts have made stale.
//
// It works in two lanes. The live lane takes new marks every few seconds, and does what is quick. It postpones
// the rest to the background lane: a backfill, an agent in a storm, and whatever fails. So no agent can hold
// up the counts of another. Passes are safe to run at the same time, to interrupt and to repeat.
type Refresher struct {
	db       *store.DB
	board    *health.Board
	config   atomic.Pointer[Config]
	limits   limits
	onChange func([]Change)

	failures failures
	storage  storage
	// postponed holds a value while the background lane has yet to see something that the live lane left it.
	postponed chan struct{}
	// stored holds a value while the live lane has yet to look at an insert of this instance.
	stored chan struct{}

	live       sync.Mutex   // held through a pass of the live lane
	retiring   sync.RWMutex // held for writing while marks are to be kept
	background sync.Mutex   // held through a pass that may reach the oldest requests, and guards outdated
	outdated   outdated

	versioning  sync.Mutex
	lastVersion time.Time
}

// NewRefresher returns a refresher that does nothing until Run or Refresh.
func NewRefresher(db *store.DB, config Config) *Refresher {
	r := &Refresher{
		db: db, board: &health.Board{}, onChange: func([]Change) {}, postponed: make(chan struct{}, 1),
		stored: make(chan struct{}, 1), outdated: outdated{todo: newWork()},
		limits: limits{sliceRows: 500_000, pause: 2 * time.Second, turn: 5 * time.Second, stalledAfter: time.Minute},
	}
	r.Reconfigure(config)
	return r
}

// Reconfigure sets the durations for the passes that follow.
func (r *Refresher) Reconfigure(config Config) { r.config.Store(&config) }

// ReportTo sets the board on which it reports whatever stays uncounted or damaged. Set it before the first pass.
func (r *Refresher) ReportTo(board *health.Board) { r.board = board }

// Change says that an agent's counts may have changed.
type Change struct {
	AgentKey
	// Since is the earliest minute that may have.
	Since time.Time
	// Urgent means that the agent has a destructive or a failed request in the minutes that were counted.
	Urgent bool
	// Restated means that the same requests were counted again, after an upgrade or damage, and none is new.
	Restated bool
}

// OnChange sets a function that is called whenever new counts can be read, with each agent once. A long
// run of minutes comes in several calls, newest first. Set it before the first pass. It must return
// quickly, and may be called by two goroutines at a time.
func (r *Refresher) OnChange(notify func([]Change)) { r.onChange = notify }

// Refresh returns once the counts cover every request that was stored before the call.
// If some cannot be counted, it counts the others and then returns the cause.
func (r *Refresher) Refresh(ctx context.Context) error {
	r.background.Lock()
	defer r.background.Unlock()
	r.storage.forget()
	r.outdated.errorsRead = time.Time{}
	p := r.newPass(wholeLane)
	err := p.followMarks(ctx)
	if err == nil {
		err = r.catchUp(ctx, wholeLane)
	}
	return errors.Join(err, p.firstFailure)
}

// Run refreshes until ctx ends. Before each live pass it calls yield, which may hold the pass up for more urgent
// work. It returns early only with a bug.
func (r *Refresher) Run(ctx context.Context, yield func(context.Context), log *slog.Logger) error {
	lanes, ctx := errgroup.WithContext(ctx)
	lanes.Go(panics.Catch(func() error { r.runLive(ctx, yield, log); return nil }))
	lanes.Go(panics.Catch(func() error { r.runBackground(ctx, log); return nil }))
	return lanes.Wait()
}

func (r *Refresher) runLive(ctx context.Context, yield func(context.Context), log *slog.Logger) {
	watch := r.watchLane(liveLane, r.limits.stalledAfter, log)
	defer watch.stop()
	for ctx.Err() == nil {
		yield(ctx)
		p := r.newPass(liveLane)
		watch.passEnded(ctx, p, r.liveTurn(ctx, p))
		wake := r.stored
		if p.handedOver || p.rows > 0 || p.firstFailure != nil {
			wake = nil // after work, the rest is taken in full
		}
		rest(ctx, r.limits.pause, wake)
	}
}

func (r *Refresher) liveTurn(ctx context.Context, p *pass) error {
	r.live.Lock()
	defer r.live.Unlock()
	return p.followMarks(ctx)
}

// AwaitLivePass returns once the live pass that is under way, if any, has ended. Refresh waits for any other.
func (r *Refresher) AwaitLivePass() {
	r.live.Lock()
	defer r.live.Unlock()
}

func (r *Refresher) runBackground(ctx context.Context, log *slog.Logger) {
	watch := r.watchLane(backgroundLane, 10*r.limits.stalledAfter, log)
	defer watch.stop()
	for ctx.Err() == nil {
		p := r.newPass(backgroundLane)
		more, err := r.backgroundTurn(ctx, p)
		watch.passEnded(ctx, p, err)
		switch {
		case err != nil:
			rest(ctx, r.limits.turn, nil)
		case more:
		case !p.failed.empty():
			rest(ctx, r.limits.turn, r.postponed)
		default:
			rest(ctx, inspectionInterval, r.postponed)
		}
	}
}

// backgroundTurn reports whether there is more that can be done at once.
func (r *Refresher) backgroundTurn(ctx context.Context, p *pass) (more bool, err error) {
	r.background.Lock()
	defer r.background.Unlock()
	if err := p.followMarks(ctx); err != nil || !p.left.empty() {
		return p.handedOver, err
	}
	err = r.catchUp(ctx, backgroundLane)
	return !r.outdated.todo.empty(), err
}

// Wake starts a live pass now, unless one has just done work. It does not wait.
func (r *Refresher) Wake() { signal(r.stored) }

func (r *Refresher) wakeBackground() { signal(r.postponed) }

func signal(waiting chan<- struct{}) {
	select {
	case waiting <- struct{}{}:
	default:
	}
}

// rest waits for a length of time, or until it is woken.
func rest(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
}

// KeepMarks stops marks from being retired until release is called. Counts are still refreshed.
func (r *Refresher) KeepMarks() (release func()) {
	r.retiring.Lock()
	return r.retiring.Unlock
}

// Expire drops requests from before requestsBefore and counts from before countsBefore, in whole days.
// It waits for a pass that may be counting the oldest requests, which must not lose their past meanwhile.
func (r *Refresher) Expire(ctx context.Context, requestsBefore, countsBefore time.Time) error {
	r.background.Lock()
	defer r.background.Unlock()
	defer r.storage.forget()
	if err := r.db.DropBefore(ctx, requestsBefore, "requests"); err != nil {
		return err
	}
	return r.db.DropBefore(ctx, countsBefore, "counts_1m", "counts_10m", "counts_1h", "unstored_lines")
}
