package brake_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// BenchmarkVerdicts asks the whole service, with its jobs running, for 5,000 verdicts a second over loopback. The
// questions are about writes, half of them deletes, by 100,000 agents under 25,000 principals. A latency is the round
// trip as the gateway sees it, and the CPU time includes the asker's. Run it with -benchtime 150000x, which is 30 s.
func BenchmarkVerdicts(b *testing.B) {
	const perSecond, connections, agents = 5000, 20, 100_000
	s := servertest.Start(b, time.Now(), servertest.Config(enforce+
		"tokens: [{name: gateway, secret: "+gatewayToken+", scopes: [ingest]}]\n"+
		"services: {projects-api: {headers: {principal: X-Account}}}"),
		func(_ testing.TB, o *server.Options) { o.Manual, o.Now = false, time.Now })
	latencies := make([]time.Duration, b.N)
	heapBefore, cpuBefore, began := liveHeap(), cpuTime(b), time.Now()
	b.ResetTimer()

	var askers sync.WaitGroup
	for first := range connections {
		askers.Go(func() {
			conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
			if err != nil {
				b.Error(err)
				return
			}
			defer conn.Close()
			answers := bufio.NewReader(conn)
			for i := first; i < b.N; i += connections {
				question := fmt.Appendf(nil, "GET /v1/verdict/projects-api HTTP/1.1\r\nHost: localhost\r\n"+
					"User-Agent: python-httpx/0.28.1\r\nAuthorization: Bearer the-clients-own\r\n"+
					"X-Agentvitals-Token: %s\r\nX-Agent-ID: agent-%06d\r\nX-Account: acct_%05d\r\n"+
					"X-Forwarded-Method: %s\r\nX-Forwarded-Uri: /v1/projects/%d\r\n\r\n",
					gatewayToken, i%agents, i%agents/4, []string{"DELETE", "PATCH"}[i/3%2], i)
				time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / perSecond)))
				asked := time.Now()
				_, _ = conn.Write(question) // a failure shows in the answer
				answer, err := http.ReadResponse(answers, nil)
				if err != nil || answer.Body.Close() != nil || answer.Header.Get("X-Agentvitals-Verdict") != "allowed" {
					b.Error(answer, err)
					return
				}
				latencies[i] = time.Since(asked)
			}
		})
	}
	askers.Wait()
	b.StopTimer()

	b.ReportMetric(0, "ns/op") // that is only the pace
	b.ReportMetric(float64(b.N)/time.Since(began).Seconds(), "verdicts/s")
	b.ReportMetric(float64((cpuTime(b)-cpuBefore).Microseconds())/float64(b.N), "cpu-µs/verdict")
	b.ReportMetric((liveHeap()-heapBefore)/(1<<20), "heap-MiB")
	slices.Sort(latencies)
	for name, q := range map[string]float64{"p50-µs": 0.5, "p99-µs": 0.99, "p99.9-µs": 0.999} {
		b.ReportMetric(float64(latencies[int(q*float64(b.N))].Microseconds()), name)
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
