package api_test

import (
	"bufio"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// postDeletes posts a loop of n deletes, 200 a second, that ends now.
func postDeletes(s *servertest.Service, n int) {
	var log strings.Builder
	for i := range n {
		fmt.Fprintf(&log, `{"time":%d,"agent_id":"bot","method":"DELETE","path":"/projects/%d","status":204}`+"\n",
			s.Now().UnixMilli()-int64(5*i), i)
		if i%100_000 == 99_999 || i == n-1 {
			s.Post(log.String())
			log.Reset()
		}
	}
	s.Refresh()
}

// export reads an export as it comes, and calls each with the number of every line.
func export(t testing.TB, s *servertest.Service, each func(line int)) (lines int, err error) {
	reply, err := http.Get(s.URL + "/v1/requests/export")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	file := bufio.NewScanner(reply.Body)
	for ; file.Scan(); lines++ {
		each(lines)
	}
	return lines, file.Err()
}

func TestAnExportThatFailsMidwayDoesNotPassForWhole(t *testing.T) {
	needs.Long(t)
	db, line := storetest.BehindProxy(t)
	s := servertest.Start(t, judgedAt, servertest.On(db))
	postDeletes(s, 40_000)
	lines, err := export(t, s, func(n int) {
		if n == 0 {
			line.Cut()
		}
	})
	line.Mend()
	if err == nil {
		t.Errorf("%d lines arrived as a whole file", lines)
	}
}

// BenchmarkExport reports by how much the live heap grows in the first and the last tenth of a million rows.
func BenchmarkExport(b *testing.B) {
	const rows = 1_000_000
	s := servertest.Start(b, time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC))
	postDeletes(s, rows)
	liveMB := func() float64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc) / 1e6
	}
	liveMB() // pools are emptied by the second collection
	before := liveMB()
	var most [10]float64
	for b.Loop() {
		if lines, err := export(b, s, func(n int) {
			if n%20_000 == 1 && n < rows {
				most[n*10/rows] = max(most[n*10/rows], liveMB()-before)
			}
		}); err != nil || lines != rows+1 {
			b.Fatalf("%d lines: %v", lines, err)
		}
	}
	b.ReportMetric(most[0], "MB-at-first")
	b.ReportMetric(most[9], "MB-at-last")
}
