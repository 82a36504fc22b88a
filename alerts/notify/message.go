package notify

import (
	"slices"
	"time"
)

// The statuses of a delivery.
const (
	Pending   = "pending"
	Delivered = "delivered"
	Failed    = "failed" // refused or given up
	// unsent is a row that sends nothing: some alerts of an incident resolved, and others have not.
	unsent = "unsent"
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

	Status      string     `ch:"status"`
	Attempts    uint32     `ch:"attempts"`
	AttemptedAt *time.Time `ch:"attempted_at"`
	HTTPStatus  uint16     `ch:"http_status"`
	Error       string     `ch:"error"`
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
	m.AttemptedAt, m.HTTPStatus, m.Error = &at, uint16(o.httpStatus), o.problem
	switch {
	case o.problem == "":
		m.Status = Delivered
	case o.final:
		m.Status = Failed
	}
	return &m
}

// givenUp returns the message's last version.
func (m message) givenUp(reason string) *message {
	m.Version++
	m.Status, m.Error = Failed, "given up: "+reason
	return &m
}

// threads names what must stay in order: a message waits for each earlier one that shares a thread.
func (m *message) threads() []string {
	if m.Incident == "" {
		return m.Fingerprints
	}
	return append(slices.Clip(m.Fingerprints), m.Incident)
}
