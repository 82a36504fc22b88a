// Package reach says which agents a request may write or see. The gate in server/reach.go puts a token's reach
// into the request's context, where ingest and the lists of agents and alerts find it.
package reach

import (
	"context"
	"strings"

	"github.com/agentvitals/agentvitals/internal/pattern"
)

// Reach is a pattern of services and one of agent ids. The zero Reach covers all.
type Reach struct {
	Service string `yaml:"service"`
	AgentID string `yaml:"agent_id"`
}

// Limited reports whether there is an agent that it does not cover.
func (r Reach) Limited() bool { return strings.Trim(r.Service+r.AgentID, "*") != "" }

// Covers reports whether an agent is within reach. An empty name stands for all, as in a filter or in an alert about
// a whole service, and only a pattern that matches every name matches it.
func (r Reach) Covers(service, agentID string) bool {
	return pattern.Match(r.Service, service) && pattern.Match(r.AgentID, agentID)
}

type key struct{}

// Into returns a context that has the reach.
func (r Reach) Into(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, r) }

// Of returns a context's reach. The service's own work has none, and so covers all.
func Of(ctx context.Context) Reach {
	r, _ := ctx.Value(key{}).(Reach)
	return r
}
