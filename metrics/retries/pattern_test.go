package retries_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
)

func retriesOf(t *testing.T, reader *retries.Reader, agent string, over metrics.Range) *retries.Pattern {
	t.Helper()
	pattern, err := reader.Pattern(t.Context(), metrics.Filter{AgentID: agent}, over, 4)
	if err != nil {
		t.Fatal(err)
	}
	return pattern
}

func TestRetriesShowBackoffAndLayers(t *testing.T) {
	needs.Long(t)
	reader := readerOf(t, storyLog(t, "bot",
		"0s GET /backs-off 503", "1s GET /backs-off 503", "3s GET /backs-off 503", "7s GET /backs-off 200",
		"9s GET /backs-off 200", // a new read, since the last one succeeded
		"1m PUT /layers 502", "1m0.25s PUT /layers 502 count=1", "1m0.5s PUT /layers 502 count=2",
		"1m5s PUT /layers 502", "1m5.25s PUT /layers 502 count=1", "1m5.5s PUT /layers 502 count=2",
		"2m POST /fresh-keys 502 key=a", "2m2s POST /fresh-keys 502 key=b count=1",
		"2m4s POST /fresh-keys 201 key=c count=2",
		"3m POST /same-key 201 key=a", "3h3m POST /same-key 201 key=a",
		"4m POST /first-not-logged 201 count=1",
	)+storyLog(t, "another", "0s GET /backs-off 503", "2s GET /backs-off 200"))

	got := retriesOf(t, reader, "bot", metrics.Range{From: storiesBegin, To: storiesBegin.Add(24 * time.Hour)})

	var longest []string
	for _, call := range got.Longest {
		line := fmt.Sprintf("%s: %d attempts, %d restarts:", call.Last, call.Attempts, call.Restarts)
		for _, r := range call.Requests {
			if r.Gap != nil {
				line += fmt.Sprintf(" +%vs", *r.Gap)
			}
			line += " #" + r.RequestID
		}
		longest = append(longest, line)
	}
	if diff := cmp.Diff([]string{
		"PUT /layers: 6 attempts, 1 restarts: #6 +0.25s #7 +0.25s #8 +4.5s #9 +0.25s #10 +0.25s #11",
		"GET /backs-off: 4 attempts, 0 restarts: #1 +1s #2 +2s #3 +4s #4",
		"POST /fresh-keys: 3 attempts, 0 restarts: #12 +2s #13 +2s #14",
		"POST /same-key: 2 attempts, 0 restarts: #15 +10800s #16",
	}, longest); diff != "" {
		t.Error(diff)
	}
	got.Longest = nil
	if diff := cmp.Diff(&retries.Pattern{
		Retries: 12, Calls: 5,
		Attempts: []retries.AttemptCount{
			{Attempts: 2, Calls: 2}, {Attempts: 3, Calls: 1}, {Attempts: 4, Calls: 1}, {Attempts: 6, Calls: 1},
		},
		Gaps: []retries.GapSummary{
			{Attempt: 2, Retries: 4, Min: 0.25, Median: 1.5, Max: 10800},
			{Attempt: 3, Retries: 3, Min: 0.25, Median: 2, Max: 2},
			{Attempt: 4, Retries: 2, Min: 4, Median: 4.25, Max: 4.5},
			{Attempt: 5, Retries: 1, Min: 0.25, Median: 0.25, Max: 0.25},
			{Attempt: 6, Retries: 1, Min: 0.25, Median: 0.25, Max: 0.25},
		},
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheAttemptsOfAnyRangeAddUpToItsRetries(t *testing.T) {
	needs.Long(t)
	db := stored(t, storyLog(t, "bot", randomStory(3, "", "", "count=1", "count=2", "body=x")...))
	reader := retries.NewReader(db, metrics.DefaultConfig())
	for _, length := range []time.Duration{20 * time.Minute, 3 * time.Hour, 24 * time.Hour} {
		over := metrics.Window(storiesBegin.Add(9*time.Hour), length)
		totals, err := metrics.NewReader(db).Totals(t.Context(), metrics.Filter{}, over)
		if err != nil {
			t.Fatal(err)
		}
		want := totals[metrics.AgentKey{Service: "default", AgentID: "bot"}][metrics.Retries]
		if got := retriesOf(t, reader, "bot", over).Retries; uint64(got) != want || want == 0 {
			t.Errorf("over %s: %d retries among the attempts, and %d counted", length, got, want)
		}
	}
}
