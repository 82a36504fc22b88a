package alerts

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/strictyaml"
	"github.com/agentvitals/agentvitals/metrics"
)

// Config is the `alerts` section of the configuration.
type Config struct {
	// Interval is the longest time between evaluations.
	Interval model.Duration `yaml:"interval" json:"interval"`
	// RepeatEvery is how often an open critical alert is announced again, and RepeatWarningsEvery any other.
	RepeatEvery         model.Duration `yaml:"repeat_every" json:"repeat_every"`
	RepeatWarningsEvery model.Duration `yaml:"repeat_warnings_every" json:"repeat_warnings_every"`

	// Policy applies to every agent, as far as no override changes it.
	rules.Policy `yaml:",inline"`
	// Overrides apply in order, each on top of those before it that match.
	Overrides []Override `yaml:"overrides" json:"overrides"`
	// Pins fix phases. Of those that match an agent, the last decides.
	Pins []Pin `yaml:"pins" json:"pins"`
}

// Override changes some keys of the policy for some agents.
type Override struct {
	Scope `yaml:",inline"`
	// Settings holds those keys of a Policy, as in {"bands": {"steady": {"high": 0.6}}}.
	Settings strictyaml.Tree `yaml:",inline" json:"settings"`
}

// DefaultConfig returns the thresholds that the documentation gives.
func DefaultConfig() Config {
	return Config{
		Interval:            model.Duration(10 * time.Second),
		RepeatEvery:         model.Duration(4 * time.Hour),
		RepeatWarningsEvery: model.Duration(24 * time.Hour),
		Policy:              rules.DefaultPolicy(),
	}
}

// Validate names the first key whose value cannot work.
func (c Config) Validate() error {
	if c.Interval < model.Duration(100*time.Millisecond) || c.Interval > model.Duration(time.Minute) {
		return fmt.Errorf("interval is %s; it must be from 100ms to 1m", c.Interval)
	}
	if min(c.RepeatEvery, c.RepeatWarningsEvery) < c.Interval {
		return fmt.Errorf("repeat_every is %s and repeat_warnings_every %s; neither can be shorter than interval",
			c.RepeatEvery, c.RepeatWarningsEvery)
	}
	if err := c.Policy.Validate(); err != nil {
		return err
	}
	for i, override := range c.Overrides {
		policy, err := c.overridden(func(s Scope) bool { return s.covers(override.Scope) })
		if err != nil {
			return err // which names its place
		}
		if err := policy.Validate(); err != nil {
			return fmt.Errorf("overrides[%d]: %w", i, err)
		}
	}
	for i, pin := range c.Pins {
		if !slices.Contains(rules.Phases(), pin.Phase) {
			return fmt.Errorf("pins[%d]: phase is %q; it must be exploration, settling or steady", i, pin.Phase)
		}
	}
	return nil
}

// overridden returns the policy under the overrides whose scopes are chosen. It cannot fail after Validate.
func (c Config) overridden(chosen func(Scope) bool) (rules.Policy, error) {
	policy := c.Policy
	for _, override := range c.Overrides {
		if chosen(override.Scope) {
			if err := override.Settings.Decode(&policy); err != nil {
				return policy, err
			}
		}
	}
	return policy, nil
}

// PolicyFor returns the policy in force for one agent or, with no agent id, for a service and its principals.
func (c Config) PolicyFor(agent metrics.AgentKey) rules.Policy {
	policy, _ := c.overridden(func(s Scope) bool { return s.Matches(agent) })
	return policy
}

// repeatEvery returns how often an alert of some severity is announced again.
func (c *Config) repeatEvery(severity rules.Severity) time.Duration {
	if severity == rules.Critical {
		return time.Duration(c.RepeatEvery)
	}
	return time.Duration(c.RepeatWarningsEvery)
}

// policies works out PolicyFor once for each set of overrides that some agent matches. It is safe for concurrent use.
type policies struct {
	config *Config

	mu        sync.Mutex
	byMatches map[string]*policy
}

// A policy has its rules sorted by the kind of subject that they are about.
type policy struct {
	rules.Policy
	byKind map[rules.Kind][]rules.Rule
}

func newPolicies(config *Config) *policies {
	return &policies{config: config, byMatches: map[string]*policy{}}
}

func (p *policies) of(agent metrics.AgentKey) *policy {
	matches := make([]byte, len(p.config.Overrides))
	for i, override := range p.config.Overrides {
		if override.Matches(agent) {
			matches[i] = 1
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.byMatches[string(matches)]
	if found == nil {
		found = &policy{Policy: p.config.PolicyFor(agent), byKind: map[rules.Kind][]rules.Rule{}}
		for _, rule := range found.Rules.List() {
			for _, kind := range []rules.Kind{rules.AboutAgent, rules.AboutPrincipal, rules.AboutService} {
				if rule.About&kind != 0 {
					found.byKind[kind] = append(found.byKind[kind], rule)
				}
			}
		}
		p.byMatches[string(matches)] = found
	}
	return found
}

// longest returns the longest window of any policy.
func (p *policies) longest() time.Duration {
	long := p.config.Windows.Long
	for _, override := range p.config.Overrides {
		policy, _ := p.config.overridden(func(s Scope) bool { return s == override.Scope })
		long = max(long, policy.Windows.Long)
	}
	return time.Duration(long)
}
