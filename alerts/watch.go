package alerts

import (
	"context"
	"time"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// A break in evaluating that is longer than catchUp is an outage, in which logs may
	// not have been taken either. After it, shippers get as long again to deliver them.
	catchUp = 5 * time.Minute
	// A break this long is not counted as time without a flag, even if nothing is known to have failed.
	longBreak = 30 * time.Minute
	// heartbeat is how often the time of the last evaluation is stored.
	heartbeat = time.Minute
)

// A watch knows when the rules have been evaluated, by this process or an earlier one, and when nobody was looking.
type watch struct {
	lastAt    time.Time // of the last evaluation that judged the agents
	storedAt  time.Time // the last that is in the database
	unbroken  bool      // whether the last attempt was by this process, and judged the agents
	resumedAt time.Time // when the last outage ended
	// judgedVersion is a time, by the database's clock, such that all counts written before it have been judged.
	judgedVersion time.Time
}

// load reads the last heartbeat, and returns the changes to the counts that may never have been judged.
func (w *watch) load(ctx context.Context, m *Monitor, now time.Time) ([]metrics.Change, error) {
	beats, err := selectAll(ctx, m, "evaluations", func(w *watch) []any { return []any{&w.lastAt, &w.judgedVersion} },
		"SELECT at, judged_version FROM evaluations FINAL")
	if len(beats) == 0 {
		return nil, err
	}
	w.lastAt, w.judgedVersion = beats[0].lastAt, beats[0].judgedVersion
	if w.judgedVersion.Unix() <= 0 {
		return nil, nil
	}
	return m.reader.ChangedSince(ctx, w.judgedVersion, now.Add(-latest))
}

// begin reports whether the attempt before this one failed, or was another process's.
func (w *watch) begin() (interrupted bool) {
	interrupted, w.unbroken = !w.unbroken, false
	return interrupted
}

// resume reports whether a break has just ended that must not pass for time without a flag.
func (w *watch) resume(now time.Time, interrupted bool) bool {
	pause := now.Sub(w.lastAt)
	outage := interrupted && !w.lastAt.IsZero() && pause > catchUp
	if w.lastAt = now; outage {
		w.resumedAt = now
	}
	return outage || pause > longBreak
}

func (w *watch) catchingUp(now time.Time) bool { return now.Sub(w.resumedAt) < catchUp }

// store writes a heartbeat if one is due. caughtUp says that no change is waiting for a replay.
func (w *watch) store(ctx context.Context, m *Monitor, now time.Time, caughtUp bool) error {
	if now.Sub(w.storedAt).Abs() < heartbeat {
		return nil
	}
	if caughtUp || w.judgedVersion.IsZero() {
		version, err := m.db.Now(ctx)
		if err != nil {
			return err
		}
		// Counts have their version from before they are written, and this evaluation took time too.
		w.judgedVersion = version.Add(-2 * evaluationTimeout)
	}
	err := m.db.Insert(ctx, "evaluations (at, judged_version)", func(batch store.Batch) error {
		return batch.Append(now, w.judgedVersion)
	})
	if err == nil {
		w.storedAt = now
	}
	return err
}

// LastEvaluated returns when the rules were last evaluated, to within a minute. It is zero if they never were.
func (m *Monitor) LastEvaluated(ctx context.Context) (time.Time, error) {
	times, err := selectAll(ctx, m, "evaluations", func(t *time.Time) []any { return []any{t} },
		"SELECT at FROM evaluations FINAL")
	if len(times) == 0 {
		return time.Time{}, err
	}
	return times[0], err
}
