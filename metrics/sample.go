package metrics

import "time"

// Sample is the counts of one agent, principal or service over one step of time. It is what the rules are fed.
type Sample struct {
	// AgentID is empty for a principal and for a service.
	AgentKey
	Principal string    `ch:"principal"`
	Start     time.Time `ch:"start"`
	// Hourly is set if the step is an hour.
	Hourly bool   `ch:"hourly"`
	Counts Counts `ch:"counts"`
	// Portions split some counts: an agent's by operation, and a principal's by agent.
	Portions []Portion

	// These are a service's alone.
	Failures
	// Unattributed is how many destructive writes named no agent.
	Unattributed uint64 `ch:"unattributed"`
}

// Portion is how much of a count has one name.
type Portion struct {
	Count Count
	Name  string
	N     uint32
}

// Failures says how many of a service's agents were at work in a minute, and how many of them were failing:
// one in FailingOneIn of their requests, or more, met a server error or a rate limit.
type Failures struct {
	Agents  uint32 `ch:"agents"`
	Failing uint32 `ch:"failing"`
	// Names holds the first NamedFailures of those.
	Names []string `ch:"failing_names"`
}

// See Failures.
const (
	FailingOneIn  = 5
	NamedFailures = 10
)

// Span is a stretch of the past, in hours from HoursFrom and then in minutes from MinutesFrom.
// Unless it has no hours, both are the starts of clock hours.
type Span struct {
	HoursFrom, MinutesFrom, To time.Time
}
