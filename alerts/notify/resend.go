package notify

import "context"

// SetOpen gives the alerts that are open and not silenced, each as its latest notification.
// They are re-sent to each receiver that would otherwise take them for resolved.
func (o *Outbox) SetOpen(notifications []Notification) {
	open := make(map[string]Notification, len(notifications))
	for _, n := range notifications {
		open[n.AlertID] = n
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open = open
	o.wake()
}

// updateOpen keeps a re-send from undoing a notification that is more recent than SetOpen.
func (o *Outbox) updateOpen(notifications []Notification) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range notifications {
		if _, open := o.open[n.AlertID]; open && n.Kind != Resolved {
			o.open[n.AlertID] = n
		} else {
			delete(o.open, n.AlertID)
		}
	}
}

// resend posts the open alerts again, except those of which a message is still queued.
// It stores nothing, since the next re-send makes up for a lost one.
func (o *Outbox) resend(ctx context.Context, p planner, open []Notification, queue []*message) {
	queued := map[string]bool{}
	for _, m := range queue {
		for _, id := range m.AlertIDs {
			queued[id] = true
		}
	}
	var notifications []Notification
	for _, n := range open {
		if !queued[n.AlertID] {
			n.Kind = Repeated
			notifications = append(notifications, n)
		}
	}
	for _, m := range p.plan(notifications) {
		if o.send(ctx, p.to.Receiver, m).problem != "" {
			return
		}
	}
}
