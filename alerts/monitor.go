// Package alerts turns flags into alerts. It owns the life of an alert, silences,
// pins and acknowledgements, and the log of who changed those.
//
// Package rules says what is wrong. A survey (survey.go) feeds the rules for one moment, for the API and the
// Evaluator; a Replay (replay.go) feeds them minute by minute, for backtests, reports and logs that come late.
// Both observe through a scene (scene.go), and one pure function (alert.go) gives each alert its next state.
package alerts

import (
	"sync/atomic"

	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
)

// Monitor answers questions about agents and alerts, and records silences and
// pins. All that it knows is in the database, so every instance can have one.
type Monitor struct {
	db     *store.DB
	reader *metrics.Reader
	config atomic.Pointer[Config]
	pins   atomic.Pointer[pinLog]  // as last read
	holds  atomic.Pointer[HoldLog] // likewise
	// evaluator is nil unless Follow has been called.
	evaluator func() *Evaluator
}

// NewMonitor returns a monitor over db. The configuration must be valid.
func NewMonitor(db *store.DB, config Config) *Monitor {
	m := &Monitor{db: db, reader: metrics.NewReader(db)}
	m.Reconfigure(config)
	return m
}

// Reconfigure sets the configuration for the queries and evaluations that follow.
func (m *Monitor) Reconfigure(config Config) { m.config.Store(&config) }

// Config returns the configuration in force.
func (m *Monitor) Config() Config { return *m.config.Load() }
