package alerts

import (
	"context"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// judgePrincipals visits the judgements of some principals, and of all others whose ids have together destroyed much.
func (s *survey) judgePrincipals(ctx context.Context, subjects []rules.Subject, visit func(*judgement)) error {
	busy, err := s.busyPrincipals(ctx, s.services, metrics.Window(s.at, time.Minute))
	if err != nil {
		return err
	}
	subjects = slices.Compact(slices.SortedFunc(slices.Values(append(busy, subjects...)), compareSubjects))
	for batch := range slices.Chunk(subjects, historyBatch) {
		var judgements []*judgement
		for _, subject := range batch {
			if service := s.services[subject.Service]; service != nil {
				j := &judgement{view: s.scene.observe(subject, service, nil)}
				j.At, j.WantsHistory, j.UncountedSince = s.at, true, s.uncountedIn(subject.Service)
				judgements = append(judgements, j)
			}
		}
		if err := s.supply(ctx, judgements); err != nil {
			return err
		}
		if err := s.settle(ctx, judgements, visit); err != nil {
			return err
		}
	}
	return nil
}

// busyPrincipals returns the principals that could be in a loop in some minute of a range.
func (m *Monitor) busyPrincipals(
	ctx context.Context, services map[string]*rules.Service, over metrics.Range,
) ([]rules.Subject, error) {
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
	var subjects []rules.Subject
	err := m.reader.BusyPrincipals(ctx, names, over, least, func(service, principal string) {
		subjects = append(subjects, rules.Subject{AgentKey: metrics.AgentKey{Service: service}, Principal: principal})
	})
	return subjects, err
}
