package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
)

// A reconciler makes way for a batch whose requests may be stored already under other identities or readings.
type reconciler struct {
	db      *store.DB
	log     *slog.Logger
	health  *health.Board
	horizon horizon

	failures atomic.Int32 // in a row, while ClickHouse was there
}

// reconcileAttempts keeps one batch that cannot be reconciled from holding up the spool for good.
const reconcileAttempts = 3

// errSpoolFirst means that stored rows must go, so the batch that replaces them has to be safe before they do.
var errSpoolFirst = errors.New("the batch replaces stored requests")

// needed reports whether a batch must be compared with what is stored.
func (c *reconciler) needed(ctx context.Context, b *batch) (bool, error) {
	if len(b.Rows) == 0 || b.Columns == columnsV1 {
		return false, nil
	}
	if b.MayOverlap {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	reaches, err := c.horizon.reaches(ctx, c.db, b)
	return reaches, c.unlessHopeless(ctx, err)
}

// reconcile changes the batch's identities where it overlaps another log, and removes the rows that it
// supersedes. They go first, so that nothing is counted twice even for a moment. It returns their mark, if any.
func (c *reconciler) reconcile(ctx context.Context, b *batch, mayRemove bool) ([]*mark, error) {
	ctx, cancel := context.WithTimeout(ctx, insertTimeout)
	defer cancel()
	superseded, err := c.compare(ctx, b)
	switch {
	case err != nil:
		return nil, c.unlessHopeless(ctx, err)
	case len(superseded) == 0:
		c.failures.Store(0)
		return nil, nil
	case !mayRemove:
		return nil, errSpoolFirst
	}
	marks := []*mark{removalMark(superseded)}
	if err := insertMarks(ctx, c.db, "announced", marks...); err != nil {
		return nil, err
	}
	if err := remove(ctx, c.db, superseded, b.Reading); err != nil {
		return marks, c.unlessHopeless(ctx, err)
	}
	c.failures.Store(0)
	c.health.Report("reconciler")
	return marks, nil
}

func (c *reconciler) compare(ctx context.Context, b *batch) ([]storedRow, error) {
	if b.MayOverlap {
		if err := adoptOverlap(ctx, c.db, b); err != nil {
			return nil, err
		}
	}
	if reaches, err := c.horizon.reaches(ctx, c.db, b); err != nil || !reaches {
		return nil, err
	}
	return findSuperseded(ctx, c.db, b)
}

// unlessHopeless returns err, until it keeps coming from a ClickHouse that otherwise answers.
// Then the batch is stored as it is: counting some requests twice is better than counting no more.
func (c *reconciler) unlessHopeless(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if c.db.Ping(ctx) != nil || c.failures.Add(1) < reconcileAttempts {
		return err
	}
	c.failures.Store(0)
	c.log.Error("a log was stored without replacing what an earlier sending of it left", "error", err)
	c.health.Report("reconciler", health.Problem{
		Cause:   health.DataDamaged,
		Summary: fmt.Sprintf("A log that was sent again may count twice, since this failed: %v.", err),
		SuggestedFix: "Mend that, and send the log once more. " +
			"On an external ClickHouse, the service's user needs ALTER DELETE and ALTER UPDATE on requests.",
	})
	return nil
}
