package retries_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

// storiesBegin is shortly before midnight, so that stories cross hours and partitions.
var storiesBegin = time.Date(2026, 3, 10, 23, 55, 0, 0, time.UTC)

// storyLog turns lines such as "90s POST /charges 502 key=a" into an agent's log.
// The requests get the ids 1, 2 and so on.
func storyLog(t testing.TB, agent string, lines ...string) string {
	t.Helper()
	names := map[string]string{
		"key": "idempotency_key", "body": "body_hash", "trace": "trace_id", "count": "retry_count",
		"dry": "dry_run", "issues": "token_issued", "presents": "confirmation_token",
	}
	var log strings.Builder
	for i, line := range lines {
		words := strings.Fields(line)
		offset, err := time.ParseDuration(words[0])
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&log, `{"agent_id":%q,"request_id":"%d","time":%q,"method":%q,"path":%q,"status":%s`,
			agent, i+1, storiesBegin.Add(offset).Format(time.RFC3339Nano), words[1], words[2], words[3])
		for _, word := range words[4:] {
			name, value, _ := strings.Cut(word, "=")
			fmt.Fprintf(&log, ",%q:%q", names[name], value)
		}
		log.WriteString("}\n")
	}
	return log.String()
}

func readerOf(t testing.TB, log string) *retries.Reader {
	t.Helper()
	return retries.NewReader(stored(t, log), metrics.DefaultConfig())
}

// stored delivers a log twice, as shippers do, and counts it.
func stored(t testing.TB, log string) *store.DB {
	t.Helper()
	service := servertest.Start(t, storiesBegin.Add(48*time.Hour))
	service.Post(log)
	service.Post(log)
	service.Refresh()
	return service.DB
}

func allUnresolved(t testing.TB, reader *retries.Reader, q retries.UnresolvedQuery) (all []retries.UnresolvedWrite) {
	t.Helper()
	for {
		page, next, err := reader.Unresolved(t.Context(), q)
		if err != nil {
			t.Fatal(err)
		}
		if all = append(all, page...); next == nil {
			return all
		}
		q.After = *next
	}
}

