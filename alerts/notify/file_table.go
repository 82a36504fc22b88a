package notify

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/internal/atomicfile"
)

// fileTable holds the few messages about agentvitals itself. They must go out when ClickHouse is away and
// the disk is full, so they live in memory, and the file only carries them over a restart if it can.
type fileTable struct {
	mu   sync.Mutex
	file atomicfile.State
	rows []fileRow // oldest first
}

type fileRow struct {
	Message  *message
	Archived bool // copied to ClickHouse, where deliveries are listed from
}

func (t *fileTable) load(context.Context) (pending []*message, position uint64, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.file.Load(&t.rows)
	t.rows = slices.DeleteFunc(t.rows, func(row fileRow) bool { return row.Message == nil })
	for _, row := range t.rows {
		if position = row.Message.Position; row.Message.Status == Pending {
			pending = append(pending, row.Message)
		}
	}
	return pending, position, nil
}

func (t *fileTable) write(_ context.Context, messages []*message) error {
	t.put(messages, false)
	return nil
}

func (t *fileTable) put(messages []*message, archived bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range messages {
		if i := slices.IndexFunc(t.rows, func(row fileRow) bool { return row.Message.ID == m.ID }); i >= 0 {
			t.rows[i] = fileRow{m, archived}
		} else {
			t.rows = append(t.rows, fileRow{m, archived})
		}
	}
	t.file.Save(t.rows)
}

// history gives a row for each message, which recall merges.
func (t *fileTable) history(_ context.Context, q historyQuery) (history []lastQueued, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, row := range t.rows {
		m := row.Message
		arrives := slices.Contains([]string{Pending, Delivered, noted}, m.Status) && !slices.Contains(q.withdrawn, m.ID)
		for i, alert := range m.AlertIDs {
			last := m.lastQueued(i)
			if !arrives {
				last.Certain = 0
			}
			if !arrives && !m.MaybeReceived {
				last.Sequence = 0
			}
			if slices.Contains(q.alerts, alert) || slices.Contains(q.incidents, m.Incident) {
				history = append(history, last)
			}
		}
	}
	return history, nil
}

func (t *fileTable) dropBefore(_ context.Context, before time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = slices.DeleteFunc(t.rows, func(row fileRow) bool { return row.Message.CreatedAt.Before(before) })
	return nil
}

// unarchived returns the finished messages that ClickHouse lacks. It also makes up for a save that failed.
func (t *fileTable) unarchived() (finished []*message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file.Stale() {
		t.file.Save(t.rows)
	}
	for _, row := range t.rows {
		if !row.Archived && row.Message.Status != Pending {
			finished = append(finished, row.Message)
		}
	}
	return finished
}
