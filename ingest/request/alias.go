package request

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/agentvitals/agentvitals/internal/pattern"
)

// Alias counts the agent ids that fit a pattern as one agent.
type Alias struct {
	Service string `yaml:"service"` // a name or pattern; empty for every service
	AgentID string `yaml:"agent_id"`
	As      string `yaml:"as"`
}

func (a Alias) check() error {
	switch {
	case a.AgentID == "":
		return errors.New(`agent_id: give the ids to fold, such as "bot-*"`)
	case Present(a.As) == "":
		return errors.New("as: give the id to count them under")
	case a.As != strings.TrimSpace(a.As), strings.Contains(a.As, "*"):
		return fmt.Errorf("as: %q must be a plain id, with no * and no space around it", a.As)
	}
	if err := CheckName(a.As); err != nil {
		return fmt.Errorf("as: the id %w", err)
	}
	return nil
}

func (a Alias) covers(service string) bool { return pattern.Match(cmp.Or(a.Service, "*"), service) }

// agentFor returns the id that a request counts under and, if an alias changed it, the id as it was sent.
func (r *rules) agentFor(id string) (agentID, sent string) {
	for _, alias := range r.aliases {
		if pattern.Match(alias.AgentID, id) {
			if alias.As == id {
				break
			}
			return alias.As, id
		}
	}
	return id, ""
}
