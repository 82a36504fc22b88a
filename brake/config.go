package brake

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/metrics"
)

// Mode says what the brake does about a budget that is spent.
type Mode string

// The modes.
const (
	Observe Mode = "observe" // allow everything, and record what would have been held
	Enforce Mode = "enforce"
)

// Config is the `brake` section of the configuration. Budgets come from the settings of runaway_loop.
type Config struct {
	Settings `yaml:",inline"`
	// Overrides apply in order, so the last that matches decides.
	Overrides []Override `yaml:"overrides" json:"overrides"`
}

// Settings are what can differ from agent to agent.
type Settings struct {
	Mode Mode `yaml:"mode" json:"mode,omitempty"`
	// HoldFor is how long a hold lasts that the brake makes itself.
	HoldFor model.Duration `yaml:"hold_for" json:"hold_for,omitzero"`
}

// Override changes the settings that it gives for some agents.
type Override struct {
	alerts.Scope `yaml:",inline"`
	Settings     `yaml:",inline"`
}

const longestHold = model.Duration(30 * 24 * time.Hour)

// DefaultConfig refuses nothing that no operator has held.
func DefaultConfig() Config {
	return Config{Settings: Settings{Mode: Observe, HoldFor: model.Duration(6 * time.Hour)}}
}

// Validate names the first key whose value cannot work.
func (c Config) Validate() error {
	if err := c.validate(); err != nil {
		return err
	}
	for i, override := range c.Overrides {
		if err := override.over(c.Settings).validate(); err != nil {
			return fmt.Errorf("overrides[%d]: %w", i, err)
		}
	}
	return nil
}

func (s Settings) validate() error {
	if s.Mode != Observe && s.Mode != Enforce {
		return fmt.Errorf("mode is %q; it must be observe or enforce", s.Mode)
	}
	if s.HoldFor < model.Duration(time.Second) || s.HoldFor > longestHold {
		return fmt.Errorf("hold_for is %s; it must be from 1s to %s", s.HoldFor, longestHold)
	}
	return nil
}

func (s Settings) over(base Settings) Settings {
	return Settings{cmp.Or(s.Mode, base.Mode), cmp.Or(s.HoldFor, base.HoldFor)}
}

// Enforces reports whether the mode is Enforce for any agent.
func (c Config) Enforces() bool {
	return c.Mode == Enforce || slices.ContainsFunc(c.Overrides, func(o Override) bool { return o.Mode == Enforce })
}

// For returns the settings of one agent.
func (c Config) For(agent metrics.AgentKey) Settings {
	settings := c.Settings
	for _, override := range c.Overrides {
		if override.Matches(agent) {
			settings = override.over(settings)
		}
	}
	return settings
}
