package notify

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/agentvitals/agentvitals/internal/store/storetest"
)

func (s *service) enqueueOwn(n Notification) {
	s.t.Helper()
	if err := s.EnqueueOwn(s.t.Context(), n); err != nil {
		s.t.Fatal(err)
	}
}

var degraded = Notification{
	AlertID: "own", Sequence: 1, Kind: Fired, At: noon, FiredAt: noon, Rule: "monitor_degraded", Severity: critical,
	Text: "ClickHouse does not answer.",
}

func TestTheAlertAboutItselfNeedsNoDatabaseEvenAcrossARestartAndIsListedLater(t *testing.T) {
	t.Parallel()
	db, line := storetest.BehindProxy(t)
	line.Cut()
	pager := newPagerDuty(t)
	s := startOn(t, db, pager.receiver())

	s.enqueueOwn(degraded)
	pager.waitForCalls(t, 1)
	s.restart(pager.receiver())
	s.enqueueOwn(degraded)
	s.enqueueOwn(then(degraded, Resolved))
	pager.waitForCalls(t, 2)
	pager.want(t, 1, 0)

	line.Mend()
	s.waitForStatus(Delivered, 2)
	same(t, []string{"Critical: monitor_degraded, agentvitals", "Resolved (recovered): monitor_degraded, agentvitals"},
		s.titles(Delivered))
}

func TestTheAlertAboutItselfNeedsNoDisk(t *testing.T) {
	t.Parallel()
	h := newHook(t)
	s := start(t)
	if err := os.RemoveAll(filepath.Dir(s.file)); err != nil {
		t.Fatal(err)
	}
	s.restart(h.named("ops"))

	s.enqueueOwn(degraded)
	s.enqueueOwn(then(degraded, Resolved))
	h.waitForCalls(t, 2)

	h.wantTaken(t, " critical", " resolved")
}
