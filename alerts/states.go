package alerts

import (
	"context"
	"fmt"
	"hash/fnv"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// An agentState is how an agent is judged, without the numbers, which change all the
// time. It is stored so that dashboards need not write any rule a second time.
type agentState struct {
	metrics.AgentKey
	judged    judgedAs
	changedAt time.Time
	revision  uint64
}

type judgedAs struct {
	phase, status, basis          string
	pinned                        bool
	bandLow, bandHigh             float64
	minWrites                     uint64
	rules, severities, notVisible []string
}

const stateColumns = "service, agent_id, phase, pinned, status, band_low, band_high, dry_run_basis, min_writes, " +
	"flag_rules, flag_severities, not_visible, changed_at, revision"

func (s *agentState) fields() []any {
	j := &s.judged
	return []any{&s.Service, &s.AgentID, &j.phase, &j.pinned, &j.status, &j.bandLow, &j.bandHigh,
		&j.basis, &j.minWrites,
		&j.rules, &j.severities, &j.notVisible, &s.changedAt, &s.revision}
}

func stateOf(a *Agent, now time.Time) *agentState {
	j := judgedAs{
		phase: string(a.Phase), status: string(a.Status), basis: string(a.DryRunBasis), pinned: a.Pinned,
		bandLow: a.Band.Low, bandHigh: a.Band.High, minWrites: a.MinWrites,
		rules: []string{}, severities: []string{}, notVisible: a.NotVisible.Names(),
	}
	for i := range a.Flags {
		j.rules, j.severities = append(j.rules, string(a.Flags[i].Rule)),
			append(j.severities, a.Flags[i].Severity.String())
	}
	return &agentState{AgentKey: a.AgentKey, judged: j, changedAt: now}
}

// A stateVersion is enough of a stored state to tell whether another differs, and to replace it.
type stateVersion struct{ digest, revision uint64 }

func (s *agentState) version() stateVersion {
	digest := fnv.New64a()
	fmt.Fprint(digest, s.judged)
	return stateVersion{digest.Sum64(), s.revision}
}

// storedVersions visits the stored states of some agents.
func (m *Monitor) storedVersions(
	ctx context.Context, agents []metrics.AgentKey, visit func(metrics.AgentKey, stateVersion),
) error {
	if len(agents) == 0 {
		return nil
	}
	if _, err := m.db.Shards(ctx, "standings"); err != nil {
		return err
	}
	ctx, err := metrics.WithAgents(ctx, agents)
	if err != nil {
		return err
	}
	stored, err := selectRows(ctx, m, (*agentState).fields,
		"SELECT "+stateColumns+" FROM standings FINAL WHERE (service, agent_id) GLOBAL IN marked")
	if err != nil {
		return fmt.Errorf("reading agents' states: %w", err)
	}
	for i := range stored {
		visit(stored[i].AgentKey, stored[i].version())
	}
	return nil
}
