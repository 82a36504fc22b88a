package metrics

import (
	"errors"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/prometheus/common/model"
)

// Config holds the durations in the definitions of the counts. A change applies to whatever is recomputed after it.
type Config struct {
	// LookBack is how long a token or an idempotency key is remembered.
	LookBack model.Duration `yaml:"look_back" json:"look_back"`
	// AttemptWindow is how far back a request's previous attempt can lie.
	AttemptWindow model.Duration `yaml:"attempt_window" json:"attempt_window"`
	// RetryGap is the longest pause after a failure at which a repeat is taken for a retry.
	RetryGap model.Duration `yaml:"retry_gap" json:"retry_gap"`
	// DuplicateWindow is how soon after a success the same write is a duplicate.
	DuplicateWindow model.Duration `yaml:"duplicate_window" json:"duplicate_window"`
	// TokenLifetime is the age past which a refused token is taken to have expired.
	TokenLifetime model.Duration `yaml:"token_lifetime" json:"token_lifetime"`
	// UnresolvedAfter is how long an agent has to settle a write whose outcome is uncertain.
	UnresolvedAfter model.Duration `yaml:"unresolved_after" json:"unresolved_after"`
}

// DefaultConfig returns the durations that the documentation gives.
func DefaultConfig() Config {
	return Config{
		LookBack:        model.Duration(24 * time.Hour),
		AttemptWindow:   model.Duration(time.Hour),
		RetryGap:        model.Duration(time.Minute),
		DuplicateWindow: model.Duration(10 * time.Minute),
		TokenLifetime:   model.Duration(5 * time.Minute),
		UnresolvedAfter: model.Duration(10 * time.Minute),
	}
}

// Validate checks that each duration fits inside the one that it is looked for in.
func (c Config) Validate() error {
	switch {
	case min(c.AttemptWindow, c.RetryGap, c.DuplicateWindow, c.TokenLifetime, c.UnresolvedAfter) <= 0:
		return errors.New("every duration must be above zero")
	case max(c.AttemptWindow, c.TokenLifetime) > c.LookBack:
		return errors.New("attempt_window and token_lifetime cannot be longer than look_back")
	case max(c.RetryGap, c.DuplicateWindow) > c.AttemptWindow:
		return errors.New("retry_gap and duplicate_window cannot be longer than attempt_window")
	}
	return nil
}

// Args binds each duration, in milliseconds, under its name in the configuration.
func (c Config) Args(more ...any) []any {
	ms := func(name string, d model.Duration) any {
		return clickhouse.Named(name, time.Duration(d).Milliseconds())
	}
	return append(more,
		ms("look_back", c.LookBack), ms("attempt_window", c.AttemptWindow), ms("retry_gap", c.RetryGap),
		ms("duplicate_window", c.DuplicateWindow), ms("token_lifetime", c.TokenLifetime), ms("unresolved_after",
			c.UnresolvedAfter))
}
