package monitoring

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/version"
)

// Process returns the collectors of this process, and of its embedded engine unless that is nil.
func Process(embedded *engine.Engine, reloadFailed func() bool) []prometheus.Collector {
	all := []prometheus.Collector{
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "agentvitals_build_info", Help: "Always 1.",
			ConstLabels: prometheus.Labels{"version": version.String()},
		}, func() float64 { return 1 }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "agentvitals_config_last_reload_successful",
			Help: "0 if the last reload was refused, so that an older configuration is in force.",
		}, func() float64 { return oneIf(!reloadFailed()) }),
	}
	if embedded == nil {
		return all
	}
	return append(all, prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "agentvitals_engine_restarts_total",
		Help: "Times that the embedded ClickHouse died and was started again.",
	}, func() float64 { return float64(embedded.Restarts()) }))
}
