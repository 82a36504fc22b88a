package metrics_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestEveryNumberLeadsToItsRequests(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, afterTheCases)
	service.Post(ndjson(collisions(rand.New(rand.NewPCG(3, 3)), 900, true)))
	totals := service.Totals()
	reader := metrics.NewReader(service.DB)
	all := listAll(t, service, metrics.Requests, 1000)

	t.Run("each count is the number of requests that are counted as it", func(t *testing.T) {
		for _, class := range metrics.AllCounts() {
			listed := map[metrics.AgentKey]uint64{}
			for _, r := range all {
				if slices.Contains(r.CountedAs, class.String()) {
					listed[r.AgentKey]++
				}
			}
			for agent, counts := range totals {
				if counts[class] != listed[agent] {
					t.Errorf("%v has %d %s, and %d are listed", agent, counts[class], class, listed[agent])
				}
			}
		}
	})

	misused := slices.DeleteFunc(slices.Clone(all), func(r metrics.Request) bool {
		return !slices.Contains(r.CountedAs, "tokens_misused")
	})
	t.Run("pages neither skip nor repeat", func(t *testing.T) {
		if diff := cmp.Diff(misused, listAll(t, service, metrics.TokensMisused, 7)); diff != "" || len(misused) < 15 {
			t.Errorf("of %d:\n%s", len(misused), diff)
		}
	})

	t.Run("evidence is each agent's latest", func(t *testing.T) {
		earlier := metrics.Range{From: wholeMonth.From, To: misused[len(misused)/2].Time.Truncate(time.Minute)}
		var inquiries []metrics.Inquiry
		var want [][]metrics.Request
		for _, agent := range []string{"a", "b", ""} {
			for _, over := range []metrics.Range{wholeMonth, earlier} {
				key := metrics.AgentKey{Service: "api", AgentID: agent}
				found := slices.DeleteFunc(slices.Clone(misused), func(r metrics.Request) bool {
					return r.Service != "api" || (agent != "" && r.AgentID != agent) || !r.Time.Before(over.To)
				})
				inquiries = append(inquiries, metrics.Inquiry{AgentKey: key, Only: metrics.TokensMisused, Range: over})
				want = append(want, found[:min(3, len(found))])
			}
		}
		got, err := reader.Evidence(t.Context(), inquiries, 3)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Error(err, diff)
		}
	})

	t.Run("any range of minutes is put together exactly", func(t *testing.T) {
		random := rand.New(rand.NewPCG(4, 4))
		for range 25 {
			var over metrics.Range
			over.From = all[random.IntN(len(all))].Time.Truncate(time.Minute)
			over.To = over.From.Add(time.Duration(1+random.IntN([]int{12, 130, 3000}[random.IntN(3)])) * time.Minute)
			var want, got uint64
			for _, r := range all {
				if !r.Time.Before(over.From) && r.Time.Before(over.To) {
					want++
				}
			}
			services, err := reader.ServiceTotals(t.Context(), "", over)
			for _, counts := range services {
				got += counts[metrics.Requests]
			}
			if err != nil || got != want {
				t.Errorf("%v has %d requests, want %d (%v)", over, got, want, err)
			}
		}
	})
}

func TestRetentionKeepsCountsAndAgesAfterTheRequests(t *testing.T) {
	service := servertest.Start(t, afterTheCases)
	service.Post(ndjson([]sample{
		{Time: afterTheCases, Service: "api", Agent: "bot", Method: "POST", Path: "/x", Status: 200},
	}))
	service.Refresh()
	reader := metrics.NewReader(service.DB)

	for _, step := range []struct{ days, requests, counts int }{{37, 1, 1}, {38, 0, 1}, {401, 0, 0}} {
		service.SetNow(afterTheCases.AddDate(0, 0, step.days))
		if err := service.Server.Expire(t.Context()); err != nil {
			t.Fatal(err)
		}
		totals, _ := reader.Totals(t.Context(), metrics.Filter{}, wholeMonth)
		lifetimes, _ := reader.Lifetimes(t.Context(), metrics.Filter{})
		if requests := listAll(t, service, metrics.Requests, 10); len(requests) != step.requests ||
			len(totals) != step.counts ||
			len(lifetimes) != 1 || !lifetimes[0].FirstWrite.Equal(afterTheCases) {
			t.Errorf("after %d days: %v, %v, %v", step.days, requests, totals, lifetimes)
		}
	}
}
