// Package lease chooses the one instance that evaluates, among those that share a database.
//
// ClickHouse has no compare-and-swap, but a row is visible once it is written. So an instance writes its claim and
// then reads the others'. Of two that claim, at least one sees the other, and only one that sees none may proceed.
// Heartbeats are timed by the database's clock, and a holder's own deadline by its monotonic one.
package lease

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
)

// DefaultTerm is how long the others wait for a holder that has fallen silent.
const DefaultTerm = 10 * time.Second

// Memory is how long an instance that fell silent is remembered.
const Memory = time.Hour

// The roles of an instance.
const (
	standby    = "standby"
	claiming   = "claiming"
	evaluating = "evaluating"
	stopped    = "stopped"
)

// Lease is one instance's part in the choice. It is for one goroutine.
type Lease struct {
	DB *store.DB
	// ID must differ between instances. An instance that comes back under its id takes up its lease at once.
	ID   string
	Term time.Duration
	// Candidate is false for an instance that only tells the others of its spool.
	Candidate bool

	heldUntil time.Time
}

// Standing is what a renewal found.
type Standing struct {
	// HeldUntil is when this instance must have stopped evaluating, unless it renews. It is zero on a standby.
	HeldUntil time.Time
	// Spooling have requests in their spools. Missing may have: they fell silent without stopping.
	Spooling, Missing []string
}

// Interval is how often to renew.
func (l *Lease) Interval() time.Duration { return l.Term / 5 }

// Renew writes a heartbeat, and keeps or takes the lease if it can. After an error the last standing holds.
func (l *Lease) Renew(ctx context.Context, spooling bool) (Standing, error) {
	began := time.Now()
	deadline := began.Add(l.Term * 4 / 5) // the rest is for work in flight to end
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	role := standby
	if began.Before(l.heldUntil) {
		role = evaluating
	}
	for {
		others, err := l.exchange(ctx, role, spooling)
		if err != nil {
			return Standing{}, err
		}
		next := l.nextRole(role, others)
		if next != evaluating {
			l.heldUntil = time.Time{}
		}
		if next == role && role != claiming {
			if role == evaluating {
				l.heldUntil = deadline
			}
			return l.standing(others), nil
		}
		if next == role { // the other is about to withdraw, or has died
			time.Sleep(l.Interval() / 10)
		}
		role = next
	}
}

// nextRole decides on what the others had written by the time that role was.
func (l *Lease) nextRole(role string, others []instance) string {
	contested := false
	for _, other := range others {
		switch {
		case other.silence() > l.Term:
		case other.Role == evaluating, other.Role == claiming && other.ID < l.ID && role != evaluating:
			return standby
		case other.Role == claiming:
			contested = true
		}
	}
	switch {
	case !l.Candidate:
		return standby
	case role == standby, role == claiming && contested:
		return claiming
	}
	return evaluating
}

func (l *Lease) standing(others []instance) Standing {
	s := Standing{HeldUntil: l.heldUntil}
	for _, other := range others {
		switch {
		case other.Spooling:
			s.Spooling = append(s.Spooling, other.ID)
		case other.silence() > l.Term && other.Role != stopped:
			s.Missing = append(s.Missing, other.ID)
		}
	}
	return s
}

// Leave gives up the lease, so that another need not wait out the term. Stop evaluating first.
func (l *Lease) Leave(ctx context.Context, spooling bool) error {
	l.heldUntil = time.Time{}
	return l.write(ctx, stopped, spooling)
}

type instance struct {
	ID        string `ch:"id"`
	Role      string `ch:"role"`
	Spooling  bool   `ch:"spooling"`
	SilenceMS int64  `ch:"silence_ms"`
}

func (i instance) silence() time.Duration { return time.Duration(i.SilenceMS) * time.Millisecond }

func (l *Lease) write(ctx context.Context, role string, spooling bool) error {
	return l.DB.Insert(ctx, "instances (id, role, spooling)", func(batch store.Batch) error {
		return batch.Append(l.ID, role, spooling)
	})
}

// exchange writes this instance's heartbeat, and then reads those of the others.
func (l *Lease) exchange(ctx context.Context, role string, spooling bool) (others []instance, err error) {
	if err := l.write(ctx, role, spooling); err != nil {
		return nil, err
	}
	if err := l.DB.Select(ctx, &others, `
		SELECT id, role, spooling, dateDiff('millisecond', seen_at, now64(6)) AS silence_ms
		FROM instances ORDER BY id, seen_at DESC LIMIT 1 BY id`); err != nil {
		return nil, fmt.Errorf("reading the other instances' heartbeats: %w", err)
	}
	return slices.DeleteFunc(others, func(i instance) bool { return i.ID == l.ID || i.silence() > Memory }), nil
}
