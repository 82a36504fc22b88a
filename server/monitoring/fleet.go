package monitoring

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// staleAfter is the age at which an evaluation's numbers no longer pass for the present.
const staleAfter = 5 * time.Minute

// Evaluations returns the collectors of an instance that may evaluate. They make no query.
func Evaluations(
	evaluator func() *alerts.Evaluator, config func() Config, now func() time.Time,
) []prometheus.Collector {
	last := func() *alerts.Evaluation { return evaluator().Last() }
	return []prometheus.Collector{
		NewFleet(last, func() []*alerts.Vitals { return evaluator().Vitals() }, config, now),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "agentvitals_evaluation_failures_total", Help: "Evaluations of the rules that failed.",
		}, func() float64 { return float64(evaluator().Failures()) }),
	}
}

// Fleet collects the last evaluation: when it was, its alerts, and its agents up to a cap.
type Fleet struct {
	gauges
	when, took, agents, omitted, openAlerts  gauge
	info, dryRuns, tokens, retries, oneAlert gauge

	last   func() *alerts.Evaluation
	vitals func() []*alerts.Vitals
	config func() Config
	now    func() time.Time
}

// NewFleet returns the collector of what last returns, which is nil until there has been an evaluation.
func NewFleet(
	last func() *alerts.Evaluation, vitals func() []*alerts.Vitals, config func() Config, now func() time.Time,
) *Fleet {
	f := &Fleet{last: last, vitals: vitals, config: config, now: now}
	f.when = f.add("last_evaluation_timestamp_seconds", "When the rules were last evaluated without an error.")
	f.took = f.add("last_evaluation_duration_seconds", "How long that evaluation took.")
	f.agents = f.add("agents", "Agents with a request in the long window, by status.", "status")
	f.omitted = f.add("agents_omitted", "Agents that have no series of their own because of prometheus.max_agents.")
	f.openAlerts = f.add("open_alerts", "Open alerts, silenced or not, whatever the cap.", "rule", "severity")
	f.info = f.add("agent_info", "Always 1.", "service", "agent_id", "phase", "status")
	f.dryRuns = f.add("agent_dry_run_share",
		"Dry runs over writes, or over what dry_run_basis chooses, in the long window.", "service", "agent_id")
	f.tokens = f.add("agent_token_consumption", "Tokens consumed over tokens issued, in the long window.", "service",
		"agent_id")
	f.retries = f.add("agent_retry_share", "Retries over requests, in the long window.", "service", "agent_id")
	f.oneAlert = f.add("alert_open", "1 for each open alert. One about a whole service has no agent_id.", "service",
		"agent_id", "principal", "rule", "severity", "silenced")
	return f
}

// Collect implements prometheus.Collector.
func (f *Fleet) Collect(to chan<- prometheus.Metric) {
	e := f.last()
	if e == nil {
		return
	}
	to <- f.when.at(float64(e.At.UnixMilli()) / 1000)
	to <- f.took.at(e.Took.Seconds())
	agents := f.vitals()
	chosen, omitted := choose(e, agents, f.config().MaxAgents)
	to <- f.omitted.at(float64(omitted))
	// Alerts stay however old the evaluation is, since an outage resolves nothing.
	f.collectAlerts(to, e.Open, chosen)
	if f.now().Sub(e.At) <= staleAfter {
		f.collectAgents(to, agents, chosen)
	}
}

func (f *Fleet) collectAlerts(to chan<- prometheus.Metric, open []alerts.OpenAlert, chosen map[metrics.AgentKey]bool) {
	type kind struct {
		rule     rules.Name
		severity rules.Severity
	}
	counts := map[kind]float64{}
	for _, a := range open {
		counts[kind{a.Rule, a.Severity}]++
		if a.AgentID == "" || chosen[a.AgentKey] {
			to <- f.oneAlert.at(1, a.Service, a.AgentID, a.Principal, string(a.Rule), a.Severity.String(),
				strconv.FormatBool(a.Silenced))
		}
	}
	for _, rule := range rules.Names() {
		for _, severity := range rules.Severities() {
			to <- f.openAlerts.at(counts[kind{rule, severity}], string(rule), severity.String())
		}
	}
}

func (f *Fleet) collectAgents(to chan<- prometheus.Metric, agents []*alerts.Vitals, chosen map[metrics.AgentKey]bool) {
	counts := map[alerts.Status]float64{}
	for _, a := range agents {
		counts[a.Status]++
		if !chosen[a.AgentKey] {
			continue
		}
		to <- f.info.at(1, a.Service, a.AgentID, string(a.Phase), string(a.Status))
		for g, ratio := range map[gauge]*float64{
			f.dryRuns: a.DryRunShare, f.tokens: a.TokenConsumption, f.retries: a.RetryShare,
		} {
			if ratio != nil {
				to <- g.at(*ratio, a.Service, a.AgentID)
			}
		}
	}
	for _, status := range alerts.Statuses() {
		to <- f.agents.at(counts[status], string(status))
	}
}

// choose picks the agents that get series of their own: first those with an alert, since every flag has
// one, the worst first; then the healthy; last those with too little data, whose ids anyone can make up.
// Names break ties, so that the choice is the same from scrape to scrape.
func choose(e *alerts.Evaluation, agents []*alerts.Vitals, most int) (chosen map[metrics.AgentKey]bool, omitted int) {
	const healthy, tooLittleData = 2, 1
	claims := map[metrics.AgentKey]int{}
	for _, a := range agents {
		claims[a.AgentKey] = healthy
		if a.Status == alerts.StatusTooLittleData {
			claims[a.AgentKey] = tooLittleData
		}
	}
	for _, a := range e.Open {
		if a.AgentID != "" {
			claims[a.AgentKey] = max(claims[a.AgentKey], healthy+int(a.Severity))
		}
	}
	ranked := slices.SortedFunc(maps.Keys(claims), func(a, b metrics.AgentKey) int {
		return cmp.Or(claims[b]-claims[a], a.Compare(b))
	})
	chosen = map[metrics.AgentKey]bool{}
	for _, agent := range ranked[:min(most, len(ranked))] {
		chosen[agent] = true
	}
	return chosen, len(ranked) - len(chosen)
}
