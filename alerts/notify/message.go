package notify

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// The statuses of a delivery.
const (
	Pending   = "pending"
	Delivered = "delivered"
	Failed    = "failed"   // refused or given up
	Silenced  = "silenced" // withdrawn, since a silence came to cover one of its alerts
	// replaced is a message that was never tried, and whose notifications were packed anew.
	replaced = "replaced"
	// noted is a row that sends nothing: some alerts of an incident resolved, and others have not.
	noted = "noted"
)

// message is a row of the outbox. Its id and body never change.
type message struct {
	ID        string    `ch:"id"`
	Version   uint32    `ch:"version"`
	Position  uint64    `ch:"position"`
	CreatedAt time.Time `ch:"created_at"`

	address
	Incident string `ch:"incident"`
	Title    string `ch:"title"`
	Body     string `ch:"body"`

	AlertIDs     []string `ch:"alert_ids"`
	Sequences    []uint32 `ch:"sequences"`
	Kinds        []string `ch:"kinds"`
	Severities   []string `ch:"severities"`
	Services     []string `ch:"services"`
	Fingerprints []string `ch:"fingerprints"`
	// Notifications is JSON. Announcements and finished messages have none.
	Notifications string `ch:"notifications"`

	Status      string     `ch:"status"`
	Attempts    uint32     `ch:"attempts"`
	AttemptedAt *time.Time `ch:"attempted_at"`
	HTTPStatus  uint16     `ch:"http_status"`
	Error       string     `ch:"error"`
	// Refusals counts those of the messages that it replaces too. NotBefore is when to try again after one.
	Refusals      uint8      `ch:"refusals"`
	NotBefore     *time.Time `ch:"not_before"`
	MaybeReceived bool       `ch:"maybe_received"`
}

// refusalPauses come between the tries of what a receiver refuses. That is seldom cured in
// seconds, but a proxy or a deployment can answer 400 once, and an alert must not be lost to that.
var refusalPauses = []time.Duration{
	5 * time.Second, 30 * time.Second, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour,
}

func (m *message) notifications() (all []Notification) {
	_ = json.Unmarshal([]byte(m.Notifications), &all) // without them it can only be sent as it is
	return all
}

// lastQueued is what the message tells of its ith alert.
func (m *message) lastQueued(i int) lastQueued {
	return lastQueued{
		address: m.address, AlertID: m.AlertIDs[i], Incident: m.Incident, Kind: m.Kinds[i], Severity: m.Severities[i],
		Queued: m.Sequences[i], Certain: m.Sequences[i], Sequence: m.Sequences[i],
	}
}

func (m *message) carry(n Notification) {
	m.AlertIDs, m.Sequences = append(m.AlertIDs, n.AlertID), append(m.Sequences, n.Sequence)
	m.Kinds, m.Severities = append(m.Kinds, string(n.Kind)), append(m.Severities, n.Severity)
	m.Services, m.Fingerprints = append(m.Services, n.Service), append(m.Fingerprints, fingerprint(n))
}

// after returns the message's next version, following an attempt.
func (m message) after(o outcome, at time.Time) *message {
	m.Version++
	m.Attempts++
	m.AttemptedAt, m.HTTPStatus, m.Error = &at, uint16(o.httpStatus), cmp.Or(o.problem, o.shortfall)
	m.NotBefore, m.MaybeReceived = nil, m.MaybeReceived || o.maybeReceived
	switch {
	case o.problem == "":
		m.Status, m.Notifications = Delivered, ""
	case o.refused && int(m.Refusals) < len(refusalPauses):
		m.NotBefore = new(at.Add(refusalPauses[m.Refusals]))
		m.Refusals++
	}
	return &m
}

// finished returns the last version of a message that was not delivered.
func (m message) finished(status, reason string) *message {
	m.Version++
	m.Status, m.Error, m.Notifications = status, reason, ""
	return &m
}

// threads names what must stay in order: a message waits for each earlier one that shares a thread.
func (m *message) threads() []string {
	if m.Incident == "" {
		return m.Fingerprints
	}
	return append(slices.Clip(m.Fingerprints), m.Incident)
}

type threadSet map[string]bool

func (s threadSet) add(m *message) {
	for _, thread := range m.threads() {
		s[thread] = true
	}
}

func (s threadSet) touches(m *message) bool {
	return slices.ContainsFunc(m.threads(), func(thread string) bool { return s[thread] })
}
