package notify

import (
	"context"
	"slices"
)

// A message is withdrawn when a silence covers one of its alerts, or when sending it again is no use.
// The messages behind it were worded as if it would arrive, and none has been tried.
// So they are planned again, together with what is left of it.

// mustReplan reports whether a message that was refused is to be withdrawn, rather than sent again as it is.
func (q *queue) mustReplan(m *message) bool {
	if m.NotBefore == nil {
		return true // it has had all its tries
	}
	carried := m.notifications()
	behind, _ := q.behind(m)
	// One of its alerts may be what the receiver cannot take.
	split := len(carried) > 1 && m.Refusals > 1
	return split || len(notSuperseded(carried, notificationsOf(behind))) < len(carried)
}

// withdraw stores last as the end of m, and queues what takes its place. It does nothing if that has been done.
func (q *queue) withdraw(ctx context.Context, last, m *message, silences Silences) error {
	return q.add(ctx, func(planners []planner) ([]*message, error) {
		behind, receiver := q.behind(m)
		i := slices.IndexFunc(planners, func(p planner) bool { return p.to.Name == receiver })
		if i < 0 {
			return nil, nil
		}
		changes, withdrawn := []*message{last}, []string{m.ID}
		for _, other := range behind {
			changes, withdrawn = append(changes, other.finished(replaced, "")), append(withdrawn, other.ID)
		}
		left, later := m.notifications(), notificationsOf(behind)
		if last.Status == Failed && m.NotBefore == nil {
			left = nil
		} else if m.Refusals > 0 {
			left = notSuperseded(left, later)
		}
		if len(left)+len(later) == 0 {
			return changes, nil
		}
		history, err := readHistory(ctx, q.table, slices.Concat(left, later), withdrawn...)
		if err != nil {
			return nil, err
		}
		recall(planners, history)

		p := planners[i]
		p.replaces = m.ID
		needless := func(n Notification) bool {
			return silences.withhold(n) || n.Sequence <= p.history[n.AlertID].Certain
		}
		again := p
		if last.Status == Failed && m.Refusals > 1 {
			again.to.MaxAlerts = (len(left) + 1) / 2
		}
		for _, next := range again.plan(slices.DeleteFunc(left, needless)) {
			next.Refusals, next.NotBefore = m.Refusals, m.NotBefore
			changes = append(changes, next)
		}
		return append(changes, p.plan(slices.DeleteFunc(later, needless))...), nil
	})
}

// behind returns the messages that wait for m, directly or not, and the present name of its receiver.
// That is `removed` if it has none, or if m is no longer pending.
func (q *queue) behind(m *message) (later []*message, receiver string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for name, pending := range q.byReceiver() {
		at := slices.IndexFunc(pending, func(other *message) bool { return other.ID == m.ID })
		if at < 0 {
			continue
		}
		held := threadSet{}
		held.add(m)
		for _, other := range pending[at+1:] {
			if other.Notifications != "" && held.touches(other) {
				held.add(other)
				later = append(later, other)
			}
		}
		return later, name
	}
	return nil, removed
}

func notificationsOf(messages []*message) (all []Notification) {
	for _, m := range messages {
		all = append(all, m.notifications()...)
	}
	return all
}

// notSuperseded leaves out the notifications whose alert is told of afresh in later.
func notSuperseded(notifications, later []Notification) []Notification {
	superseded := map[string]bool{}
	for _, n := range later {
		superseded[n.AlertID] = superseded[n.AlertID] || n.Kind != Resolved
	}
	return slices.DeleteFunc(slices.Clone(notifications), func(n Notification) bool { return superseded[n.AlertID] })
}
