package metrics_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// BenchmarkRefresh counts one agent's requests, which ClickHouse makes up, in the engine's default memory.
// It reports the engine's processor time too, which depends less on what else the machine is doing.
func BenchmarkRefresh(b *testing.B) {
	for _, load := range []struct {
		name, path, status string
		requests           int
	}{
		{"one request", "'/a'", "200", 1},
		{
			"a million ordinary", "concat('/a/', number)", "multiIf(number % 70 = 0, 404, number % 201 = 0, 429, 200)",
			1e6,
		},
		{"five million that all fail", "concat('/a/', intDiv(number, 4))", "[404, 409, 409, 429][number % 4 + 1]", 5e6},
	} {
		b.Run(load.name, func(b *testing.B) {
			service := servertest.Start(b, afterTheCases)
			exec := func(sql string, args ...any) {
				if err := service.DB.Exec(b.Context(), fmt.Sprintf(sql, args...)); err != nil {
					b.Fatal(err)
				}
			}
			engineTime := func() (micros uint64) {
				if err := service.DB.QueryRow(b.Context(), `SELECT sum(value) FROM system.events
					WHERE event IN ('UserTimeMicroseconds', 'SystemTimeMicroseconds')`).Scan(&micros); err != nil {
					b.Fatal(err)
				}
				return micros
			}
			from := afterTheCases.Add(-time.Hour).Unix()
			exec(`INSERT INTO requests
					(service, agent_id, time, identity, method, route, is_write, path, status, retry_after_ms)
				SELECT 'api', 'bot', fromUnixTimestamp64Micro(toInt64(%d * 1000000 + number * 500)), cityHash64(number),
					'PUT', '/a/{id}', true, %s, %s AS answer, if(answer = 429, 2000, 0)
				FROM numbers(%d)`, from, load.path, load.status, load.requests)
			before := engineTime()
			for b.Loop() {
				exec(`INSERT INTO marks (id, state, services, agent_ids, firsts, lasts)
					SELECT generateUUIDv4(), 'written', ['api'], ['bot'], [%d], [%d]`, from, from+
					int64(load.requests/2000))
				service.Refresh()
			}
			b.ReportMetric(float64(engineTime()-before)/1000/float64(b.N), "engine-ms/op")
			if counted := service.Totals()[bot]; counted == nil || counted[metrics.Requests] != uint64(load.requests) {
				b.Fatalf("counted %v", counted)
			}
		})
	}
}
