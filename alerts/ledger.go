package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/metrics"
)

// Outbox is where notices go: a *notify.Outbox.
type Outbox interface {
	// Enqueue must take a notice only once, however often it is given.
	Enqueue(context.Context, []notify.Notification) error
	// SetOpen is given the latest notice of each open alert that has been announced and is not silenced.
	SetOpen([]notify.Notification)
}

// An entry is an alert and how far the news of it has got.
type entry struct {
	Alert
	notice notify.Notification // the latest; its Sequence is 0 if there has been none
	// pending means that the outbox may not have that notice yet.
	pending  bool
	revision uint64
}

const entryColumns = alertColumns + ", notice, pending, revision"

func (e *entry) fields() []any {
	return append(e.Alert.fields(), jsonColumn{&e.notice}, &e.pending, &e.revision)
}

type alertKey struct {
	metrics.AgentKey
	rule Rule
}

// The ledger holds the open alerts, and keeps the database and the outbox in step with them.
//
// A notice is stored in its alert's row, as pending, before the outbox gets it, and the
// outbox takes it only once. So a crash at any point neither loses nor doubles one. After a
// failure the same writes are tried again, since they may or may not have happened.
type ledger struct {
	open    map[alertKey]*entry
	unsaved map[string]*entry // by id
	pending []*entry
}

func (m *Monitor) loadLedger(ctx context.Context) (*ledger, error) {
	entries, err := selectAll(ctx, m, "alerts", (*entry).fields,
		"SELECT "+entryColumns+" FROM alerts FINAL WHERE state = 'firing' OR pending ORDER BY fired_at")
	l := &ledger{open: map[alertKey]*entry{}, unsaved: map[string]*entry{}}
	for i := range entries {
		e := &entries[i]
		if e.State == Firing {
			l.open[alertKey{e.AgentKey, e.Rule}] = e
		}
		if e.pending {
			l.pending = append(l.pending, e)
		}
	}
	return l, err
}

// changed notes that an entry must be stored again.
func (l *ledger) changed(e *entry) {
	e.revision++
	l.unsaved[e.ID] = e
	if key := (alertKey{e.AgentKey, e.Rule}); e.State == Firing {
		l.open[key] = e
	} else if l.open[key] == e {
		delete(l.open, key)
	}
}

// flush stores what has changed and hands over the pending notices. Until it
// has succeeded, no alert may be given another notice.
func (l *ledger) flush(ctx context.Context, m *Monitor, outbox Outbox) error {
	if err := l.save(ctx, m); err != nil || len(l.pending) == 0 {
		return err
	}
	notices := make([]notify.Notification, len(l.pending))
	for i, e := range l.pending {
		notices[i] = e.notice
	}
	if err := outbox.Enqueue(ctx, notices); err != nil {
		return fmt.Errorf("handing over notices: %w", err)
	}
	for _, e := range l.pending {
		e.pending = false
		l.changed(e)
	}
	l.pending = nil
	return l.save(ctx, m)
}

func (l *ledger) save(ctx context.Context, m *Monitor) error {
	if err := insertAll(ctx, m.db, "alerts ("+entryColumns+")", (*entry).fields, slices.Collect(maps.Values(l.unsaved))); err != nil {
		return err
	}
	clear(l.unsaved)
	return nil
}

// announced returns the latest notice of each open alert that the outbox has, unless it is silenced.
func (l *ledger) announced() []notify.Notification {
	var notices []notify.Notification
	for _, e := range l.open {
		if handedOver := e.notice.Sequence > 1 || (e.notice.Sequence == 1 && !e.pending); handedOver && !e.Silenced {
			notices = append(notices, e.notice)
		}
	}
	return notices
}
