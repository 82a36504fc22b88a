package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
)

// Outbox is where notifications go: a *notify.Outbox.
type Outbox interface {
	// Enqueue must take a notification only once, however often it is given.
	Enqueue(context.Context, []notify.Notification) error
	// SetOpen is given the latest notification of each open alert that has been announced and is not silenced.
	SetOpen([]notify.Notification)
}

// An entry is an alert and what receivers have been told of it.
type entry struct {
	Alert
	notification notify.Notification // the latest; its Sequence is 0 if there has been none
	// pending means that the outbox may not have that notification yet.
	pending bool
	// wasSilenced means that a silence has covered the alert since then.
	wasSilenced bool
	revision    uint64

	// These are not stored: the flag as last judged, which is nil if it did not hold, and as last announced.
	present *Flag
	told    Flag
}

const entryColumns = alertColumns + ", notice, pending, was_silenced, revision"

func (e *entry) fields() []any {
	return append(e.Alert.fields(), jsonColumn{&e.notification}, &e.pending, &e.wasSilenced, &e.revision)
}

type alertKey struct {
	rules.Subject
	rule rules.Name
}

func (a *Alert) key() alertKey { return alertKey{a.Subject, a.Rule} }

// The ledger holds the open alerts, and keeps the database and the outbox in step with them.
//
// A notification is stored in its alert's row, as pending, before the outbox gets it, and the
// outbox takes it only once. So a crash at any point neither loses nor doubles one. After a
// failure the same writes are tried again, since they may or may not have happened.
type ledger struct {
	open map[alertKey]*entry
	// ended have resolved, and have yet to be announced as such.
	ended   []*entry
	unsaved map[string]*entry // by id
	pending []*entry
}

func (m *Monitor) loadLedger(ctx context.Context) (*ledger, error) {
	entries, err := selectAll(ctx, m, "alerts", (*entry).fields,
		"SELECT "+entryColumns+" FROM alerts FINAL WHERE (state = 'firing' OR pending) AND service != '' ORDER BY "+
			"fired_at")
	l := &ledger{open: map[alertKey]*entry{}, unsaved: map[string]*entry{}}
	for i := range entries {
		e := &entries[i]
		if e.State == Firing {
			l.open[e.key()] = e
		}
		if e.pending {
			l.pending = append(l.pending, e)
		}
	}
	return l, err
}

// advance takes each of a subject's alerts to its next state, and reports whether any is open or was.
func (l *ledger) advance(j *judgement, now time.Time) (hasAlerts bool) {
	for i := range j.rulings {
		ruling := &j.rulings[i]
		e := l.open[alertKey{j.Subject, ruling.rule.Name}]
		if e == nil && ruling.Severity == 0 {
			continue
		}
		var open *Alert
		if hasAlerts = true; e == nil {
			e = &entry{}
		} else {
			open = &e.Alert
		}
		if e.present = nil; ruling.Severity != 0 {
			e.present = new(ruling.flag())
		}
		if next := ruling.next(open, now); next != open {
			e.Alert = *next
			l.changed(e)
		}
	}
	return hasAlerts
}

// changed notes that an entry must be stored again.
func (l *ledger) changed(e *entry) {
	e.revision++
	l.unsaved[e.ID] = e
	if e.State == Firing {
		l.open[e.key()] = e
	} else if l.open[e.key()] == e {
		delete(l.open, e.key())
		l.ended = append(l.ended, e)
	}
}

// flush stores what has changed and hands over the pending notifications. Until it
// has succeeded, no alert may be given another notification.
func (l *ledger) flush(ctx context.Context, m *Monitor, outbox Outbox) error {
	if err := l.save(ctx, m); err != nil || len(l.pending) == 0 {
		return err
	}
	notifications := make([]notify.Notification, len(l.pending))
	for i, e := range l.pending {
		notifications[i] = e.notification
	}
	if err := outbox.Enqueue(ctx, notifications); err != nil {
		return fmt.Errorf("handing over notifications: %w", err)
	}
	for _, e := range l.pending {
		e.pending = false
		l.changed(e)
	}
	l.pending = nil
	return l.save(ctx, m)
}

// save leaves out the alerts that have ended unannounced, since no later start would announce them.
func (l *ledger) save(ctx context.Context, m *Monitor) error {
	ready := maps.Clone(l.unsaved)
	for _, e := range l.ended {
		delete(ready, e.ID)
	}
	for some := range slices.Chunk(slices.Collect(maps.Values(ready)), 1000) { // each takes kilobytes to send
		if err := insertAll(ctx, m.db, "alerts ("+entryColumns+")", (*entry).fields, some); err != nil {
			return err
		}
	}
	maps.DeleteFunc(l.unsaved, func(id string, _ *entry) bool { return ready[id] != nil })
	return nil
}

// announced returns the latest notification of each open alert that the outbox has, unless it is silenced.
func (l *ledger) announced() []notify.Notification {
	var notifications []notify.Notification
	for _, e := range l.open {
		n := &e.notification
		if handedOver := n.Sequence > 1 || (n.Sequence == 1 && !e.pending); handedOver && !e.Silenced {
			notifications = append(notifications, *n)
		}
	}
	return notifications
}

// flagged lists the agents that have an open alert.
func (l *ledger) flagged() flaggedAgents {
	flagged := flaggedAgents{}
	for key := range l.open {
		if of := (alertKey{serviceSubject(key.Service), key.rule}); key.AgentID != "" {
			flagged[of] = append(flagged[of], key.AgentID)
		}
	}
	return flagged
}
