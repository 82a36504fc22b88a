package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func noEvaluate(_ testing.TB, o *server.Options) { o.NoEvaluate = true }

func TestTwoInstancesOverTwoShards(t *testing.T) {
	needs.Long(t)
	engines, target := storetest.Cluster(t, nil)
	evaluating := servertest.Start(t, afterTheCaptures.Add(-12*time.Hour), servertest.On(storetest.Open(t, target)))
	shards, err := evaluating.DB.Shards(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// The second instance enters the cluster by the other node.
	target.Options.Addr = []string{engines[1].Address()}
	db, err := store.Open(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	ingesting := servertest.Start(t, evaluating.Now(), servertest.On(db), noEvaluate)

	t.Run("the cases come out as expected", func(t *testing.T) {
		for _, c := range servertest.Cases("..") {
			lines := strings.SplitAfter(servertest.Gunzip(t, c.Log), "\n")
			evaluating.Post(strings.Join(lines[len(lines)/3:], ""))
			ingesting.Post(strings.Join(lines[:len(lines)*2/3], ""))
		}
		ingesting.Restart() // which declares its marks written
		evaluating.Refresh()
		for _, c := range servertest.Cases("..") {
			want := c.Expected(t)
			var got servertest.Verdict
			ingesting.Get(fmt.Sprintf("/v1/agents?from=35d&to=%s",
				c.Last.Add(time.Minute).Truncate(time.Minute).Format(time.RFC3339)), &got)
			if diff := cmp.Diff(want, got.OnServicesOf(want)); diff != "" {
				t.Errorf("%s:\n%s", c.Name, diff)
			}
		}
	})

	t.Run("a token is followed from one shard to the other", func(t *testing.T) {
		const line = `{"service":"split","agent_id":%q,"method":"DELETE","path":"/x","status":200,%q:"t"}` + "\n"
		for i := range 8 {
			ingesting.Post(fmt.Sprintf(line, fmt.Sprint("borrower-", i), "confirmation_token"))
		}
		evaluating.Refresh()
		evaluating.Post(fmt.Sprintf(line, "owner", "token_issued"))
		evaluating.Refresh()
		for i, shard := range shards {
			var borrowers, misused uint64
			if err := shard.QueryRow(t.Context(), `SELECT count(), sum(tokens_misused) FROM counts_1h FINAL
				WHERE service = 'split' AND agent_id != 'owner'`).Scan(&borrowers, &misused); err != nil ||
				borrowers == 0 || misused != borrowers {
				t.Errorf("shard %d: %d of %d borrowers were caught (%v)", i+1, misused, borrowers, err)
			}
		}
	})

	t.Run("a lost shard is an error, and loses no post", func(t *testing.T) {
		engines[1].Stop()
		for _, path := range []string{"/v1/agents", "/v1/requests", "/readyz"} {
			if reply := evaluating.Do(http.MethodGet, path, ""); reply.Status != http.StatusServiceUnavailable ||
				!json.Valid([]byte(reply.Body)) {
				t.Errorf("%s: %+v", path, reply)
			}
		}
		if evaluating.Server.Evaluate(t.Context()) == nil {
			t.Error("the rules were evaluated on half of the agents")
		}
		evaluating.Post(servertest.Gunzip(t, servertest.Cases("..")[0].Log))
		if !strings.Contains(evaluating.Log(), "spooling to disk") {
			t.Error("the post was not spooled")
		}
	})
}

func TestAnEvaluatorThatIsCutOffIsReplacedAndItsSpoolIsNotTakenForSilence(t *testing.T) {
	needs.Long(t)
	automatic := func(_ testing.TB, o *server.Options) { o.Manual, o.Lease = false, 3*time.Second }
	target := storetest.Target(t)
	db := storetest.Open(t, target, metrics.Views()...)
	proxied, line := storetest.ThroughProxy(t, target)
	evaluates := func(s *servertest.Service) func() bool {
		return func() bool {
			return strings.Contains(s.Do(http.MethodGet, "/metrics", "").Body, "\nagentvitals_evaluating 1\n")
		}
	}
	first := servertest.Start(t, afterTheCaptures, automatic, servertest.On(proxied))
	needs.Eventually(t, "the first evaluates", evaluates(first))
	second := servertest.Start(t, afterTheCaptures, automatic, servertest.On(db))
	inDoubt := func() bool {
		return slices.ContainsFunc(second.Server.Health().Problems(), func(p health.Problem) bool {
			return strings.Contains(p.Summary, "no service is taken for silent")
		})
	}

	line.Cut()
	first.Post(`{"agent_id":"bot","method":"GET","path":"/","status":200}`)
	needs.Eventually(t, "the second evaluates", evaluates(second))
	needs.Eventually(t, "the second doubts its coverage", inDoubt)
	if !second.Server.Coverage().Incomplete {
		t.Error("the second takes what it sees for all that there is")
	}

	line.Mend()
	needs.Eventually(t, "the first has stood down and replayed", func() bool {
		return !evaluates(first)() && !inDoubt()
	})
	second.Stop()
	needs.Eventually(t, "the first evaluates again", evaluates(first))
}
