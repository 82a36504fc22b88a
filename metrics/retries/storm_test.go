package retries_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// peakHeap returns by how much the live heap grew, at most, while do ran.
func peakHeap(do func()) (grown int64) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, done := live(), make(chan struct{})
	go func() { defer close(done); do() }()
	for {
		select {
		case <-done:
			return grown
		case <-time.After(20 * time.Millisecond):
			grown = max(grown, live()-before)
		}
	}
}

func TestAStormIsReadInLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it counts 300,000 requests")
	}
	const calls = 150_000
	service := servertest.Start(t, storiesBegin.Add(48*time.Hour))
	// Each call has a key and a trace of its own, and fails twice.
	for _, statement := range []string{
		`INSERT INTO requests (service, agent_id, time, identity, request_id, trace_id, method, path, status, is_write, idempotency_key)
		SELECT 'api', 'bot', toDateTime64(%d, 6) + toIntervalMillisecond(number), number + 1, toString(number),
			toString(intDiv(number, 2)), 'POST', '/charges', 502, true, intDiv(number, 2) + 1
		FROM numbers(` + fmt.Sprint(2*calls) + `)`,
		`INSERT INTO marks (id, state, services, agent_ids, firsts, lasts)
		SELECT generateUUIDv4(), 'written', ['api'], ['bot'], [%d], [%[1]d + 600]`,
	} {
		if err := service.DB.Exec(t.Context(), fmt.Sprintf(statement, storiesBegin.Unix())); err != nil {
			t.Fatal(err)
		}
	}
	service.Refresh()
	reader, bot := retries.NewReader(service.DB, metrics.DefaultConfig()), metrics.Filter{AgentID: "bot"}
	day := metrics.Window(storiesBegin.Add(12*time.Hour), 24*time.Hour)

	for name, read := range map[string]func(){
		"a page": func() {
			page, _, err := reader.Unresolved(t.Context(), retries.UnresolvedQuery{Range: day, Now: day.To, Limit: 1})
			if err != nil || len(page) != 1 || fmt.Sprint(page[0].RequestIDs) != "[299998 299999]" {
				t.Error(page, err)
			}
		},
		"the counts": func() {
			counts, err := reader.UnresolvedCounts(t.Context(), bot, day, day.To)
			if err != nil || counts[metrics.AgentKey{Service: "api", AgentID: "bot"}] != calls {
				t.Error(counts, err)
			}
		},
		"the pattern": func() {
			p, err := reader.Pattern(t.Context(), bot, day, 10)
			if err != nil || p.Retries != calls || p.Calls != calls || p.Gaps[0].Median != 0.001 ||
				len(p.Longest) != 10 {
				t.Error(p, err)
			}
		},
	} {
		if grown := peakHeap(read); grown > 30<<20 {
			t.Errorf("%s took %d MiB", name, grown>>20)
		} else {
			t.Logf("%s took %d MiB", name, grown>>20)
		}
	}
}
