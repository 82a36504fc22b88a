package notify

import (
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// minFailures is how many failures it takes before a message may be given up. Without it, one
// hiccup after a long downtime of the service would cost everything that had waited.
const minFailures = 10

// lane is the state of one receiver. It has one request in flight at most. Its times
// are by the wall clock, as a receiver's limits are.
type lane struct {
	busy     bool
	failures uint32 // in a row
	problem  string // of the last request
	backoff  backoff.ExponentialBackOff
	// A new message is tried before retryAt, since the failures may be another message's
	// own. Nothing is sent before heldUntil, which the receiver asked for.
	retryAt, heldUntil time.Time
	resendAt           time.Time // of the open alerts
}

func newLane(second time.Duration) *lane {
	l := &lane{backoff: backoff.ExponentialBackOff{
		InitialInterval: second, Multiplier: 2, MaxInterval: 40 * second, RandomizationFactor: 0.5,
	}}
	l.backoff.Reset()
	return l
}

// pace sets when the next request may go, after one that ended at now.
func (l *lane) pace(o outcome, spacing time.Duration, now time.Time) {
	l.problem, l.heldUntil = o.problem, now.Add(max(spacing, o.retryAfter))
	if o.problem == "" || o.refused {
		l.failures = 0
		l.backoff.Reset()
		return
	}
	l.failures++
	l.retryAt = now.Add(l.backoff.NextBackOff())
}

func (l *lane) ready(now time.Time) bool { return !now.Before(l.heldUntil) && !now.Before(l.retryAt) }

// next picks from a receiver's pending messages, given oldest first, the one to send now, if any.
// Of those that wait for no other it is the least tried, so one that always fails holds up only its own alerts.
func next(pending []*message, now time.Time) (best *message) {
	earlier := threadSet{}
	for i, m := range pending {
		if !earlier.touches(m) && !pausing(m, pending[i+1:], now) && (best == nil || m.Attempts < best.Attempts) {
			best = m
		}
		earlier.add(m)
	}
	return best
}

// pausing reports whether a refused message is to wait, which it does only while it holds up no later one.
func pausing(m *message, later []*message, now time.Time) bool {
	if m.NotBefore == nil || !now.Before(*m.NotBefore) {
		return false
	}
	own := threadSet{}
	own.add(m)
	// The parts of one refused message share its pause.
	return !slices.ContainsFunc(later, func(other *message) bool {
		return other.NotBefore == nil && own.touches(other)
	})
}

// giveUp returns the last versions of the messages queued before deadline that have
// failed often enough, in attempts of their own or in those of their receiver.
func giveUp(queue []*message, deadline time.Time, failures uint32, reason string) (expired []*message) {
	for _, m := range queue {
		switch {
		case !m.CreatedAt.Before(deadline):
		case failures >= minFailures:
			expired = append(expired, m.finished(Failed, "given up: "+reason))
		case m.Attempts >= minFailures && failures > 0: // a receiver that has just recovered is tried once more
			expired = append(expired, m.finished(Failed, "given up: "+m.Error))
		}
	}
	return expired
}
