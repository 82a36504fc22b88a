package lease_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/lease"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

// term is so long that it ends only when a test ages a heartbeat.
const term = 30 * time.Second

func candidate(db *store.DB, id string) *lease.Lease {
	return &lease.Lease{DB: db, ID: id, Term: term, Candidate: true}
}

func renew(t *testing.T, l *lease.Lease) lease.Standing {
	t.Helper()
	standing, err := l.Renew(t.Context(), false)
	if err != nil {
		t.Error(err)
	}
	return standing
}

func holds(t *testing.T, l *lease.Lease) bool {
	t.Helper()
	return !renew(t, l).HeldUntil.IsZero()
}

func TestOfThoseThatClaimAtOnceOneHolds(t *testing.T) {
	db := storetest.New(t)
	for round := range 5 {
		var holders atomic.Int64
		var claiming sync.WaitGroup
		var all []*lease.Lease
		for i := range 4 {
			l := candidate(db, fmt.Sprint("instance-", i))
			all = append(all, l)
			claiming.Go(func() {
				if holds(t, l) {
					holders.Add(1)
				}
			})
		}
		if claiming.Wait(); holders.Load() != 1 {
			t.Errorf("round %d has %d holders", round, holders.Load())
		}
		for _, l := range all {
			if err := l.Leave(t.Context(), false); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestASilentHolderIsReplacedAndItsSpoolIsInDoubt(t *testing.T) {
	db := storetest.New(t)
	if err := db.Exec(t.Context(), `INSERT INTO instances (id, seen_at, role, spooling)
		SELECT id, now64(6) - toIntervalSecond(ago), role, spooling
		FROM values('id String, ago UInt32, role String, spooling Bool',
			('frozen', 31, 'evaluating', false), ('cut-off', 1, 'standby', true), ('left', 600, 'stopped', false),
			('left-a-spool', 600, 'stopped', true), ('long-gone', 3601, 'standby', true))`); err != nil {
		t.Fatal(err)
	}
	if holds(t, &lease.Lease{DB: db, ID: "no-evaluate", Term: term}) {
		t.Error("an instance that opted out holds the lease")
	}
	got := renew(t, candidate(db, "next"))
	want := lease.Standing{
		HeldUntil: got.HeldUntil, Spooling: []string{"cut-off", "left-a-spool"}, Missing: []string{"frozen"},
	}
	if diff := cmp.Diff(want, got); diff != "" || got.HeldUntil.IsZero() {
		t.Errorf("held until %v\n%s", got.HeldUntil, diff)
	}
	if thawed := renew(t, candidate(db, "frozen")); !thawed.HeldUntil.IsZero() {
		t.Errorf("the former holder finds %+v", thawed)
	}
	if !holds(t, candidate(db, "next")) {
		t.Error("after a restart, the holder waits for its own lease")
	}
}
