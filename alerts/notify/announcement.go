package notify

import (
	"context"
)

// Announcement is a message that is not about an alert, such as a report's summary.
type Announcement struct {
	ID    string // such as "weekly/2026-W52"
	Title string
	Text  string // a few plain sentences
	Link  string // a URL, or a path under the public URL
}

// Announce queues an announcement, unless one with its ID ever was, and returns once it is on disk.
func (o *Outbox) Announce(ctx context.Context, a Announcement) error {
	a.Link = o.site.resolve(a.Link)
	// In the table it is the only notification of an alert of its own.
	notification := Notification{AlertID: "announcement/" + a.ID}
	return o.add(ctx, func(planners []planner) ([]*message, error) {
		history, err := o.table.history(ctx, []Notification{notification})
		if err != nil || len(history) > 0 {
			return nil, err
		}
		var messages []*message
		for _, p := range planners {
			if protocol, ok := p.to.protocol().(announcer); ok && p.to.wantsAnnouncements() {
				m := p.newMessage(a.Title, notification.AlertID)
				m.carry(notification)
				m.Body = protocol.announce(envelope{receiver: p.to.Name, site: o.site}, a, p.now)
				messages = append(messages, m)
			}
		}
		return messages, nil
	})
}
