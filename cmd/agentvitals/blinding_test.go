package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
)

// BenchmarkPagingDespiteAFault gives the longest that another service's loop takes to page while one thing is badly
// wrong, from when it goes wrong until all is counted. Run it with -benchtime 1x.
func BenchmarkPagingDespiteAFault(b *testing.B) {
	storm := func(count int, over time.Duration, fields string) func(*process, *onCall) uint64 {
		return func(s *process, _ *onCall) uint64 {
			began := time.Now().Add(-over - time.Minute).Truncate(time.Minute).UnixMicro()
			postLines(s, count, func(i int) string {
				return fmt.Sprintf(`{"time":%d,"agent_id":"bot","method":"POST","path":"/orders","status":503,%s}`,
					began+int64(i)*over.Microseconds()/int64(count), fields)
			})
			return uint64(count)
		}
	}
	for name, fault := range map[string]func(*process, *onCall) (requests uint64){
		"one key 5 million times":     storm(5_000_000, 23*time.Hour, `"idempotency_key":"k"`),
		"one token 2.5 million times": storm(2_500_000, time.Minute, `"confirmation_token":"t"`),
		"a damaged part":              damageAPart,
		"100,000 ids": func(s *process, receiver *onCall) uint64 {
			postLines(s, 100_100, func(i int) string {
				return fmt.Sprintf(`{"agent_id":"id-%d","method":"GET","path":"/","status":200}`, i)
			})
			s.must(http.MethodPost, "/v1/requests", loop("bot"))
			receiver.await("runaway_loop firing critical bot ")
			receiver.await("monitor_degraded firing")
			return 400
		},
	} {
		b.Run(name, func(b *testing.B) {
			s, receiver := serveWatched(b, b.TempDir())
			requests, began := fault(s, receiver), time.Now()
			var waits []time.Duration
			for counted := false; !counted; {
				agent, posted := fmt.Sprint("loop-", len(waits)), time.Now()
				s.must(http.MethodPost, "/v1/requests?service=another-api", loop(agent))
				receiver.await("runaway_loop firing critical " + agent + " ")
				waits = append(waits, time.Since(posted))
				counted = strings.Contains(s.must(http.MethodGet, "/metrics", ""), "backlog_inserts 0\n")
			}
			answer := s.must(http.MethodGet, "/v1/agents?service=default&agent_id=bot", "")
			if !strings.Contains(answer, fmt.Sprintf(`"requests":%d,`, requests)) {
				b.Errorf("the count is not %d: %s", requests, answer)
			}
			b.Log(answer[:min(len(answer), 2500)])
			b.ReportMetric(slices.Max(waits).Seconds(), "s-to-page")
			b.ReportMetric(time.Since(began).Seconds(), "s-to-count")
			b.ReportMetric(s.peakMegabytes(), "MB-peak")
		})
	}
}

// damageAPart overwrites some stored requests while the service is stopped, and then sends one more for their minute.
func damageAPart(s *process, receiver *onCall) uint64 {
	line := func(i int) string {
		return fmt.Sprintf(`{"agent_id":"bot","method":"POST","path":"/x/%d","status":200}`, i)
	}
	postLines(s, 3000, line)
	needs.Eventually(s.t, "they are counted", func() bool { return s.requests()["bot"] == 3000 })
	_ = s.signal(syscall.SIGTERM)
	parts, _ := filepath.Glob(filepath.Join(s.dataDir, "clickhouse", "data", "*", "requests", "2*", "data.bin"))
	for _, part := range parts {
		file, err := os.OpenFile(part, os.O_WRONLY, 0)
		if err == nil {
			_, err = file.WriteString(strings.Repeat("x", 64))
			file.Close()
		}
		if err != nil {
			s.t.Fatal(err)
		}
	}
	s.start()
	postLines(s, 1, line)
	receiver.await("monitor_degraded firing")
	return 3000
}
