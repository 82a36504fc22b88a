package alerts

import (
	"context"
	"reflect"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// A standing is how an agent is judged, without the numbers, which change all the
// time. It is stored so that dashboards need not write any rule a second time.
type standing struct {
	metrics.AgentKey
	verdict   verdict
	changedAt time.Time
	revision  uint64
}

type verdict struct {
	phase, status, basis          string
	pinned                        bool
	band                          Band
	minWrites                     uint64
	rules, severities, notVisible []string
}

const standingColumns = "service, agent_id, phase, pinned, status, band_low, band_high, dry_run_basis, min_writes, " +
	"flag_rules, flag_severities, not_visible, changed_at, revision"

func (s *standing) fields() []any {
	v := &s.verdict
	return []any{&s.Service, &s.AgentID, &v.phase, &v.pinned, &v.status, &v.band.Low, &v.band.High, &v.basis, &v.minWrites,
		&v.rules, &v.severities, &v.notVisible, &s.changedAt, &s.revision}
}

func verdictOn(a *Agent) verdict {
	v := verdict{
		phase: string(a.Phase), status: string(a.Status), basis: string(a.DryRunBasis), pinned: a.Pinned, band: a.Band, minWrites: a.MinWrites,
		rules: []string{}, severities: []string{}, notVisible: a.NotVisible.Names(),
	}
	for _, flag := range a.Flags {
		v.rules, v.severities = append(v.rules, string(flag.Rule)), append(v.severities, string(flag.Severity))
	}
	return v
}

// standings mirrors the stored standings, so that only changes are written.
type standings struct {
	latest  map[metrics.AgentKey]*standing
	unsaved []*standing
}

func (m *Monitor) loadStandings(ctx context.Context) (*standings, error) {
	stored, err := selectAll(ctx, m, "standings", (*standing).fields, "SELECT "+standingColumns+" FROM standings FINAL")
	s := &standings{latest: map[metrics.AgentKey]*standing{}}
	for i := range stored {
		s.latest[stored[i].AgentKey] = &stored[i]
	}
	return s, err
}

func (s *standings) update(a *Agent, now time.Time) {
	next := standing{AgentKey: a.AgentKey, verdict: verdictOn(a), changedAt: now}
	if last := s.latest[a.AgentKey]; last != nil {
		if reflect.DeepEqual(last.verdict, next.verdict) {
			return
		}
		next.revision = last.revision + 1
	}
	s.latest[a.AgentKey] = new(next)
	s.unsaved = append(s.unsaved, s.latest[a.AgentKey])
}

func (s *standings) save(ctx context.Context, m *Monitor) error {
	if err := insertAll(ctx, m.db, "standings ("+standingColumns+")", (*standing).fields, s.unsaved); err != nil {
		return err
	}
	s.unsaved = nil
	return nil
}
