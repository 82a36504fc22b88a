// Package monitoring owns what /metrics says of the service as a whole, of its
// database and of the agents. Ingest and delivery have collectors of their own.
package monitoring

import "fmt"

// Config is the `prometheus` section of the configuration.
type Config struct {
	// MaxAgents is how many agents get series of their own. With 0, none does.
	MaxAgents int `yaml:"max_agents"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{MaxAgents: 1000} }

// Validate returns the first mistake.
func (c Config) Validate() error {
	if c.MaxAgents < 0 {
		return fmt.Errorf("max_agents is %d; it must be 0 or more", c.MaxAgents)
	}
	return nil
}
