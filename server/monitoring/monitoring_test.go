package monitoring_test

import (
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/engine"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/monitoring"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// scrape returns the samples whose line, less its prefix agentvitals_, starts with a match of pattern.
func scrape(t *testing.T, pattern string, collectors ...prometheus.Collector) (samples []string) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			t.Fatal(err)
		}
	}
	for _, match := range regexp.MustCompile(`(?m)^agentvitals_((?:`+pattern+`).*)`).
		FindAllStringSubmatch(text.String(), -1) {
		samples = append(samples, match[1])
	}
	return samples
}

func want(t *testing.T, got []string, samples ...string) {
	t.Helper()
	if diff := cmp.Diff(samples, got); diff != "" {
		t.Error(diff)
	}
}

func key(agent string) metrics.AgentKey { return metrics.AgentKey{Service: "api", AgentID: agent} }

func alert(agent string, rule rules.Name, severity rules.Severity) alerts.OpenAlert {
	return alerts.OpenAlert{Subject: rules.Subject{AgentKey: key(agent)}, Rule: rule, Severity: severity}
}

// fleet returns the collector of an evaluation at noon, as it is at `now`.
func fleet(maxAgents int, now time.Time) prometheus.Collector {
	agents := []*alerts.Vitals{
		{
			AgentKey: key("z-loops"), Status: alerts.StatusCritical, Phase: rules.Steady,
			DryRunShare: new(0.0), RetryShare: new(0.5),
		},
		{AgentKey: key("a-stranger"), Status: alerts.StatusTooLittleData, Phase: rules.Exploration},
		{AgentKey: key("b-careful"), Status: alerts.StatusHealthy, Phase: rules.Steady, TokenConsumption: new(1.0)},
	}
	e := &alerts.Evaluation{At: noon, Open: []alerts.OpenAlert{
		alert("y-gone-idle", rules.UnsafeRetry, rules.Warning), alert("", rules.IngestSilent, rules.Warning),
		alert("z-loops", rules.RunawayLoop, rules.Critical), alert("z-loops", rules.UnsafeRetry, rules.Warning),
	}}
	return monitoring.NewFleet(func() *alerts.Evaluation { return e }, func() []*alerts.Vitals { return agents },
		func() monitoring.Config { return monitoring.Config{MaxAgents: maxAgents} }, func() time.Time { return now })
}

func TestTheCapKeepsFlaggedAgentsFirstAndStrangersLast(t *testing.T) {
	for most, agents := range [][]string{
		nil, {"z-loops"}, {"y-gone-idle", "z-loops"}, {"b-careful", "y-gone-idle", "z-loops"},
	} {
		samples := strings.Join(scrape(t, "agent_|alert_open", fleet(most, noon)), "\n")
		var got []string
		for _, agent := range []string{"a-stranger", "b-careful", "y-gone-idle", "z-loops"} {
			if strings.Contains(samples, agent) {
				got = append(got, agent)
			}
		}
		want(t, got, agents...)
	}
	want(t, scrape(t, `alert_open|agents_omitted|agents.*"healthy|open_alerts.*unsafe_retry.*warning`, fleet(0, noon)),
		`agents{status="healthy"} 1`,
		`agents_omitted 4`,
		`alert_open{agent_id="",principal="",rule="ingest_silent",service="api",severity="warning",silenced="false"} 1`,
		`open_alerts{rule="unsafe_retry",severity="warning"} 2`)
}

func TestARatioThatIsNotKnownHasNoSeries(t *testing.T) {
	want(t, scrape(t, "agent_(dry|token|retry)", fleet(10, noon)),
		`agent_dry_run_share{agent_id="z-loops",service="api"} 0`,
		`agent_retry_share{agent_id="z-loops",service="api"} 0.5`,
		`agent_token_consumption{agent_id="b-careful",service="api"} 1`)
}

func TestAnOldEvaluationKeepsItsAlertsButNotItsNumbers(t *testing.T) {
	want(t, scrape(t, `agent_|agents\{|alert_open.*runaway|last_evaluation_timestamp`,
		fleet(10, noon.Add(6*time.Minute))),
		`alert_open{agent_id="z-loops",principal="",rule="runaway_loop",service="api",severity="critical",silenced="false"} 1`,
		`last_evaluation_timestamp_seconds 1.773144e+09`)
}

func TestAScrapeOutlivesClickHouse(t *testing.T) {
	e := storetest.Engine(t, engine.Options{})
	db := storetest.Open(t, e.Target(store.DefaultDatabase))
	collectors := append(monitoring.Process(e, func() bool { return false }), monitoring.NewDatabase(db))
	shows := func(sample string) func() bool {
		return func() bool { return len(scrape(t, sample, collectors...)) > 0 }
	}
	signal := func(s syscall.Signal) {
		if err := syscall.Kill(e.PID(), s); err != nil {
			t.Fatal(err)
		}
	}
	if err := db.Exec(t.Context(), "INSERT INTO marks (id, state, marked_at) SELECT generateUUIDv4(), 'written', "+
		"now64() - INTERVAL 1000 SECOND"); err != nil {
		t.Fatal(err)
	}
	needs.Eventually(t, "the lag shows", shows(`refresh_lag_seconds 1\d\d\d\b`))

	// Had the scrape waited for its query to time out, it would say 0.
	signal(syscall.SIGSTOP)
	want(t, scrape(t, "clickhouse_up|refresh_backlog", collectors...), "clickhouse_up 1", "refresh_backlog_inserts 1")

	signal(syscall.SIGKILL)
	needs.Eventually(t, "the restart shows", shows("engine_restarts_total 1"))

	db.Close()
	e.Stop()
	needs.Eventually(t, "the outage shows", shows("clickhouse_up 0"))
	want(t, scrape(t, "disk|refresh", collectors...))
}
