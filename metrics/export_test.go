package metrics

import (
	"context"
	"time"
)

// SetSliceRows lets a test cut a small refresh into many slices.
func (r *Refresher) SetSliceRows(rows uint64) { r.limits.sliceRows = rows }

// SetPace shortens the waits of Run.
func (r *Refresher) SetPace(pause, stalledAfter time.Duration) {
	r.limits.pause, r.limits.stalledAfter = pause, stalledAfter
}

// SetTurn sets how long a pass may go on, and the first delay before a failure is tried again.
func (r *Refresher) SetTurn(turn time.Duration) { r.limits.turn = turn }

// PressingPass is one step that Run would take at its own pace.
func (r *Refresher) PressingPass(ctx context.Context) error {
	return r.newPass(pressingLane).followMarks(ctx)
}

// LivePass is another.
func (r *Refresher) LivePass(ctx context.Context) error { return r.newPass(liveLane).followMarks(ctx) }

// BackgroundTurn is the third. It reports whether there is more to do at once.
func (r *Refresher) BackgroundTurn(ctx context.Context) (bool, error) {
	return r.backgroundTurn(ctx, r.newPass(backgroundLane))
}
