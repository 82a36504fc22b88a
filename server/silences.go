package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// silencePatience is how long a message waits for the silences to be read.
const silencePatience = 2 * time.Second

// silenceCache remembers the silences, so that they still hold while ClickHouse is away.
type silenceCache struct {
	monitor *alerts.Monitor
	now     func() time.Time

	mu       sync.Mutex
	silences []alerts.Silence
	askedAt  time.Time // for those, so that a slow reading cannot replace a later one
}

func (c *silenceCache) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, silencePatience)
	defer cancel()
	askedAt := time.Now()
	silences, err := c.monitor.ActiveSilences(ctx, c.now())
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && askedAt.After(c.askedAt) {
		c.silences, c.askedAt = silences, askedAt
	}
	return err
}

// current returns the silences in force, as far as they can be known.
func (c *silenceCache) current(ctx context.Context) notify.Silences {
	_ = c.refresh(ctx) // the job that also does this logs a failure
	return c.lastKnown()
}

func (c *silenceCache) lastKnown() notify.Silences {
	c.mu.Lock()
	defer c.mu.Unlock()
	silences, now := c.silences, c.now()
	if len(silences) == 0 {
		return nil
	}
	return func(subject notify.Subject, rule string) bool {
		return slices.ContainsFunc(silences, func(s alerts.Silence) bool {
			agent := metrics.AgentKey{Service: subject.Service, AgentID: subject.AgentID}
			return s.ActiveAt(now) && s.Covers(rules.Subject{AgentKey: agent, Principal: subject.Principal},
				rules.Name(rule))
		})
	}
}
