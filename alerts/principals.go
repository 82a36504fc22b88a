package alerts

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// judgePrincipals visits the judgements of some principals, and of all others whose ids have together destroyed much.
func (s *survey) judgePrincipals(ctx context.Context, subjects []rules.Subject, visit func(*judgement)) error {
	var err error
	if s.busy, err = s.busyPrincipals(ctx, s.services, metrics.Window(s.at, time.Minute)); err != nil {
		return err
	}
	var judgements []*judgement
	uncounted := s.uncountedByService()
	subjects = slices.AppendSeq(subjects, maps.Keys(s.busy))
	for _, subject := range slices.Compact(slices.SortedFunc(slices.Values(subjects), compareSubjects)) {
		if service := s.services[subject.Service]; service != nil {
			j := &judgement{view: s.scene.observe(subject, service, nil)}
			j.At, j.WantsHistory, j.UncountedSince = s.at, true, uncounted[subject.Service]
			judgements = append(judgements, j)
		}
	}
	return s.settle(ctx, judgements, visit)
}

// busyPrincipals returns the principals that could be in a loop in some minute of a range, with what each destroyed.
func (m *Monitor) busyPrincipals(
	ctx context.Context, services map[string]*rules.Service, over metrics.Range,
) (map[rules.Subject]uint64, error) {
	var names []string
	var short time.Duration
	least := uint64(1 << 63)
	for name, service := range services {
		loop, windows := &service.Policy.Rules.RunawayLoop, &service.Policy.Windows
		from := over.From.Add(time.Minute - time.Duration(windows.Short))
		if loop.Enabled && service.History.Sum(metrics.DestructiveApplied,
			metrics.Range{From: from, To: over.To}) >= loop.Least() {
			names, short, least = append(names, name), max(short, time.Duration(windows.Short)),
				min(least, loop.Least())
		}
	}
	over.From = over.From.Add(time.Minute - short)
	busy := map[rules.Subject]uint64{}
	err := m.reader.BusyPrincipals(ctx, names, over, least, func(service, principal string, destroyed uint64) {
		busy[rules.Subject{AgentKey: metrics.AgentKey{Service: service}, Principal: principal}] = destroyed
	})
	return busy, err
}
