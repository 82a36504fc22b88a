package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"
)

// planner turns notifications into one receiver's messages.
type planner struct {
	to      destination
	config  Config
	site    site
	now     time.Time
	history map[string]lastQueued // by alert id; plan keeps it up to date
	// replaces is the id of the withdrawn message in whose place it plans, if any.
	replaces string
}

// plan returns the messages in the order in which they must arrive.
func (p planner) plan(notifications []Notification) []*message {
	var messages []*message
	for _, round := range rounds(notifications) {
		var group []item
		for _, notification := range round {
			if n, ok := p.route(notification); ok {
				group = append(group, n)
			}
		}
		sortByUrgency(group)
		if p.to.traits().incidents {
			messages = append(messages, p.packIncidents(group)...)
		} else {
			messages = append(messages, p.pack(group, "")...)
		}
	}
	return messages
}

// rounds deals notifications out so that no round has two of one alert, and an alert's come in order.
// That goes for two lives of an alert as well, which a receiver knows by the same labels.
func rounds(notifications []Notification) [][]Notification {
	notifications = slices.SortedStableFunc(slices.Values(notifications), func(a, b Notification) int {
		return cmp.Or(a.FiredAt.Compare(b.FiredAt), cmp.Compare(a.Sequence, b.Sequence))
	})
	var dealt [][]Notification
	next := map[string]int{}
	for _, n := range notifications {
		key := fingerprint(n)
		if next[key] == len(dealt) {
			dealt = append(dealt, nil)
		}
		dealt[next[key]] = append(dealt[next[key]], n)
		next[key]++
	}
	return dealt
}

// route decides whether the receiver gets a notification, and as what.
func (p planner) route(notification Notification) (item, bool) {
	n := p.item(notification)
	before, known := p.history[n.AlertID]
	switch {
	case known:
		n.incident = before.Incident
		if before.Severity != n.Severity {
			n.formerSeverities = []string{before.Severity}
		}
		if before.Certain == 0 && n.Kind != Resolved {
			n.Kind = Fired
		}
		return n, n.Kind == Resolved || p.to.wants(notification) // it resolves whatever the patterns have become
	case p.to.traits().resendEvery > 0: // it may have the alert from the re-sending
		for _, severity := range severities {
			if n.Kind == Escalated && atLeast(severity, p.to.MinSeverity) && !atLeast(severity, n.Severity) {
				n.formerSeverities = append(n.formerSeverities, severity)
			}
		}
	case n.Kind == Resolved:
		return n, false
	default:
		n.Kind = Fired
	}
	return n, p.to.wants(notification)
}

func (p planner) item(notification Notification) item {
	n := item{
		Notification: notification, link: p.site.alert(notification.AlertID),
		runbook: p.site.resolve(notification.Runbook),
	}
	n.owner, n.vendor = p.config.Ownership(n.Service, n.AgentID)
	return n
}

// packIncidents makes one incident of the alerts that are new together, and resolves an
// incident when its last alert does.
func (p planner) packIncidents(group []item) []*message {
	open, resolved := map[string][]item{}, map[string][]item{}
	for _, n := range group {
		into := open
		if n.Kind == Resolved {
			into = resolved
		}
		into[n.incident] = append(into[n.incident], n)
	}
	var messages []*message
	for _, incident := range slices.Sorted(maps.Keys(open)) {
		messages = append(messages, p.pack(open[incident], incident)...)
	}
	remaining := map[string]int{}
	for _, h := range p.history {
		if Kind(h.Kind) != Resolved {
			remaining[h.Incident]++
		}
	}
	for _, incident := range slices.Sorted(maps.Keys(resolved)) {
		m, _ := p.write(resolved[incident], incident)
		if remaining[incident] > len(resolved[incident]) {
			m.Status, m.Body, m.Notifications = noted, "", ""
		}
		messages = append(messages, p.remember(m))
	}
	return messages
}

// pack writes a group as one message, or as several if the receiver would refuse it.
func (p planner) pack(group []item, incident string) []*message {
	if len(group) == 0 {
		return nil
	}
	size := cmp.Or(p.to.MaxAlerts, len(group))
	if len(group) <= size {
		m, fits := p.write(group, incident)
		if fits || len(group) == 1 {
			return []*message{p.remember(m)}
		}
		size = (len(group) + 1) / 2
	}
	var messages []*message
	for part := range slices.Chunk(group, size) {
		messages = append(messages, p.pack(part, incident)...)
	}
	return messages
}

func (p planner) write(group []item, incident string) (m *message, fits bool) {
	var about []string
	for _, n := range group {
		about = append(about, fmt.Sprint(n.AlertID, "/", n.Sequence))
	}
	m = p.newMessage(title(group), about...)
	if p.to.traits().incidents {
		m.Incident = cmp.Or(incident, "agentvitals-"+m.ID)
	}
	carried := make([]Notification, len(group))
	for i, n := range group {
		m.carry(n.Notification)
		carried[i] = n.Notification
	}
	m.Notifications = encode(carried)
	m.Body, fits = p.to.protocol().render(envelope{p.to.Name, p.site, m.Incident}, group)
	return m, fits
}

// newMessage derives the id from what the message is about, so that it is the same if it is planned twice.
func (p planner) newMessage(title string, about ...string) *message {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q%s", p.to.Name, about, p.replaces))
	return &message{
		ID: fmt.Sprintf("msg_%x", digest[:16]), CreatedAt: p.now, address: p.to.address(), Title: title,
		Status: Pending,
	}
}

func (p planner) remember(m *message) *message {
	for i, id := range m.AlertIDs {
		p.history[id] = m.lastQueued(i)
	}
	return m
}
