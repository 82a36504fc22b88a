package proxy

import (
	"io"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"
)

var smallCalls = []struct{ name, path, body, contentType, reply string }{
	{
		"mcp", "/mcp", toolCall(1, "delete_project", `{"id":"p_7001","reason":"unused since March"}`),
		asEvents, event(result(1, `{"content":[{"type":"text","text":"Deleted p_7001."}]}`)),
	},
	{
		"graphql", "/graphql", query(`mutation Tidy($id: ID!) { deleteProject(id: $id) { id name } }`,
			`{"id":"p_7001"}`),
		asJSON, `{"data":{"deleteProject":{"id":"p_7001","name":"apollo"}}}`,
	},
	{"http", "/projects/p_7001/archive", `{"reason":"unused since March"}`, asJSON, `{"id":"p_7001"}`},
}

// BenchmarkRead is the work of reading a call and its reply and making the record, with no network.
func BenchmarkRead(b *testing.B) {
	for _, call := range smallCalls {
		b.Run(call.name, func(b *testing.B) {
			pass, _ := inMemory(b)
			b.ReportAllocs()
			for b.Loop() {
				pass(call.path, call.body, call.contentType, call.reply)
			}
		})
	}
}

// BenchmarkAddedLatency makes each call over loopback, in turn directly and through the proxy.
func BenchmarkAddedLatency(b *testing.B) {
	for _, call := range smallCalls {
		b.Run(call.name, func(b *testing.B) {
			r := newRig(b, Config{}, replies(http.StatusOK, call.contentType, call.reply))
			var times [2][]time.Duration
			for b.Loop() {
				for i, host := range []string{r.upstream.Listener.Addr().String(), r.front.Listener.Addr().String()} {
					request := r.request("POST "+call.path, call.body)
					request.URL.Host = host
					start := time.Now()
					drain(b, r, request)
					times[i] = append(times[i], time.Since(start))
				}
			}
			direct, proxied := slices.Sorted(slices.Values(times[0])), slices.Sorted(slices.Values(times[1]))
			for unit, rank := range map[string]int{
				"added-p50-µs": len(direct) / 2, "added-p99-µs": len(direct) * 99 / 100,
			} {
				b.ReportMetric(float64((proxied[rank] - direct[rank]).Microseconds()), unit)
			}
		})
	}
}

func drain(b testing.TB, r *rig, request *http.Request) int64 {
	reply, err := r.front.Client().Do(request)
	if err != nil {
		b.Fatal(err)
	}
	defer reply.Body.Close()
	n, err := io.Copy(io.Discard, reply.Body)
	if err != nil {
		b.Fatal(err)
	}
	return n
}

// BenchmarkGigabyte streams 1 GiB, and reports how far the whole process's heap rose above where it began.
func BenchmarkGigabyte(b *testing.B) {
	const size, pieceSize = 1 << 30, 32 << 10
	filler := strings.Repeat("x", pieceSize)
	const frame = len(`event: message  data: {"method":"notifications/message","params":""}    `)
	for _, stream := range []struct{ name, path, contentType, piece string }{
		{"mcp-events", "/mcp", asEvents, event(`{"method":"notifications/message","params":"` + filler[frame:] + `"}`)},
		{"mcp-one-event", "/mcp", asEvents, filler},
		{"graphql", "/graphql", asJSON, filler},
		{"http", "/export", asJSON, filler},
	} {
		b.Run(stream.name, func(b *testing.B) {
			heap, piece := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, []byte(stream.piece)
			peaks := make(chan uint64, 1)
			r := newRig(b, Config{}, func(w http.ResponseWriter, r *http.Request) {
				replies(http.StatusOK, stream.contentType, "")(w, r)
				runtime.GC()
				metrics.Read(heap)
				start, peak := heap[0].Value.Uint64(), uint64(0)
				for range size / pieceSize {
					_, _ = w.Write(piece)
					metrics.Read(heap)
					peak = max(peak, start, heap[0].Value.Uint64())
				}
				peaks <- peak - start
			})
			b.SetBytes(size)
			for b.Loop() {
				if n := drain(b, r, r.request("POST "+stream.path, toolCall(1, "export", "{}"))); n != size {
					b.Fatalf("%d bytes came", n)
				}
				b.ReportMetric(float64(<-peaks)/(1<<20), "heap-rise-MiB")
			}
		})
	}
}
