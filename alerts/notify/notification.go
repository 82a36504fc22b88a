// Package notify delivers notifications about alerts. It owns the receivers, the routing between them, and the outbox.
//
// A planner (plan.go) packs notifications into messages for one receiver, in the words of its protocol (protocol.go).
// The Outbox stores the messages (outbox.go) and then sends them (dispatch.go).
package notify

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Notification is one thing to tell receivers about one alert. It is stored as JSON under its fields' names.
type Notification struct {
	// AlertID names one life of an alert, from firing to resolution.
	AlertID string
	// Sequence counts that alert's notifications from 1. Together with AlertID it
	// identifies the notification, and it is the order in which they are delivered.
	Sequence uint32
	Kind     Kind
	At       time.Time // the evaluation that gave rise to it

	Subject
	Rule     string
	Severity string // "notice", "warning" or "critical"; on a resolution, the highest that was announced

	FiredAt    time.Time
	Resolution string // with Resolved: why, such as "recovered" or "rule_disabled"

	// Text says what happened without naming the subject, such as "40% of 100 writes in 24 h were dry runs."
	Text         string
	Confidence   string // how sure the rule is, in words
	SuggestedFix string
	Runbook      string // a URL, or a path under the public URL
	Evidence     Evidence
}

// Summary is the text with its subject in front.
func (n Notification) Summary() string { return n.Name() + ": " + n.Text }

// UnmarshalJSON also reads the first format, which stored the summary in place of the text.
func (n *Notification) UnmarshalJSON(data []byte) error {
	type fields Notification
	stored := struct {
		*fields
		Summary string
	}{fields: (*fields)(n)}
	err := json.Unmarshal(data, &stored)
	n.Text = cmp.Or(n.Text, strings.TrimPrefix(stored.Summary, n.Name()+": "))
	return err
}

// Subject is whom an alert is about: an agent, a principal under all its ids,
// a whole service or, with no field set, agentvitals itself.
type Subject struct {
	Service   string
	AgentID   string
	Principal string
}

// Name is such as "sync-bot on projects-api".
func (s Subject) Name() string {
	if s.caller() == "" {
		return cmp.Or(s.Service, "agentvitals")
	}
	return s.caller() + " on " + s.Service
}

// caller is the subject within its service. It is empty for a whole service.
func (s Subject) caller() string {
	if s.AgentID == "" && s.Principal != "" {
		return "principal " + s.Principal
	}
	return s.AgentID
}

// Kind is what a notification tells.
type Kind string

// The kinds of notification.
const (
	Fired     Kind = "fired"
	Escalated Kind = "escalated" // it has reached a higher severity
	Worsened  Kind = "worsened"  // the severity is the same, and the damage has tripled
	Repeated  Kind = "repeated"
	Resolved  Kind = "resolved"
)

const (
	notice   = "notice"
	warning  = "warning"
	critical = "critical"
)

// severities are in rising order.
var severities = []string{notice, warning, critical}

func atLeast(severity, least string) bool {
	return slices.Index(severities, severity) >= slices.Index(severities, least)
}

// Evidence points to the requests behind an alert. It holds no target or path, which may name a person.
type Evidence struct {
	Operations []OperationCount `json:"operations,omitempty"` // worst first
	Route      string           `json:"route"`
	ErrorCode  string           `json:"error_code"`
	LastSeen   time.Time        `json:"last_seen,omitzero"`
	RequestIDs []string         `json:"request_ids"` // at most three
}

// OperationCount is how many of the requests behind an alert were of one operation.
type OperationCount struct {
	Name  string `json:"name"`
	Count uint64 `json:"count"`
}
