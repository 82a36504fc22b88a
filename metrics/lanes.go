package metrics

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/internal/pace"
	"github.com/agentvitals/agentvitals/internal/panics"
)

// Leisure is how long ordinary requests may go uncounted while more keep coming.
const Leisure = 45 * time.Second

// A lane is the part of the work that a pass is for. The first two do what is quick, and postpone the rest to the
// third: a backfill, an agent in a storm, and whatever fails. So no agent can hold up the counts of another.
type lane int

const (
	pressingLane   lane = iota // the agents that may be starting to do harm, at once
	liveLane                   // the others of each new insert, at leisure
	backgroundLane             // what was postponed
	wholeLane                  // everything, however long it takes
)

func (l lane) quick() bool { return l == pressingLane || l == liveLane }

// kinds returns those of the marks that the lane follows.
func (l lane) kinds() []string {
	return [...][]string{
		pressingLane:   {pressingInsertMark},
		liveLane:       {insertMark},
		backgroundLane: {postponedInsertMark, postponedCountMark},
		wholeLane:      {pressingInsertMark, insertMark, postponedInsertMark, postponedCountMark},
	}[l]
}

// Surroundings are what a running refresher needs of its service.
type Surroundings struct {
	// Poll is how often to look for inserts that Inserted is not told of.
	Poll time.Duration
	// Settle is called before each quick pass, to declare marks written.
	Settle func(context.Context)
	// Yield is called before each pass that is not pressing, and may hold it up for some time while posts pour in.
	Yield func(context.Context, time.Duration)
	Log   *slog.Logger
}

// Run refreshes until ctx ends. It returns early only with a bug.
func (r *Refresher) Run(ctx context.Context, s Surroundings) error {
	lanes, ctx := errgroup.WithContext(ctx)
	for _, run := range []func(context.Context, Surroundings){r.runPressing, r.runLive, r.runBackground} {
		lanes.Go(panics.Catch(func() error { run(ctx, s); return nil }))
	}
	return lanes.Wait()
}

// Inserted tells the refresher of an insert that has pressing agents, is large, or neither. It does not wait.
func (r *Refresher) Inserted(pressing, large bool) {
	if pressing {
		r.pressed.Ring()
	}
	if r.pace.Offer(); large {
		r.pace.Hurry()
	}
}

// Hurry has new requests counted now, for somebody who is looking, unless that
// would keep the live lane busy for over a tenth of the time. It reports whether it does.
func (r *Refresher) Hurry() bool {
	if at := r.restedAt.Load(); at != nil && time.Now().Before(*at) {
		return false
	}
	r.pace.Hurry()
	return true
}

func (r *Refresher) runPressing(ctx context.Context, s Surroundings) {
	watch := r.watchLane(pressingLane, r.limits.stalledAfter, s.Log)
	defer watch.stop()
	for ctx.Err() == nil {
		p := r.newPass(pressingLane)
		err := p.takeTurn(ctx, &r.pressing, s)
		if watch.passEnded(ctx, p, err); err != nil || p.worked() {
			pace.Sleep(ctx, r.limits.pause/4)
		}
		if err == nil {
			r.pressed.Wait(ctx, s.Poll)
		}
	}
}

func (r *Refresher) runLive(ctx context.Context, s Surroundings) {
	watch := r.watchLane(liveLane, r.limits.stalledAfter, s.Log)
	defer watch.stop()
	for ctx.Err() == nil {
		s.Yield(ctx, 8*time.Second)
		awaitTurn(&r.pressing)
		p := r.newPass(liveLane)
		err := p.takeTurn(ctx, &r.live, s)
		if watch.passEnded(ctx, p, err); p.worked() {
			took := time.Since(p.began)
			r.restedAt.Store(new(time.Now().Add(9 * took)))
			r.pace.Worked(took)
		}
		if err != nil || p.worked() {
			pace.Sleep(ctx, r.limits.pause)
		}
		if err == nil {
			r.pace.Wait(ctx, s.Poll)
		}
	}
}

func (p *pass) takeTurn(ctx context.Context, turn *sync.Mutex, s Surroundings) error {
	turn.Lock()
	defer turn.Unlock()
	s.Settle(ctx)
	return p.followMarks(ctx)
}

func (p *pass) worked() bool { return p.handedOver || p.rows > 0 || p.firstFailure != nil }

func awaitTurn(turn *sync.Mutex) {
	turn.Lock()
	defer turn.Unlock()
}

// AwaitQuickPasses returns once those that are under way have ended. Refresh waits for any other.
func (r *Refresher) AwaitQuickPasses() {
	awaitTurn(&r.pressing)
	awaitTurn(&r.live)
}

func (r *Refresher) runBackground(ctx context.Context, s Surroundings) {
	watch := r.watchLane(backgroundLane, 7*r.limits.stalledAfter, s.Log)
	defer watch.stop()
	for more := false; ctx.Err() == nil; {
		if !more { // each pass over a growing backfill would look back over the last
			s.Yield(ctx, Leisure)
		}
		var err error
		p := r.newPass(backgroundLane)
		more, err = r.backgroundTurn(ctx, p)
		watch.passEnded(ctx, p, err)
		switch {
		case err != nil:
			pace.Sleep(ctx, r.limits.turn)
		case more:
		case !p.failed.empty():
			r.postponed.Wait(ctx, r.limits.turn)
		default:
			r.postponed.Wait(ctx, inspectionInterval)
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
