package alerts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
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
	Phase  rules.Phase `json:"phase"`
	Pinned bool        `json:"pinned"`
	Status Status      `json:"status"`
	Flags  []Flag      `json:"flags"` // worst first

	// Each ratio is nil where its denominator is zero or it is not visible.
	DryRunShare      *float64      `json:"dry_run_share"`
	TokenConsumption *float64      `json:"token_consumption"`
	RetryShare       *float64      `json:"retry_share"`
	Band             rules.Band    `json:"band"`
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
	StatusNotice        Status = "notice"
	StatusTooLittleData Status = "too_little_data"
	StatusHealthy       Status = "healthy"
)

// Statuses returns every status, worst first.
func Statuses() []Status {
	return []Status{StatusCritical, StatusWarning, StatusNotice, StatusTooLittleData, StatusHealthy}
}

// StatusText returns the status as people read it: too little data is "12 of 20 writes".
func (a *Agent) StatusText() string {
	if a.Status == StatusTooLittleData && a.NotVisible.Has(metrics.FieldOperation) {
		return "operations not visible"
	} else if a.Status == StatusTooLittleData {
		return fmt.Sprintf("%d of %d writes", a.WindowWrites, a.MinWrites)
	}
	return string(a.Status)
}

// Rank is an agent's place in a list. Two agents never share one.
type Rank struct {
	Status                       Status
	Criticals, Warnings, Notices int
	metrics.AgentKey
}

// Rank returns the agent's place in a list.
func (a *Agent) Rank() Rank {
	var flags [rules.Critical + 1]int
	for i := range a.Flags {
		flags[a.Flags[i].Severity]++
	}
	return Rank{a.Status, flags[rules.Critical], flags[rules.Warning], flags[rules.Notice], a.AgentKey}
}

// Compare puts the worse agent first.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(slices.Index(Statuses(), r.Status)-slices.Index(Statuses(), other.Status),
		other.Criticals-r.Criticals, other.Warnings-r.Warnings, other.Notices-r.Notices,
		r.AgentKey.Compare(other.AgentKey))
}

// A standing is what the rules made of an agent. Nothing changes one.
type standing struct {
	policy                  *rules.Policy
	phase                   rules.Phase
	pinned                  bool
	flags                   []Flag
	windowWrites            uint64
	firstWrite, lastRequest time.Time
}

func (j *judgement) standing() standing {
	return standing{j.Policy, j.Phase, j.Pinned, j.flags(), j.long[metrics.Writes], j.FirstWrite, j.profile.LastRequest}
}

// agent returns the agent with its numbers over some range.
func (s *standing) agent(key metrics.AgentKey, numbers metrics.Numbers) Agent {
	p := s.policy
	a := Agent{Numbers: numbers, Judgement: Judgement{
		AgentKey: key, Phase: s.phase, Pinned: s.pinned, Status: StatusHealthy, Flags: s.flags,
		DryRunShare:      numbers.Ratio(p.DryRunBasis.DryRunShare()),
		TokenConsumption: numbers.Ratio(metrics.TokenConsumption),
		RetryShare:       numbers.Ratio(metrics.RetryShare), Band: p.Bands.Of(s.phase), DryRunBasis: p.DryRunBasis,
		WindowWrites: s.windowWrites, MinWrites: p.MinWrites, LastRequest: s.lastRequest,
	}}
	if !s.firstWrite.IsZero() {
		a.FirstWrite = new(s.firstWrite)
	}
	if len(a.Flags) > 0 {
		a.Status = Status(a.Flags[0].Severity.String())
	} else if a.WindowWrites < a.MinWrites {
		a.Status = StatusTooLittleData
	}
	return a
}
