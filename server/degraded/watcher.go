package degraded

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/atomicfile"
	"github.com/agentvitals/agentvitals/internal/health"
)

// Watcher follows a board, and keeps the alert. Its methods may be called concurrently.
type Watcher struct {
	board   *health.Board
	outbox  *notify.Outbox
	lasting atomic.Pointer[[]health.Problem]

	mu     sync.Mutex
	filter Filter
	file   atomicfile.State
	state  state
	handed notify.Notification // the last that this process gave to the outbox
}

// state outlives the process, since a restart is how many problems are cured, and the resolution must still go out.
type state struct {
	Alert Alert
	// Unstored are the alerts, by id, that the database has not seen in their latest form.
	Unstored map[string]Alert
}

// NewWatcher takes up what file holds. With no outbox there is no alert, and only the problems are followed.
func NewWatcher(board *health.Board, outbox *notify.Outbox, file string, log *slog.Logger) *Watcher {
	w := &Watcher{board: board, outbox: outbox, file: atomicfile.State{Path: file, Log: log}}
	w.file.Load(&w.state)
	if w.state.Unstored == nil {
		w.state.Unstored = map[string]Alert{}
	}
	w.state.Alert.ClearSince = time.Time{} // nobody was looking meanwhile
	w.lasting.Store(new([]health.Problem))
	return w
}

// Problems returns those that had lasted at the last Check, the critical first.
func (w *Watcher) Problems() []health.Problem { return *w.lasting.Load() }

// Check reads the board, and announces what that calls for.
func (w *Watcher) Check(ctx context.Context, config Config, silenced bool, now time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	problems := w.filter.Lasting(w.board.Problems(), time.Duration(config.After), now)
	w.lasting.Store(&problems)
	if w.outbox == nil {
		return nil
	}
	// A restart may have come between saving a notification and handing it over.
	if err := w.handOver(ctx); err != nil {
		return err
	}
	before, next := w.state.Alert, w.state.Alert.Next(problems, silenced, config, now)
	w.state.Alert = next
	before.Text, before.SuggestedFix = next.Text, next.SuggestedFix // which alone are not worth a write
	changed := !reflect.DeepEqual(before, next)
	if changed {
		w.state.Unstored[next.ID] = next
	}
	if changed || w.file.Stale() {
		w.file.Save(w.state)
	}
	return w.handOver(ctx)
}

func (w *Watcher) handOver(ctx context.Context) error {
	n := w.state.Alert.Notification
	isNew := n.AlertID != w.handed.AlertID || n.Sequence != w.handed.Sequence
	if n.Sequence == 0 || !isNew {
		return nil
	}
	err := w.outbox.EnqueueOwn(ctx, n)
	if err == nil {
		w.handed = n
	}
	return err
}

// Store gives write the alerts that have changed since it last succeeded, if any. Check does not wait for it.
func (w *Watcher) Store(write func([]Alert) error) error {
	w.mu.Lock()
	changed := slices.Collect(maps.Values(w.state.Unstored))
	w.mu.Unlock()
	if len(changed) == 0 {
		return nil
	}
	if err := write(changed); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range changed {
		if reflect.DeepEqual(w.state.Unstored[a.ID], a) {
			delete(w.state.Unstored, a.ID)
		}
	}
	w.file.Save(w.state)
	return nil
}

// Open reports whether the alert is open.
func (w *Watcher) Open() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state.Alert.Open()
}

// AlertID returns the id of the latest alert, or "".
func (w *Watcher) AlertID() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.state.Alert.ID
}
