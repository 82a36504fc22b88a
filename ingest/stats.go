package ingest

import "github.com/prometheus/client_golang/prometheus"

// stats are the intake's own Prometheus metrics.
type stats struct {
	records       *prometheus.CounterVec
	refusals      *prometheus.CounterVec
	insertSeconds prometheus.Histogram
	failedInserts prometheus.Counter
	all           []prometheus.Collector
}

func newStats(spool *Spool) *stats {
	s := &stats{
		records: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "agentvitals_ingest_records_total",
			Help: "Log entries taken in, by outcome: accepted, rejected or skipped.",
		}, []string{"outcome"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "agentvitals_ingest_refusals_total",
			Help: "Posts refused whole, by error code.",
		}, []string{"error_code"}),
		insertSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "agentvitals_insert_duration_seconds",
			Help: "Time to put one shared insert on ClickHouse's disk.",
		}),
		failedInserts: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "agentvitals_insert_failures_total",
			Help: "Inserts that ClickHouse did not acknowledge.",
		}),
	}
	s.count(Result{})
	for _, code := range []string{codeTooLarge, codeOverloaded, codeSpoolFull, codeUnreadable} {
		s.refusals.WithLabelValues(code) // so that the first refusal is an increase
	}
	s.all = []prometheus.Collector{s.records, s.refusals, s.insertSeconds, s.failedInserts}
	if spool != nil {
		s.all = append(s.all,
			prometheus.NewGaugeFunc(prometheus.GaugeOpts{
				Name: "agentvitals_spool_bytes",
				Help: "Acknowledged requests that wait on disk because ClickHouse is away or behind.",
			}, func() float64 { return float64(spool.Backlog()) }),
			prometheus.NewGaugeFunc(prometheus.GaugeOpts{
				Name: "agentvitals_spool_limit_bytes",
				Help: "The size of the spool at which posts are refused.",
			}, func() float64 { return float64(spool.limit) }))
	}
	return s
}

func (s *stats) count(r Result) {
	s.records.WithLabelValues("accepted").Add(float64(r.Accepted))
	s.records.WithLabelValues("rejected").Add(float64(r.Rejected))
	s.records.WithLabelValues("skipped").Add(float64(r.Skipped))
}

// Describe implements prometheus.Collector.
func (s *stats) Describe(to chan<- *prometheus.Desc) {
	for _, c := range s.all {
		c.Describe(to)
	}
}

// Collect implements prometheus.Collector.
func (s *stats) Collect(to chan<- prometheus.Metric) {
	for _, c := range s.all {
		c.Collect(to)
	}
}
