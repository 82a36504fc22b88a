package metrics_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/metrics"
)

// spoil changes the data file of a table's largest part while the table is closed, as a disk might.
func (s *site) spoil(table string, change func(data []byte) []byte) {
	s.t.Helper()
	shards, err := s.DB.Shards(s.t.Context())
	s.must(err)
	var largest string
	var most uint64
	for _, shard := range shards {
		var path string
		var rows uint64
		s.must(shard.QueryRow(s.t.Context(), `SELECT argMax(path, rows), max(rows) FROM system.parts
			WHERE database = currentDatabase() AND table = ? AND active`, table).Scan(&path, &rows))
		if rows > most {
			largest, most = filepath.Join(path, "data.bin"), rows
		}
	}
	storetest.OnEachShard(s.t, s.DB, "DETACH TABLE "+table+" SYNC")
	data, err := os.ReadFile(largest)
	s.must(err)
	s.must(os.WriteFile(largest, change(data), 0o600))
	storetest.OnEachShard(s.t, s.DB, "ATTACH TABLE "+table)
	storetest.OnEachShard(s.t, s.DB, "SYSTEM STOP MERGES "+table)
}

func overwritten(data []byte) []byte {
	copy(data, strings.Repeat("x", 64))
	return data
}

func truncated(data []byte) []byte { return data[:len(data)/2] }

func TestADamagedPartOfTheRequestsLowersNoCountAndStopsNoOther(t *testing.T) {
	needs.Long(t)
	for name, change := range map[string]func([]byte) []byte{"overwritten": overwritten, "truncated": truncated} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t, 10_000)
			storetest.OnEachShard(t, s.DB, "SYSTEM STOP MERGES requests")
			lost := deletes("bot", 10*time.Minute, 300)
			lost[0].Issued = "t"
			confirmation := deletes("bot", 9*time.Minute, 1)
			confirmation[0].Token, confirmation[0].Status = "t", 200
			s.send(lost, confirmation)
			s.refresh()
			before := s.counts()["bot"]

			s.spoil("requests", change)
			s.restartRefresher(10_000)
			s.send(deletes("bot", 10*time.Minute-time.Second, 2), deletes("loop", time.Minute, 400))
			s.live()
			s.background()

			s.want(map[string]uint64{"bot": 301, "loop": 400}, "")
			if diff := cmp.Diff(before, s.counts()["bot"]); diff != "" {
				t.Errorf("the confirmation, whose token's issue is lost, must not be judged again:\n%s", diff)
			}
			s.wantProblems(health.DataDamaged, "A damaged part of the table requests",
				"bot on api has lost 298 stored requests")

			t.Log("sending the log again and deleting the part mends it")
			detached, err := s.DB.DetachedParts(t.Context(), "requests")
			s.must(err)
			s.must(os.RemoveAll(detached[0].Path))
			s.send(lost)
			s.refresh()
			s.want(map[string]uint64{"bot": 303, "loop": 400}, "")
			s.wantProblems(health.DataDamaged)
		})
	}
}

func TestDamagedCountsAreMadeAgainFromTheRequests(t *testing.T) {
	needs.Long(t)
	for _, table := range []string{"counts_1m", "counts_1h", "lifetimes"} {
		t.Run(table, func(t *testing.T) {
			s := startSite(t, 1000)
			s.send(deletes("bot", 5*time.Hour, 7))
			s.refresh()
			want := everyCount(t, s.Service)

			s.spoil(table, overwritten)
			if err := s.DB.Exec(t.Context(), "SELECT * FROM "+table+" FORMAT Null"); err == nil {
				t.Fatal("a reader met no damage")
			}
			s.restartRefresher(1000)
			s.background()

			lifetimes, err := s.reader.Lifetimes(t.Context(), metrics.Filter{})
			if diff := cmp.Diff(want, everyCount(t, s.Service)); diff != "" || len(lifetimes) != 1 {
				t.Errorf("%v (%v)\n%s", lifetimes, err, diff)
			}
			s.wantProblems(health.DataDamaged, "A damaged part of the table "+table)
		})
	}
}

func TestAMinuteFallsWhenAMarkSaysThatRequestsWereRemoved(t *testing.T) {
	needs.Long(t)
	s := startSite(t, 1000)
	s.send(deletes("all", time.Hour, 3), deletes("some", time.Hour, 3), deletes("some", time.Minute, 2))
	s.refresh()
	storetest.OnEachShard(t,
		s.DB, fmt.Sprintf("DELETE FROM requests WHERE agent_id = 'all' OR time != toDateTime64(%d, 6)",
			afterTheCases.Add(-time.Hour).Unix()))
	mark := func(removed bool) {
		s.must(s.DB.Exec(t.Context(),
			fmt.Sprintf(`INSERT INTO marks (id, state, removed, services, agent_ids, firsts, lasts)
			SELECT generateUUIDv4(), 'written', %t, ['api', 'api'], ['all', 'some'], [%[2]d, %[2]d], [%[3]d, %[3]d]`,
				removed, afterTheCases.Add(-time.Hour).Unix(), afterTheCases.Unix())))
		s.refresh()
	}

	mark(false)
	s.want(map[string]uint64{"all": 3, "some": 5}, "")
	mark(true)
	s.want(map[string]uint64{"some": 1}, "")
}

func TestCountsOfAnEarlierEditionAreMadeAgainButNotAtTheEdgeOfRetention(t *testing.T) {
	needs.Long(t)
	const day = 24 * time.Hour
	s := startSite(t, 1000)
	midnight := afterTheCases.Sub(afterTheCases.Truncate(day)) // so long ago
	// A key is used before and after the oldest midnight, so the second use is a retry only by what will expire.
	edge := append(deletes("edge", midnight+3*day+time.Second, 1), deletes("edge", midnight+3*day, 1)...)
	edge[0].Key, edge[1].Key = "k", "k"
	s.send(edge, deletes("kept", day, 2), deletes("kept", time.Hour, 2))
	s.refresh()
	for _, table := range []string{"counts_1m", "counts_10m", "counts_1h"} {
		s.must(s.DB.Exec(t.Context(), "INSERT INTO "+table+" SELECT * REPLACE (0 AS edition, now64(6) AS version, "+
			"destructive_writes AS destructive_applied) FROM "+table+" FINAL"))
	}
	s.must(s.Expire(t.Context(), afterTheCases.Add(-3*day), time.Time{}))
	before := s.counts()

	s.restartRefresher(2)
	s.SetTurn(0) // so that it stops after a slice
	if more, err := s.BackgroundTurn(t.Context()); err != nil || !more {
		t.Fatal(more, err)
	}
	s.want(map[string]uint64{"edge": 2, "kept": 4}, "")
	if got := s.counts()["kept"][metrics.DestructiveApplied]; got != 2 {
		t.Errorf("after one slice, %d of 4 refused deletes stand as applied", got)
	}

	s.restartRefresher(2)
	s.background()
	after := s.counts()
	if after["kept"][metrics.DestructiveApplied] != 0 || after["edge"] != before["edge"] ||
		after["edge"][metrics.Retries] != 1 {
		t.Errorf("%v became %v", before, after)
	}
}
