package metrics

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/pace"
	"github.com/agentvitals/agentvitals/internal/store"
)

// limits bound the refresher's work. Only tests change them.
type limits struct {
	// sliceRows bounds the memory of one query, which is up to 600 bytes a row if all are retries.
	sliceRows uint64
	// pause is the rest after a quick lane has worked. It lets marks gather, and leaves ClickHouse time to merge.
	pause time.Duration
	// turn is how long a pass goes on while other work waits.
	turn time.Duration
	// stalledAfter is how long a quick lane may go without finishing a pass.
	stalledAfter time.Duration
}

// Refresher recomputes the counts that inserts have made stale.
//
// It works in three lanes, which lanes.go describes.
// Passes are safe to run at the same time, to interrupt and to repeat.
type Refresher struct {
	db       *store.DB
	board    *health.Board
	config   atomic.Pointer[Config]
	limits   limits
	onChange func([]Change)

	failures failures
	storage  storage
	// postponed rings for the background lane, and pressed for the pressing lane.
	postponed, pressed pace.Bell
	pace               *pace.Pace // of the live lane
	// restedAt is when the live lane will have rested for long enough to be hurried by a reader.
	restedAt atomic.Pointer[time.Time]

	live, pressing sync.Mutex   // held through a pass of each
	retiring       sync.RWMutex // held for writing while marks are to be kept
	background     sync.Mutex   // held through a pass that may reach the oldest requests, and guards outdated
	outdated       outdated

	versioning  sync.Mutex
	lastVersion time.Time
}

// NewRefresher returns a refresher that does nothing until Run or Refresh.
func NewRefresher(db *store.DB, config Config) *Refresher {
	r := &Refresher{
		db: db, board: &health.Board{}, onChange: func([]Change) {},
		postponed: pace.NewBell(), pressed: pace.NewBell(), pace: pace.New(Leisure),
		outdated: outdated{todo: newWork()},
		limits:   limits{sliceRows: 500_000, pause: time.Second, turn: 5 * time.Second, stalledAfter: 2 * Leisure},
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
	// Pressing means that it may be starting to do harm, and was counted ahead of the others.
	Pressing bool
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