func TestUnresolvedWrites(t *testing.T) {
	needs.Long(t)
	stories := map[string]struct{ log, want []string }{
		"a write with a key": {
			[]string{"0s POST /charges 502 key=a"}, []string{"[1] resend_with_same_key"}},
		"a write with none": {
			[]string{"-3h GET /orders/1 200", "-1m GET /orders/1 500", "0s PATCH /orders/1 0"},
			[]string{"[3] read_back after 1"}},
		"a fresh key on each attempt": {
			[]string{"0s POST /charges 504 key=a body=x", "1s POST /charges 504 key=b body=x"},
			[]string{"[1 2] read_back"}},
		"a fresh key and no digest": {
			[]string{"0s POST /charges 504 key=a", "1s POST /charges 201 key=b"}, []string{"[1] resend_with_same_key"}},
		"a declared retry under a fresh key": {
			[]string{"0s POST /charges 504 key=a", "3s POST /charges 201 key=b count=1"}, []string{"[1] read_back"}},
		"declared retries of other writes": {
			[]string{"0s POST /charges 504 key=a", "1s POST /charges 429 key=b", "3s POST /charges 201 key=b count=1",
				"4s POST /charges?draft 201 key=c count=1", "61m POST /charges 201 key=d count=1"},
			[]string{"[1] resend_with_same_key"}},
		"retries that never get an answer": {
			[]string{"0s PUT /a 502", "6m PUT /a 408", "12m PUT /a 499", "70m PUT /a 503"},
			[]string{"[1 2 3 4] read_back"}},
		"a success": {
			[]string{"0s POST /charges 502 key=a", "10m POST /charges 201 key=a"}, nil},
		"a refusal": {
			[]string{"0s DELETE /a 502", "1s DELETE /a 404"}, nil},
		"a rate limit is no answer": {
			[]string{"0s DELETE /a 502", "1s DELETE /a 429"}, []string{"[1] read_back"}},
		"a read in the same second": {
			[]string{"0s GET /a?fields=state 200", "0s PATCH /a 502"}, nil},
		"reads that settle nothing": {
			[]string{"0s PATCH /a 502", "1s GET /b 200", "2s GET /a 404", "3s HEAD /a 200"}, []string{"[1] read_back"}},
		"a late answer": {
			[]string{"0s DELETE /a 502", "10m1s DELETE /a 204"}, []string{"[1] none since 2"}},
		"a late read": {
			[]string{"0s DELETE /a 502", "1h GET /a 200"}, []string{"[1] read_back since 2"}},
		"a second doubt after a read": {
			[]string{"0s PUT /a 502", "1s GET /a 200", "2s PUT /a 502"}, []string{"[3] read_back after 2"}},
		"dry runs and reads": {
			[]string{"0s POST /a 502 dry=true", "1s GET /a 502"}, nil},

		"a follow-up that was refused": {
			[]string{
				"0s POST /orders 201 trace=t", "1s POST /ship 429 trace=t", "3s POST /ship 422 trace=t",
			}, []string{"[2 3] resume after 1"}},
		"a follow-up in doubt": {
			[]string{
				"0s POST /orders 201 trace=t", "1s POST /ship 429 trace=t key=a", "3s POST /ship 503 trace=t key=a",
				"5s POST /ship 429 trace=t key=a",
			},
			[]string{"[3] resend_with_same_key after 1"}},
		"a follow-up that is a read": {
			[]string{"0s POST /orders 201 trace=t", "1s GET /receipt 503 trace=t"}, []string{"[2] resume after 1"}},
		"a follow-up that was resumed elsewhere": {
			[]string{
				"0s POST /orders 201 trace=t", "1s POST /ship 429 trace=t body=x", "9m POST /ship 200 body=x",
			}, nil},
		"another job's follow-up": {
			[]string{
				"0s POST /orders 201 trace=t", "1s POST /ship 429 trace=t body=x", "2s POST /ship 200 trace=u body=y",
			}, []string{"[2] resume after 1"}},
		"a job that went on": {
			[]string{"0s POST /orders 201 trace=t", "1s POST /ship 409 trace=t", "2s POST /notify 200 trace=t"}, nil},
		"a job that checks its deletion": {
			[]string{"0s DELETE /a 204 trace=t", "1s GET /a 404 trace=t", "2s DELETE /a 404 trace=t"}, nil},
		"a job that had changed nothing": {
			[]string{
				"0s POST /a 200 trace=t dry=true", "1s DELETE /a 202 trace=t issues=k",
				"2s DELETE /a 410 trace=t presents=k",
			}, nil},
		"two jobs": {
			[]string{"0s POST /orders 201 trace=t", "1s POST /ship 422 trace=u"}, nil},
	}
	var log string
	want, got := map[string][]string{}, map[string][]string{}
	for name, story := range stories {
		if log += storyLog(t, name, story.log...); story.want != nil {
			want[name] = story.want
		}
	}
	day := metrics.Window(storiesBegin.Add(12*time.Hour), 24*time.Hour)
	for _, w := range allUnresolved(t, readerOf(t, log), retries.UnresolvedQuery{Range: day, Now: day.To, Limit: 5}) {
		line := fmt.Sprint(w.RequestIDs, " ", w.NextStep)
		if w.LastConfirmed != nil {
			line += " after " + w.LastConfirmed.RequestID
		}
		if w.SettledBy != nil {
			line += " since " + w.SettledBy.RequestID
		}
		got[w.AgentID] = append(got[w.AgentID], line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnAgentHasTenMinutesToSettleAWrite(t *testing.T) {
	reader := readerOf(t, storyLog(t, "bot", "0s DELETE /a 502"))
	for since, want := range map[time.Duration]int{10*time.Minute - time.Microsecond: 0, 10 * time.Minute: 1} {
		now := storiesBegin.Add(since)
		if got := allUnresolved(t, reader, retries.UnresolvedQuery{
			Range: metrics.Window(now, time.Hour), Now: now, Limit: 1,
		}); len(got) != want {
			t.Errorf("%s on, got %v", since, got)
		}
	}
}

// randomStory has few paths, keys and traces, so that they collide. Its times are distinct and in order.
func randomStory(seed uint64, traces ...string) (lines []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var offset time.Duration
	for range 600 {
		offset += time.Duration(1+random.IntN(180)) * time.Second
		lines = append(lines, fmt.Sprint(offset, " ", pick("GET", "POST", "POST", "DELETE"), " ",
			pick("/a", "/b", "/c"), " ",
			pick("200", "200", "422", "429", "502", "0"), " ", pick("key=a", "key=b"), " ", pick(traces...)))
	}
	return lines
}

func TestUncertainWritesAreThoseOfTheDefinition(t *testing.T) {
	story := randomStory(1, "")
	type request struct {
		at                              time.Duration
		method, path, status, operation string
	}
	var requests []request
	for _, line := range story {
		words := strings.Fields(line)
		at, _ := time.ParseDuration(words[0])
		r := request{at, words[1], words[2], words[3], words[1] + words[2]}
		if r.method == "POST" {
			r.operation += words[4]
		}
		requests = append(requests, r)
	}
	inDoubt := func(r request) bool { return r.method != "GET" && (r.status == "502" || r.status == "0") }
	settled := func(w request, by time.Duration) bool {
		return slices.ContainsFunc(requests, func(r request) bool {
			answer := r.operation == w.operation && (r.status == "200" || r.status == "422")
			return r.at > w.at && r.at <= by && (answer || (r.method == "GET" && r.path == w.path && r.status == "200"))
		})
	}
	var want, got []string
	for i, w := range slices.Backward(requests) {
		repeats := slices.ContainsFunc(requests[:i], func(r request) bool {
			return inDoubt(r) && r.operation == w.operation && w.at-r.at <= time.Hour && !settled(r, w.at)
		})
		if inDoubt(w) && !repeats && !settled(w, w.at+10*time.Minute) {
			want = append(want, fmt.Sprint(i+1))
		}
	}

	days := metrics.Window(storiesBegin.Add(30*time.Hour), 48*time.Hour)
	for _, w := range allUnresolved(t, readerOf(t, storyLog(t, "bot", story...)),
		retries.UnresolvedQuery{Range: days, Now: days.To, Limit: 30}) {
		got = append(got, w.Failed.RequestID)
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) < 50 {
		t.Errorf("of %d: %s", len(want), diff)
	}
}

func TestTheCountsOfShortRangesAddUpToTheList(t *testing.T) {
	needs.Long(t)
	story := randomStory(2, "", "trace=t", "trace=u", "trace=v")
	reader := readerOf(t, storyLog(t, "bot", story...)+storyLog(t, "another", story...))
	bot := metrics.Filter{AgentID: "bot"}
	day := metrics.Range{From: storiesBegin, To: storiesBegin.Add(17 * time.Hour)}

	sum := 0
	for from := day.From; from.Before(day.To); from = from.Add(34 * time.Minute) {
		counts, err := reader.UnresolvedCounts(t.Context(), bot,
			metrics.Range{From: from, To: from.Add(34 * time.Minute)}, day.To)
		if err != nil || len(counts) > 1 {
			t.Fatal(counts, err)
		}
		sum += int(counts[metrics.AgentKey{Service: "default", AgentID: "bot"}])
	}
	list := allUnresolved(t, reader, retries.UnresolvedQuery{Filter: bot, Range: day, Now: day.To, Limit: 1000})
	if sum != len(list) || !slices.ContainsFunc(list, func(w retries.UnresolvedWrite) bool {
		return w.Kind == retries.UnfinishedTrace
	}) {
		t.Errorf("the ranges count %d, and the list has %d", sum, len(list))
	}
}

// BenchmarkUnresolved reads a week of 1,000 agents and 20 million requests, which takes minutes to load.
func BenchmarkUnresolved(b *testing.B) {
	week := metrics.Window(storiesBegin, 7*24*time.Hour)
	service := servertest.Start(b, week.To)
	for body := range simulate.Load(1, 1000, 20e6/week.To.Sub(week.From).Seconds(), week.From).
		Bodies(week.From, week.To, 50_000) {
		service.Post(string(body))
	}
	reader := retries.NewReader(service.DB, metrics.DefaultConfig())
	b.Run("counts", func(b *testing.B) {
		for b.Loop() {
			if counts, err := reader.UnresolvedCounts(b.Context(), metrics.Filter{}, week, week.To); len(counts) == 0 {
				b.Fatal("none were found: ", err)
			}
		}
	})
	for name, filter := range map[string]metrics.Filter{"fleet": {}, "agent": {AgentID: "agent-00010"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if page, _, err := reader.Unresolved(b.Context(), retries.UnresolvedQuery{
					Filter: filter, Range: week, Now: week.To, Limit: 100,
				}); len(page) == 0 {
					b.Fatal("none were found: ", err)
				}
			}
		})
	}
}
