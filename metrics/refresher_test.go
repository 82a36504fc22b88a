package metrics_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// everyCount returns each stored row of counts, with its parts by operation and by principal.
func everyCount(t *testing.T, service *servertest.Service) (all []string) {
	t.Helper()
	service.Refresh()
	for _, table := range []string{"counts_1m", "counts_10m", "counts_1h"} {
		var rows []string
		err := service.DB.QueryRow(t.Context(), "SELECT arraySort(groupArray(toString(tuple(* EXCEPT "+
			"'^(version|judged.*)$')))) FROM "+table+" FINAL").Scan(&rows)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, rows...)
	}
	return all
}

var seeds = flag.Uint64("seeds", 1, "how many orders of arrival to try")

func TestOrderBatchingResendingAndRestartsChangeNoCount(t *testing.T) {
	needs.Long(t)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			samples := collisions(random, 600, true)
			for i := range samples { // equal lines in whole seconds would be different requests
				samples[i].Time = samples[i].Time.Add(time.Millisecond)
			}
			orderly := servertest.Start(t, afterTheCases)
			orderly.Post(ndjson(samples))

			// Another database, so its hash key differs too. Most records come in runs, as
			// shippers send them, in any order of runs; a few straggle in one by one at the end.
			chaotic := servertest.Start(t, afterTheCases, func(_ testing.TB, o *server.Options) { o.SpoolFirst = true })
			var stragglers []sample
			samples = slices.DeleteFunc(samples, func(s sample) bool {
				late := s.issues() && len(stragglers) < 2 && random.IntN(20) == 0
				if late {
					stragglers = append(stragglers, s)
				}
				return late
			})
			runs := slices.Collect(slices.Chunk(samples, 40+random.IntN(40)))
			random.Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
			refresher := newRefresher(chaotic, 150)
			for i, run := range runs {
				batch := append(slices.Clone(run), runs[random.IntN(i+1)][:1]...)
				random.Shuffle(len(batch), func(i, j int) { batch[i], batch[j] = batch[j], batch[i] })
				chaotic.Post(ndjson(append(batch, batch[:len(batch)/3]...)))
				if i == len(runs)/2 {
					chaotic.Restart()
				}
				if i%5 == 1 {
					if err := refresher.LivePass(t.Context()); err != nil {
						t.Fatal(err)
					}
				}
			}
			for _, s := range stragglers {
				chaotic.Refresh()
				chaotic.Post(ndjson([]sample{s}))
			}

			want := everyCount(t, orderly)
			if diff := cmp.Diff(want, everyCount(t, chaotic)); diff != "" || len(want) < 100 {
				t.Errorf("over %d rows of counts:\n%s", len(want), diff)
			}
		})
	}
}

// ClickHouse skips a part by the range of its times. That is narrowest, and a
// mistake shows soonest, when each request of a quiet service has a part to itself.
func TestATrickleOfRequestsGivesWhatOneBatchDoes(t *testing.T) {
	needs.Long(t)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 5))
			samples := collisions(random, 24, false)
			for i := range samples { // to the edges of minutes
				edges := []time.Duration{
					0, time.Microsecond, 59 * time.Second, 59500 * time.Millisecond, time.Minute - time.Microsecond,
				}
				samples[i].Time = samples[i].Time.Truncate(time.Minute).Add(edges[random.IntN(len(edges))])
			}
			batch, trickle := servertest.Start(t, afterTheCases), servertest.Start(t, afterTheCases)
			batch.Post(ndjson(samples))
			storetest.OnEachShard(t, trickle.DB, "SYSTEM STOP MERGES requests")
			for i, at := range random.Perm(len(samples)) {
				if trickle.Post(ndjson(samples[at : at+1])); i%12 == 0 {
					trickle.Refresh()
				}
			}

			everything := func(service *servertest.Service) []any {
				counts, reader := everyCount(t, service), metrics.NewReader(service.DB)
				lifetimes, err := reader.Lifetimes(t.Context(), metrics.Filter{})
				if err != nil {
					t.Fatal(err)
				}
				requests := listAll(t, service, metrics.Requests, 6)
				if len(requests) != len(samples) {
					t.Errorf("%d of %d requests are listed", len(requests), len(samples))
				}
				slices.SortFunc(requests, func(a, b metrics.Request) int {
					return strings.Compare(a.RequestID, b.RequestID)
				})
				return []any{counts, lifetimes, requests}
			}
			if diff := cmp.Diff(everything(batch), everything(trickle),
				cmpopts.IgnoreFields(metrics.Request{}, "Identity")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestALateTokenIssueCorrectsTheAgentThatBorrowedIt(t *testing.T) {
	yesterday := afterTheCases.Add(-20 * time.Hour)
	endOfAMinute := afterTheCases.Add(-time.Millisecond) // and so of the range that is counted again
	borrower := metrics.AgentKey{Service: "api", AgentID: "borrower"}
	service := servertest.Start(t, afterTheCases)

	service.Post(ndjson([]sample{
		{Time: endOfAMinute, Service: "api", Agent: "borrower", Method: "DELETE", Path: "/x", Status: 200, Token: "t"},
	}))
	if c := service.Totals()[borrower]; c[metrics.TokensUnverified] != 1 || c[metrics.TokensMisused] != 0 {
		t.Errorf("before the issue is known: %+v", c)
	}
	service.Post(ndjson([]sample{
		{Time: yesterday, Service: "api", Agent: "owner", Method: "DELETE", Path: "/x", Status: 202, Issued: "t"},
	}))
	if c := service.Totals()[borrower]; c[metrics.TokensUnverified] != 0 || c[metrics.TokensMisused] != 1 {
		t.Errorf("after it: %+v", c)
	}
}

func names[V any](agents map[metrics.AgentKey]V) string {
	var ids []string
	for agent := range agents {
		ids = append(ids, agent.AgentID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

// A writer may die, or merely be slow, between announcing its mark and storing its rows.
func TestAMarkStaysUntilItsRowsCannotStillBeOnTheirWay(t *testing.T) {
	service := servertest.Start(t, afterTheCases)
	exec := func(sql string) {
		t.Helper()
		if err := service.DB.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	backlog := func() metrics.Backlog {
		t.Helper()
		backlog, err := metrics.NewReader(service.DB).Backlog(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return backlog
	}
	announce := func(agent string, ago time.Duration) {
		exec(fmt.Sprintf(`INSERT INTO marks (id, state, marked_at, services, agent_ids, firsts, lasts)
			SELECT generateUUIDv4(), 'announced', now64(6) - %d, ['api'], ['%s'], [%[3]d], [%[3]d]`, int(ago.Seconds()),
			agent, afterTheCases.Unix()))
	}
	store := func(agent string) {
		exec(fmt.Sprintf("INSERT INTO requests (service, agent_id, time, status) SELECT 'api', '%s', %d, 200",
			agent, afterTheCases.Unix()))
	}
	slow, dead := metrics.AgentKey{Service: "api", AgentID: "slow"}, metrics.AgentKey{Service: "api", AgentID: "dead"}

	announce("dead", time.Hour)
	store("dead")
	announce("slow", 0)
	service.Refresh()
	if diff := cmp.Diff(map[metrics.AgentKey]time.Time{slow: afterTheCases}, backlog().Since); diff != "" {
		t.Error(diff)
	}

	store("slow")
	if totals := service.Totals(); totals[slow] == nil || totals[dead] == nil {
		t.Errorf("counted only %v", totals)
	}
}
