package monitoring

import "github.com/prometheus/client_golang/prometheus"

// A gauge is a metric whose series are made anew for each scrape, so that one that is no longer known is absent.
type gauge struct{ desc *prometheus.Desc }

// gauges is the Describe half of a collector.
type gauges []gauge

func (all *gauges) add(name, help string, labels ...string) gauge {
	g := gauge{prometheus.NewDesc("agentvitals_"+name, help, labels, nil)}
	*all = append(*all, g)
	return g
}

// Describe implements prometheus.Collector.
func (all gauges) Describe(to chan<- *prometheus.Desc) {
	for _, g := range all {
		to <- g.desc
	}
}

func (g gauge) at(value float64, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(g.desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(g.desc, err)
	}
	return metric
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
