package notify

import "context"

// Announcement is a message that is not about an alert, such as a report's summary.
type Announcement struct {
	ID    string // such as "weekly/2026-W52"
	Title string
	Text  string // a few plain sentences or lines
	Link  string // a URL, or a path under the public URL
	// Attachments go to the receivers that can carry files.
	Attachments []Attachment

	kind string // "announcement" or "digest"
}

// Attachment is a file of UTF-8 text.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type"`
	Text      string `json:"text"`
}

// Announce queues an announcement for the receivers that take reports, unless
// one with its ID ever was, and returns once it is on disk.
func (o *Outbox) Announce(ctx context.Context, a Announcement) error {
	a.kind = "announcement"
	return o.stored.announce(ctx, a.ID, func(to Receiver) (Announcement, bool) { return a, to.wantsReports() })
}

// announce queues what compose has for each receiver, unless anything with this id ever was.
func (q *queue) announce(ctx context.Context, id string, compose func(Receiver) (Announcement, bool)) error {
	// In the table it is the only notification of an alert of its own.
	placeholder := Notification{AlertID: "announcement/" + id}
	return q.add(ctx, func(planners []planner) (messages []*message, _ error) {
		history, err := readHistory(ctx, q.table, []Notification{placeholder})
		if err != nil || len(history) > 0 {
			return nil, err
		}
		for _, p := range planners {
			if a, wanted := compose(p.to.Receiver); wanted {
				a.ID, a.Link = id, p.site.resolve(a.Link)
				m := p.newMessage(a.Title, placeholder.AlertID)
				m.carry(placeholder)
				m.Body = p.to.protocol().(announcer).announce(envelope{receiver: p.to.Name, site: p.site}, a, p.now)
				messages = append(messages, m)
			}
		}
		return messages, nil
	})
}
