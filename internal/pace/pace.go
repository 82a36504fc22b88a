// Package pace says when background work is done next.
package pace

import (
	"context"
	"time"
)

// A Bell holds one ring until somebody receives it. Further rings add nothing.
type Bell chan struct{}

// NewBell returns a bell that has not been rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring does not wait.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Clear takes a ring, and reports whether there was one.
func (b Bell) Clear() bool {
	select {
	case <-b:
		return true
	default:
		return false
	}
}

// Wait returns when the bell rings, when ctx ends, or after some time.
func (b Bell) Wait(ctx context.Context, most time.Duration) {
	select {
	case <-b:
	case <-time.After(most):
	case <-ctx.Done():
	}
}

// Sleep returns after some time, or when ctx ends.
func Sleep(ctx context.Context, length time.Duration) { Bell(nil).Wait(ctx, length) }

const (
	// promptRounds is how many rounds in a row go without a wait after a quiet spell.
	promptRounds = 10
	// A round that takes several times ordinaryRound counts as so many.
	ordinaryRound = 700 * time.Millisecond
)

// A Pace is for work whose rounds cost much the same however little there is to do. Work that comes now and then is
// done at once. Work that keeps coming gathers, and has one round in each period. One goroutine calls Wait and Worked.
type Pace struct {
	period           time.Duration
	offered, hurried Bell
	// rested is when all prompt rounds will have been earned back, at one in each period.
	rested time.Time
}

// New returns a pace at which no work waits for longer than period.
func New(period time.Duration) *Pace {
	return &Pace{period: period, offered: NewBell(), hurried: NewBell()}
}

// Offer says that there is work.
func (p *Pace) Offer() { p.offered.Ring() }

// Hurry ends the wait of the work that there is or, with none, of the next.
func (p *Pace) Hurry() { p.hurried.Ring() }

// Wait returns when work that has been offered is due, or when ctx ends. After poll with no offer, it assumes one.
func (p *Pace) Wait(ctx context.Context, poll time.Duration) {
	due := p.rested.Add(-(promptRounds - 1) * p.period)
	p.offered.Wait(ctx, poll)
	p.hurried.Wait(ctx, time.Until(due))
	p.offered.Clear()
}

// Worked notes that a round found something to do, and how long that took.
func (p *Pace) Worked(took time.Duration) {
	rounds := max(1, int64(took/ordinaryRound))
	owed := min(max(time.Until(p.rested), 0)+time.Duration(rounds)*p.period, promptRounds*p.period)
	p.rested = time.Now().Add(owed)
}
