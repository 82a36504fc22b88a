package reports_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

var (
	weekAgents   = flag.Int("agents", 1000, "agents in BenchmarkWeek")
	weekRequests = flag.Int("requests", 20_000_000, "requests in BenchmarkWeek")
	keepIn       = flag.String("keep", "", "a directory for BenchmarkWeek's report")
)

// BenchmarkWeek times GET /v1/reports/weekly, as HTML, on a simulated week in which one agent in fifty has a fault.
//
// Only its Monday goes through ingest and the refresher. ClickHouse copies that to the other days, with
// other identities, tokens, keys and traces, and copies its counts to the week before as well.
func BenchmarkWeek(b *testing.B) {
	s := service{servertest.Start(b, nextMonday.Add(6*time.Hour)), b}
	fillWeek(s)

	var page string
	for b.Loop() {
		page = s.text("", reports.HTML)
	}

	r := s.report("")
	b.ReportMetric(float64(*r.Summary.Headlines[0].Value), "agents")
	b.ReportMetric(float64(*r.Summary.Headlines[1].Value), "requests")
	b.ReportMetric(float64(len(r.Findings)), "findings")
	if *keepIn != "" {
		if err := os.WriteFile(filepath.Join(*keepIn, "report.html"), []byte(page), 0o644); err != nil {
			b.Fatal(err)
		}
	}
}

func fillWeek(s service) {
	fleet := simulate.Load(1, *weekAgents, 1.02*float64(*weekRequests)/(7*day).Seconds(), monday)
	faults := []simulate.Fault{
		simulate.StuckPreviewing(0.5), simulate.ConfirmsLate(0.3), simulate.ReusesTokens(0.2),
		simulate.AbandonsTokens(0.9),
		simulate.RetriesBlindly(0.1), simulate.Hammers().Starting(monday.Add(9 * time.Hour)).Lasting(time.Hour),
	}
	for i := 0; i < len(fleet.Agents); i += 50 {
		fleet.Agents[i].Faults = []simulate.Fault{faults[i/50%len(faults)]}
	}
	for body := range fleet.Bodies(monday, monday.Add(day), 50_000) {
		s.Post(string(body))
	}
	s.Refresh()
	copyMonday(s.t, s)
}

func copyMonday(b testing.TB, s service) {
	exec := func(query string, days int) {
		if err := s.DB.Exec(b.Context(), query, clickhouse.Named("monday", monday),
			clickhouse.Named("days", days)); err != nil {
			b.Fatal(err)
		}
	}
	const rehash = "if(%[1]s = 0, 0, cityHash64(%[1]s, {days:Int8}))"
	for days := -7; days < 7; days++ {
		for table, more := range map[string]string{
			"counts_1h": "", "counts_10m": "", "counts_1m": ", arrayMap(ids -> arrayMap(id -> " + fmt.Sprintf(rehash,
				"id") + ", ids), judged.identities) AS `judged.identities`",
		} {
			if days != 0 {
				exec("INSERT INTO "+table+" SELECT * REPLACE (addDays(start, {days:Int8}) AS start"+more+") FROM "+
					"(SELECT * FROM "+table+" FINAL WHERE toDate(start) = toDate({monday:DateTime('UTC')}))", days)
			}
		}
		if days > 0 || days == -1 { // a finding on Monday can rest on Sunday's requests
			changes := "addDays(time, {days:Int8}) AS time, if(trace_id = '', '', lower(hex(sipHash128(trace_id, " +
				"{days:Int8})))) AS trace_id"
			for _, column := range []string{
				"identity", "body_hash", "token_issued", "confirmation_token", "idempotency_key",
			} {
				changes += fmt.Sprintf(", "+rehash+" AS %[1]s", column)
			}
			exec("INSERT INTO requests SELECT * REPLACE ("+changes+
				") FROM (SELECT * FROM requests WHERE toDate(time) = toDate({monday:DateTime('UTC')}))", days)
		}
	}
	exec(
		`INSERT INTO lifetimes SELECT service, agent_id, first_request - INTERVAL 7 DAY, first_write - INTERVAL 7 DAY, last_request + INTERVAL 6 DAY,
		last_heard + INTERVAL 6 DAY, mapApply((field, day) -> (field, day - 7), fields_held) FROM lifetimes`, 0)
	// A service has merged a day's rows long before Monday.
	shards, err := s.DB.Shards(b.Context())
	for _, shard := range shards {
		for _, table := range []string{"requests", "counts_1m", "counts_10m", "counts_1h"} {
			if err == nil {
				err = shard.Exec(b.Context(), "OPTIMIZE TABLE "+table+
					" FINAL SETTINGS optimize_skip_merged_partitions = 1")
			}
		}
	}
	if err != nil {
		b.Fatal(err)
	}
}
