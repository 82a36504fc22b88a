package simulate_test

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/simulate"
)

var noon = time.Date(2026, 3, 11, 12, 0, 0, 0, time.UTC)

func logOf(fleet simulate.Fleet, from, to time.Time) (log []byte) {
	for body := range fleet.Bodies(from, to, 1000) {
		log = append(log, body...)
	}
	return log
}

func TestAdjoiningRangesJoinUp(t *testing.T) {
	fleet := simulate.Demo(noon)
	from, to := noon.Add(-simulate.Day), noon.Add(time.Hour)
	var pieces []byte
	for at := from; at.Before(to); {
		next := at.Add(min(7*time.Minute+1234*time.Millisecond, to.Sub(at)))
		pieces, at = append(pieces, logOf(fleet, at, next)...), next
	}
	whole := logOf(fleet, from, to)
	if len(whole) == 0 || !bytes.Equal(whole, pieces) {
		t.Errorf("the whole range has %d bytes and its pieces have %d, or they differ", len(whole), len(pieces))
	}
	fleet.Seed++
	if bytes.Equal(whole, logOf(fleet, from, to)) {
		t.Error("another seed gave the same requests")
	}
}

func TestTheDemoIsSmallAndInTimeOrder(t *testing.T) {
	last, ids := noon.Add(-simulate.DemoHistory), map[string]bool{}
	for r := range simulate.Demo(noon).Requests(last, noon) {
		if r.Time.Before(last) || !r.Time.Before(noon) || ids[r.RequestID] {
			t.Fatalf("after %s came %+v", last, r)
		}
		last, ids[r.RequestID] = r.Time, true
	}
	if len(ids) < 100_000 || len(ids) > 200_000 {
		t.Errorf("the demo has %d requests", len(ids))
	}
}

func TestALoadHasItsRateAndShares(t *testing.T) {
	var requests, writes, dryRuns float64
	for r := range simulate.Load(1, 1000, 5, noon).Requests(noon, noon.Add(simulate.Day)) {
		requests++
		if r.Write {
			writes++
		}
		if r.DryRun {
			dryRuns++
		}
	}
	for name, got := range map[string]float64{
		"rate": requests / 86400 / 5, "writes": writes / requests * 3, "dry runs": dryRuns / writes / 0.05,
	} {
		if math.Abs(got-1) > 0.04 {
			t.Errorf("%s: %.3f times what was asked for", name, got)
		}
	}
}

func TestWritesComeInBursts(t *testing.T) {
	fleet := simulate.Fleet{
		Agents: []simulate.Agent{{Service: simulate.Projects(), ID: "a", Since: noon, Habits: simulate.Careful(100)}},
	}
	hours := make([]float64, 7*24)
	for r := range fleet.Requests(noon, noon.Add(7*simulate.Day)) {
		if r.Write {
			hours[r.Time.Sub(noon)/time.Hour]++
		}
	}
	// Independent arrivals at 100 an hour would stay between 60 and 140.
	if slices.Min(hours) > 25 || slices.Max(hours) < 250 {
		t.Errorf("hours have from %v to %v writes", slices.Min(hours), slices.Max(hours))
	}
}

func TestAnyNameStaysText(t *testing.T) {
	var r simulate.Request
	r.AgentID = "a \"b\" \\ \x01 é"
	var got struct {
		AgentID string `json:"agent_id"`
	}
	if err := json.Unmarshal(r.AppendJSON(nil), &got); err != nil || got.AgentID != r.AgentID {
		t.Errorf("got %q, %v", got.AgentID, err)
	}
}

func BenchmarkBodies(b *testing.B) {
	n := 0
	for range simulate.Load(1, 10_000, 1000, noon).Bodies(noon, noon.Add(365*simulate.Day), 1) {
		if n++; n == b.N {
			break
		}
	}
}
