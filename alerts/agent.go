package alerts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/flatjson"
	"github.com/agentvitals/agentvitals/metrics"
)

// Agent is one agent's counts over a range, and how it is judged at one time.
type Agent struct {
	Judgement
	metrics.Numbers
}

// MarshalJSON writes both parts as one object.
func (a Agent) MarshalJSON() ([]byte, error) { return flatjson.Marshal(a.Judgement, a.Numbers) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (a *Agent) UnmarshalJSON(object []byte) error {
	return flatjson.Unmarshal(object, &a.Judgement, &a.Numbers)
}

// Judgement is all of an Agent but its counts.
type Judgement struct {
	metrics.AgentKey
	Phase  Phase  `json:"phase"`
	Pinned bool   `json:"pinned"`
	Status Status `json:"status"`
	Flags  []Flag `json:"flags"` // worst first

	// Each ratio is nil where its denominator is zero or it is not visible.
	DryRunShare      *float64      `json:"dry_run_share"`
	TokenConsumption *float64      `json:"token_consumption"`
	RetryShare       *float64      `json:"retry_share"`
	Band             Band          `json:"band"`
	DryRunBasis      metrics.Basis `json:"dry_run_basis"`

	// WindowWrites are its writes in the long window. Under MinWrites it has too little data.
	WindowWrites uint64     `json:"window_writes"`
	MinWrites    uint64     `json:"min_writes"`
	FirstWrite   *time.Time `json:"first_write"`
	LastRequest  time.Time  `json:"last_request"`
}

// Status is an agent's worst flag, or why it has none.
type Status string

// The statuses.
const (
	StatusCritical      Status = "critical"
	StatusWarning       Status = "warning"
	StatusTooLittleData Status = "too_little_data"
	StatusHealthy       Status = "healthy"
)

// Statuses returns every status, worst first.
func Statuses() []Status {
	return []Status{StatusCritical, StatusWarning, StatusTooLittleData, StatusHealthy}
}

// StatusText returns the status as people read it: too little data is "12 of 20 writes".
func (a *Agent) StatusText() string {
	if a.Status == StatusTooLittleData {
		return fmt.Sprintf("%d of %d writes", a.WindowWrites, a.MinWrites)
	}
	return string(a.Status)
}

// Rank is an agent's place in a list. Two agents never share one.
type Rank struct {
	Status              Status
	Criticals, Warnings int
	metrics.AgentKey
}

// Rank returns the agent's place in a list.
func (a *Agent) Rank() Rank {
	r := Rank{Status: a.Status, AgentKey: a.AgentKey}
	for _, flag := range a.Flags {
		if flag.Severity == Critical {
			r.Criticals++
		} else {
			r.Warnings++
		}
	}
	return r
}

// Compare puts the worse agent first.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(slices.Index(Statuses(), r.Status)-slices.Index(Statuses(), other.Status),
		other.Criticals-r.Criticals, other.Warnings-r.Warnings, r.AgentKey.Compare(other.AgentKey))
}

// AgentQuery asks for the agents that made a request in a range.
type AgentQuery struct {
	metrics.Filter
	metrics.Range
	// At is when phases and flags are taken. The default is the range's last instant.
	At time.Time
	// Phase, if set, pins every agent.
	Phase Phase
}

// Agents returns the agents that made a request in the range, worst first.
func (m *Monitor) Agents(ctx context.Context, q AgentQuery) ([]Agent, error) {
	if q.At.IsZero() {
		q.At = q.To.Add(-time.Microsecond)
	}
	s, err := m.survey(ctx, m.config.Load(), q, metrics.Backlog{})
	if err != nil {
		return nil, err
	}
	agents := make([]Agent, 0, len(s.inRange.agents))
	for i := range s.observations {
		if o := &s.observations[i]; s.inRange.agents[o.AgentKey] != nil {
			agents = append(agents, s.agent(o))
		}
	}
	sortWorstFirst(agents)
	return agents, nil
}

func sortWorstFirst(agents []Agent) {
	slices.SortFunc(agents, func(a, b Agent) int { return a.Rank().Compare(b.Rank()) })
}

// agent judges an observed agent.
func (s *survey) agent(o *observation) Agent {
	counts, service := s.inRange.of(o.AgentKey)
	n := metrics.Numbers{Counts: *counts, NotVisible: service.NotVisible()}
	a := Agent{Numbers: n, Judgement: Judgement{
		AgentKey: o.AgentKey, Phase: o.phase, Pinned: o.pinned, Status: StatusHealthy, Flags: []Flag{},
		DryRunShare: n.Ratio(o.policy.DryRunBasis.DryRunShare()), TokenConsumption: n.Ratio(metrics.TokenConsumption),
		RetryShare: n.Ratio(metrics.RetryShare), Band: o.policy.Bands.Of(o.phase), DryRunBasis: o.policy.DryRunBasis,
		WindowWrites: o.long[metrics.Writes], MinWrites: o.policy.MinWrites,
		FirstWrite: o.firstWrite, LastRequest: o.lastRequest,
	}}
	for i := range rules {
		if f := rules[i].judge(o); f.severity != "" {
			a.Flags = append(a.Flags, rules[i].flag(o, f))
		}
	}
	slices.SortStableFunc(a.Flags, func(a, b Flag) int { return cmp.Compare(a.Severity, b.Severity) }) // "critical" comes first
	if len(a.Flags) > 0 {
		a.Status = Status(a.Flags[0].Severity)
	} else if a.WindowWrites < a.MinWrites {
		a.Status = StatusTooLittleData
	}
	return a
}
