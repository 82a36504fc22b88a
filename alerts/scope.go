package alerts

import (
	"strings"

	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/metrics"
)

// Scope chooses agents by patterns. An empty one matches all.
type Scope struct {
	Service string `yaml:"service" json:"service"`
	AgentID string `yaml:"agent_id" json:"agent_id"`
}

// Matches reports whether the agent is in the scope.
func (s Scope) Matches(agent metrics.AgentKey) bool {
	return pattern.Match(s.Service, agent.Service) && pattern.Match(s.AgentID, agent.AgentID)
}

// ExactScope covers one agent even if its id holds a star or, with no id, one service.
func ExactScope(agent metrics.AgentKey) Scope {
	return Scope{Service: pattern.Quote(agent.Service), AgentID: pattern.Quote(agent.AgentID)}
}

// namesOneAgent reports whether the scope's agent pattern has no wildcard.
func (s Scope) namesOneAgent() bool {
	return s.AgentID != "" && strings.Count(s.AgentID, "*") == strings.Count(s.AgentID, `\*`)
}

// covers reports whether other is the same scope or a narrower one.
func (s Scope) covers(other Scope) bool {
	covers := func(wide, narrow string) bool { return wide == narrow || pattern.Match(wide, narrow) }
	return covers(s.Service, other.Service) && covers(s.AgentID, other.AgentID)
}
