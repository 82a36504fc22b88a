package notify

import "github.com/prometheus/client_golang/prometheus"

type meters struct {
	attempts, messages *prometheus.CounterVec
	backlog, oldest    *prometheus.Desc
}

func newMeters() meters {
	return meters{
		attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "agentvitals_delivery_attempts_total",
			Help: "Attempts to deliver to a receiver, by outcome: success or failure.",
		}, []string{"receiver", "outcome"}),
		messages: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "agentvitals_delivery_messages_total",
			Help: "Messages that left the outbox, by outcome: delivered, or failed for good.",
		}, []string{"receiver", "outcome"}),
		backlog: prometheus.NewDesc("agentvitals_delivery_backlog",
			"Messages waiting for a receiver.", []string{"receiver"}, nil),
		oldest: prometheus.NewDesc("agentvitals_delivery_oldest_age_seconds",
			"How long a receiver's oldest message has waited; 0 with none.", []string{"receiver"}, nil),
	}
}

// prepare starts the counters at zero, so that increase() sees the first failure.
func (m meters) prepare(receivers []Receiver) {
	for _, r := range receivers {
		m.attempts.WithLabelValues(r.Name, "success")
		m.attempts.WithLabelValues(r.Name, "failure")
		m.messages.WithLabelValues(r.Name, Delivered)
		m.messages.WithLabelValues(r.Name, Failed)
	}
}

func (m meters) attempted(receiver string, o outcome) {
	result := "success"
	if o.problem != "" {
		result = "failure"
	}
	m.attempts.WithLabelValues(receiver, result).Inc()
}

func (m meters) finished(receiver, status string) {
	if status == Delivered || status == Failed {
		m.messages.WithLabelValues(receiver, status).Inc()
	}
}

// Describe is part of prometheus.Collector.
func (o *Outbox) Describe(descs chan<- *prometheus.Desc) {
	o.meters.attempts.Describe(descs)
	o.meters.messages.Describe(descs)
	descs <- o.meters.backlog
	descs <- o.meters.oldest
}

// Collect is part of prometheus.Collector. It does not touch the database.
func (o *Outbox) Collect(metrics chan<- prometheus.Metric) {
	o.meters.attempts.Collect(metrics)
	o.meters.messages.Collect(metrics)
	backlog, oldest := map[string]float64{}, map[string]float64{}
	for _, q := range []*queue{o.stored, o.own} {
		q.mu.Lock()
		waiting := q.byReceiver()
		for _, r := range q.config.Receivers {
			backlog[r.Name] += float64(len(waiting[r.Name]))
			for _, m := range waiting[r.Name] {
				oldest[r.Name] = max(oldest[r.Name], q.Now().Sub(m.CreatedAt).Seconds())
			}
		}
		q.mu.Unlock()
	}
	for name, messages := range backlog {
		metrics <- prometheus.MustNewConstMetric(o.meters.backlog, prometheus.GaugeValue, messages, name)
		metrics <- prometheus.MustNewConstMetric(o.meters.oldest, prometheus.GaugeValue, oldest[name], name)
	}
}
