package brake

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/alerts/rules"
)

// Status is how one instance's brake is doing.
type Status struct {
	Config Config
	// Verdicts counts each verdict by its name, since the start.
	Verdicts map[string]uint64
	// Holds counts those in force by their type, and Unstored those that wait for ClickHouse.
	Holds    map[rules.HoldType]int
	Unstored int
	// Tallies is how many callers and principals are being counted, and Evicted how many were dropped for room.
	Tallies int
	Evicted uint64
}

// Status returns how the brake is doing.
func (b *Brake) Status() Status {
	s := Status{Verdicts: map[string]uint64{}, Holds: map[rules.HoldType]int{
		rules.HoldPlaced: 0, rules.HoldTripped: 0, rules.HoldObserved: 0, rules.HoldBudget: 0,
	}}
	for v, name := range verdictNames {
		s.Verdicts[name] = b.verdicts[v].Load()
	}
	now := b.options.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	s.Config, s.Unstored = b.gate.config, len(b.unstored)
	s.Tallies, s.Evicted = len(b.gate.tallies.bySubject), b.gate.tallies.evicted
	for _, holds := range b.gate.holds {
		for i := range holds {
			if holds[i].ActiveAt(now) {
				s.Holds[holds[i].Type]++
			}
		}
	}
	return s
}

// Describe is for prometheus.Collector.
func (b *Brake) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(b, descriptions)
}

// Collect is for prometheus.Collector.
func (b *Brake) Collect(out chan<- prometheus.Metric) {
	s := b.Status()
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("agentvitals_brake_"+name, help, labels, nil)
	}
	verdicts := describe("verdicts_total", "Verdicts given. All but refused let the request pass.", "verdict")
	for name, n := range s.Verdicts {
		out <- prometheus.MustNewConstMetric(verdicts, prometheus.CounterValue, float64(n), name)
	}
	holds := describe("holds", "Holds and granted budgets in force.", "type")
	for typ, n := range s.Holds {
		out <- prometheus.MustNewConstMetric(holds, prometheus.GaugeValue, float64(n), string(typ))
	}
	out <- prometheus.MustNewConstMetric(describe("unstored_holds", "Holds that wait for ClickHouse."),
		prometheus.GaugeValue, float64(s.Unstored))
	out <- prometheus.MustNewConstMetric(describe("tallies", "Agents and principals whose writes are being counted."),
		prometheus.GaugeValue, float64(s.Tallies))
	out <- prometheus.MustNewConstMetric(describe("tallies_evicted_total", "Tallies that were dropped to make room."),
		prometheus.CounterValue, float64(s.Evicted))
}
