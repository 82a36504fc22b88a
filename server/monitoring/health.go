package monitoring

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/internal/health"
)

// Health collects the problems behind monitor_degraded. It makes no query.
type Health struct {
	gauges
	problems gauge
	current  func() []health.Problem
}

// NewHealth returns the collector of what current returns.
func NewHealth(current func() []health.Problem) *Health {
	h := &Health{current: current}
	h.problems = h.add("problems", "Ways in which this instance is failing to watch; /v1/health names them.",
		"cause", "severity")
	return h
}

// Collect implements prometheus.Collector.
func (h *Health) Collect(to chan<- prometheus.Metric) {
	problems := h.current()
	for _, cause := range health.Causes() {
		var warning, critical float64
		for _, p := range problems {
			warning += oneIf(p.Cause == cause && !p.Critical)
			critical += oneIf(p.Cause == cause && p.Critical)
		}
		to <- h.problems.at(warning, string(cause), "warning")
		to <- h.problems.at(critical, string(cause), "critical")
	}
}
