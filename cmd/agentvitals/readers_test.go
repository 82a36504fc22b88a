package main

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	failedWrites = flag.Int("failed-writes", 330_000, "how many failed POSTs BenchmarkFiftyHeavyReaders reads over")
	fleetSize    = flag.Int("agents", 100_000, "how many agents BenchmarkFiftyHeavyReaders reads over")
)

// BenchmarkFiftyHeavyReaders gives the service's peak memory, and how long a loop takes to page, while 50
// readers call it.
func BenchmarkFiftyHeavyReaders(b *testing.B) {
	s, receiver := serveWatched(b, b.TempDir())
	began := time.Now().Add(-time.Hour)
	postLines(s, *failedWrites, func(i int) string {
		return fmt.Sprintf(`{"time":%d,"agent_id":"failing","method":"POST","path":"/orders/%d","status":504}`,
			began.UnixMilli()+int64(i)*1_800_000/int64(*failedWrites), i/3)
	})
	postLines(s, *fleetSize, func(i int) string {
		return fmt.Sprintf(`{"service":"api-%d","agent_id":"bot-%d","method":"POST","path":"/x","status":200}`,
			i/50_000, i)
	})
	for poll := time.Tick(time.Second); !strings.Contains(s.must(http.MethodGet, "/metrics", ""),
		"backlog_inserts 0\n"); {
		<-poll
	}
	b.ReportMetric(s.peakMegabytes(), "MB-before")
	_ = os.WriteFile(fmt.Sprint("/proc/", s.process.Process.Pid, "/clear_refs"), []byte("5"), 0) // resets the peak

	paths := []string{
		"/", "/agent?service=default&agent_id=failing", "/v1/agents?limit=1", "/v1/unresolved?limit=1",
		"/v1/retries?service=default&agent_id=failing", "/v1/requests?limit=1000",
		"/v1/reports/weekly?week=" + fmt.Sprintf("%d-W%02d", isoWeek(began)...),
	}
	var done atomic.Bool
	var readers sync.WaitGroup
	var answers sync.Map
	for i := range 50 {
		readers.Go(func() {
			for path := paths[i%len(paths)]; !done.Load(); {
				status, answer := s.call(http.MethodGet, path, "")
				cause := regexp.MustCompile(`busy with other reads|more time or memory|not answering`).
					FindString(answer)
				count, _ := answers.LoadOrStore(fmt.Sprint(path, " ", status, " ", cause), new(atomic.Int64))
				count.(*atomic.Int64).Add(1)
			}
		})
	}
	var slowest time.Duration
	for i := 0; b.Loop(); i++ {
		posted := time.Now()
		s.must(http.MethodPost, "/v1/requests?service=another-api", loop(fmt.Sprint("loop-", i)))
		receiver.await(fmt.Sprintf("runaway_loop firing critical loop-%d ", i))
		slowest = max(slowest, time.Since(posted))
	}
	done.Store(true)
	readers.Wait()
	b.ReportMetric(s.peakMegabytes(), "MB-peak")
	b.ReportMetric(slowest.Seconds(), "s-to-page")
	for answer, count := range answers.Range {
		fmt.Println(count.(*atomic.Int64).Load(), "times", answer)
	}
	if strings.Contains(s.log(), "refreshing the counts failed") {
		b.Error("a refresh failed")
	}
}

func isoWeek(t time.Time) []any {
	year, week := t.UTC().ISOWeek()
	return []any{year, week}
}

func postLines(s *process, count int, line func(int) string) {
	var body strings.Builder
	for i := range count {
		if body.WriteString(line(i) + "\n"); body.Len() > 4<<20 || i == count-1 {
			s.must(http.MethodPost, "/v1/requests", body.String())
			body.Reset()
		}
	}
}

func (s *process) peakMegabytes() float64 {
	status, err := os.ReadFile(fmt.Sprint("/proc/", s.process.Process.Pid, "/status"))
	peak := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	if peak == nil {
		s.t.Fatalf("the peak memory cannot be read: %v", err)
	}
	kilobytes, _ := strconv.ParseFloat(string(peak[1]), 64)
	return kilobytes * 1024 / 1e6
}
