package metrics_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func newRefresher(s *servertest.Service, sliceRows uint64) *metrics.Refresher {
	r := metrics.NewRefresher(s.DB, metrics.DefaultConfig())
	r.SetSliceRows(sliceRows)
	r.SetTurn(time.Hour) // so that only rows decide
	return r
}

// A site is a service whose refresher takes one step at a time.
type site struct {
	*servertest.Service
	*metrics.Refresher
	t      *testing.T
	board  *health.Board
	reader *metrics.Reader
}

func startSite(t *testing.T, sliceRows uint64) *site {
	service := servertest.Start(t, afterTheCases)
	s := &site{Service: service, t: t, reader: metrics.NewReader(service.DB)}
	s.restartRefresher(sliceRows)
	return s
}

func (s *site) restartRefresher(sliceRows uint64) {
	s.board = &health.Board{}
	s.Refresher = newRefresher(s.Service, sliceRows)
	s.ReportTo(s.board)
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// deletes returns n failed DELETEs of one target, a millisecond apart.
func deletes(agent string, ago time.Duration, n int) (samples []sample) {
	for i := range n {
		at := afterTheCases.Add(time.Duration(i)*time.Millisecond - ago)
		samples = append(samples, sample{
			Time: at, RequestID: fmt.Sprint(agent, at.UnixNano()), Service: "api", Agent: agent,
			Method: "DELETE", Path: "/x", Status: 409,
		})
	}
	return samples
}

// send stores logs, and declares their marks written.
func (s *site) send(logs ...[]sample) {
	for _, log := range logs {
		s.Post(ndjson(log))
	}
	s.Restart()
}

// live takes a step in each quick lane.
func (s *site) live() {
	s.t.Helper()
	s.must(s.PressingPass(s.t.Context()))
	s.must(s.LivePass(s.t.Context()))
}

func (s *site) background() {
	s.t.Helper()
	for more := true; more; {
		var err error
		more, err = s.BackgroundTurn(s.t.Context())
		s.must(err)
	}
}

func (s *site) refresh() { s.t.Helper(); s.must(s.Refresher.Refresh(s.t.Context())) }

func (s *site) counts() map[string]metrics.Counts {
	s.t.Helper()
	totals, err := s.reader.Totals(s.t.Context(), metrics.Filter{}, metrics.Window(afterTheCases, 60*24*time.Hour))
	s.must(err)
	counts := map[string]metrics.Counts{}
	for agent, c := range totals {
		counts[agent.AgentID] = *c
	}
	return counts
}

// want checks how many requests of each agent have been counted, and who has some waiting.
func (s *site) want(counted map[string]uint64, waiting string) {
	s.t.Helper()
	got := map[string]uint64{}
	for agent, c := range s.counts() {
		got[agent] = c[metrics.Requests]
	}
	backlog, err := s.reader.Backlog(s.t.Context())
	s.must(err)
	if diff := cmp.Diff(counted, got); diff != "" || names(backlog.Since) != waiting {
		s.t.Errorf("%q are waiting, want %q\n%s", names(backlog.Since), waiting, diff)
	}
}

// wantProblems checks that the board has one problem for each of texts, with that in its summary.
func (s *site) wantProblems(cause health.Cause, texts ...string) {
	s.t.Helper()
	problems := s.board.Problems()
	if len(problems) != len(texts) {
		s.t.Fatalf("the board has %+v, want %q", problems, texts)
	}
	for i, p := range problems {
		if p.Cause != cause || !strings.Contains(p.Summary, texts[i]) {
			s.t.Errorf("the board has %+v, want %q", p, texts[i])
		}
	}
}

func minuteText(ago time.Duration) string { return afterTheCases.Add(-ago).Format("2006-01-02 15:04") }

func TestAStormAndABackfillWaitForTheBackgroundLane(t *testing.T) {
	needs.Long(t)
	s := startSite(t, 100)
	var backfill []sample
	for i, agent := range []string{"a", "b", "c", "d"} {
		backfill = append(backfill, deletes(agent, 48*time.Hour+time.Duration(i)*time.Minute, 50)...)
	}
	s.send(backfill, deletes("storm", time.Minute, 51), deletes("loop", time.Minute, 5))

	s.live()
	s.want(map[string]uint64{"loop": 5}, "a b c d storm")

	s.restartRefresher(100) // what was postponed is in the marks
	s.background()
	s.want(map[string]uint64{"loop": 5, "storm": 51, "a": 50, "b": 50, "c": 50, "d": 50}, "")
}

func TestAnAgentThatStartsToDoHarmIsCountedAheadOfTheOthers(t *testing.T) {
	s := startSite(t, 1000)
	s.send(deletes("calm", 0, 20), deletes("loop", time.Minute, 20), deletes("past", time.Hour, 50))
	s.send(deletes("loop", 0, 30))

	s.must(s.PressingPass(t.Context()))
	s.want(map[string]uint64{"loop": 50}, "calm loop past")

	s.live()
	s.want(map[string]uint64{"calm": 20, "loop": 50, "past": 50}, "")
}

func TestAMinuteTooFullForOneQueryIsCountedExactly(t *testing.T) {
	needs.Long(t)
	samples := collisions(rand.New(rand.NewPCG(7, 7)), 240, false)
	for i := range samples { // pairs share a time, so that a cut can fall between two that do
		samples[i].Time, samples[i].Service = afterTheCases.Add(-time.Minute+time.Duration(i/2)*400*time.Millisecond),
			"api"
	}
	whole, cut := startSite(t, 1000), startSite(t, 45)
	for _, s := range []*site{whole, cut} {
		s.send(samples)
		s.refresh()
	}
	if diff := cmp.Diff(whole.counts(), cut.counts()); diff != "" || whole.counts()["a"][metrics.Retries] < 45 {
		t.Errorf("of %v:\n%s", whole.counts(), diff)
	}
}

func TestAFailureIsKeptToItsAgentAndMinute(t *testing.T) {
	needs.Long(t)
	s := startSite(t, 1000)
	storetest.OnEachShard(t, s.DB, fmt.Sprintf(
		"ALTER TABLE counts_1m ADD CONSTRAINT fault CHECK agent_id != 'bad' OR start != toDateTime(%d)",
		afterTheCases.Add(-2*time.Minute).Unix()))
	s.send(deletes("bad", 3*time.Minute, 1), deletes("bad", 2*time.Minute, 2), deletes("bad", time.Minute, 4),
		deletes("a", 2*time.Minute, 1), deletes("loop", 2*time.Minute, 400))

	s.live()
	s.want(map[string]uint64{"a": 1, "loop": 400}, "bad")

	s.background()
	s.want(map[string]uint64{"a": 1, "loop": 400, "bad": 5}, "bad")
	s.wantProblems(health.CountingStalled,
		"bad on api from "+minuteText(2*time.Minute)+" to "+minuteText(time.Minute)+" UTC")

	t.Log("its later requests are counted, though the minute waits for its next try")
	storetest.OnEachShard(t, s.DB, "ALTER TABLE counts_1m DROP CONSTRAINT fault")
	s.send(deletes("bad", 0, 8))
	s.live()
	s.background()
	s.want(map[string]uint64{"a": 1, "loop": 400, "bad": 13}, "bad")

	s.refresh()
	s.want(map[string]uint64{"a": 1, "loop": 400, "bad": 15}, "")
	s.wantProblems(health.CountingStalled)
}

func TestCountingThatHasStalledIsReportedUntilItMoves(t *testing.T) {
	s := startSite(t, 1000)
	s.send(deletes("bot", time.Minute, 3))
	storetest.OnEachShard(t, s.DB, "RENAME TABLE counts_10m TO away")
	s.SetPace(10*time.Millisecond, 200*time.Millisecond)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	alone := metrics.Surroundings{
		Poll: 10 * time.Millisecond, Settle: func(context.Context) {}, Yield: func(context.Context, time.Duration) {},
		Log: slog.New(slog.DiscardHandler),
	}
	running.Go(func() { s.must(s.Run(ctx, alone)) })
	defer running.Wait()
	defer stop()
	critical := func() bool { return health.Severity(s.board.Problems()) == "critical" }

	needs.Eventually(t, "a critical problem", critical)
	storetest.OnEachShard(t, s.DB, "RENAME TABLE away TO counts_10m")
	needs.Eventually(t, "its end", func() bool { return !critical() && s.counts()["bot"][metrics.Requests] == 3 })
}

func TestTheChangeFeedNamesEachAgentsOwnFirstMinute(t *testing.T) {
	s := startSite(t, 1000)
	ago := func(minutes int) time.Time { return afterTheCases.Add(-time.Duration(minutes) * time.Minute) }
	s.send([]sample{
		{Time: ago(1), Service: "api", Agent: "borrower", Method: "PUT", Path: "/x", Status: 200, Token: "t"},
	})
	s.refresh()

	var changes []metrics.Change
	s.OnChange(func(more []metrics.Change) { changes = append(changes, more...) })
	s.send(deletes("loop", 2*time.Minute, 2),
		[]sample{{Time: ago(3), Service: "api", Agent: "owner", Method: "PUT", Path: "/x", Status: 202, Issued: "t"}})
	s.live()

	of := func(agent string) metrics.AgentKey { return metrics.AgentKey{Service: "api", AgentID: agent} }
	want := []metrics.Change{
		{AgentKey: of("borrower"), Since: ago(1)},
		{AgentKey: of("loop"), Since: ago(2), Urgent: true},
		{AgentKey: of("owner"), Since: ago(3)},
	}
	if diff := cmp.Diff(want, changes); diff != "" {
		t.Error(diff)
	}
}
