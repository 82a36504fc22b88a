package notify

import "context"

func (q *queue) setOpen(notifications []Notification) {
	open := make(map[string]Notification, len(notifications))
	for _, n := range notifications {
		open[n.AlertID] = n
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = open
	q.wakeup.Ring()
}

// updateOpen keeps a re-send from undoing a notification that is more recent than setOpen.
func (q *queue) updateOpen(notifications []Notification) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, n := range notifications {
		if _, open := q.open[n.AlertID]; open && n.Kind != Resolved {
			q.open[n.AlertID] = n
		} else {
			delete(q.open, n.AlertID)
		}
	}
}

// resend posts the open alerts again, except those of which a message is still queued.
// It stores nothing, since the next re-send makes up for a lost one.
func (q *queue) resend(ctx context.Context, p planner, open []Notification, pending []*message) {
	queued := map[string]bool{}
	for _, m := range pending {
		for _, id := range m.AlertIDs {
			queued[id] = true
		}
	}
	var notifications []Notification
	silences := q.silences(ctx)
	for _, n := range open {
		if !queued[n.AlertID] && !silences.withhold(n) {
			n.Kind = Repeated
			notifications = append(notifications, n)
		}
	}
	for _, m := range p.plan(notifications) {
		if q.send(ctx, p.to.Receiver, m).problem != "" {
			return
		}
	}
}
