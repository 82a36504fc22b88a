package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	evidenceRequests = 3
	evidenceBatch    = 1000 // agents in one query
	// evidenceTimeout is how long notices wait for their evidence before they go without.
	evidenceTimeout = 15 * time.Second
)

// An evidenceQuery is the requests of one count in one window.
type evidenceQuery struct {
	only   string
	window model.Duration
}

// attachEvidence points each entry's notice to the latest requests behind it.
func (m *Monitor) attachEvidence(ctx context.Context, wanted map[evidenceQuery][]*entry, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	// The rarest first, so that a flood of warnings cannot use up the time of one page.
	for _, q := range slices.SortedFunc(maps.Keys(wanted), func(a, b evidenceQuery) int { return len(wanted[a]) - len(wanted[b]) }) {
		for batch := range slices.Chunk(wanted[q], evidenceBatch) {
			agents := make([]metrics.AgentKey, len(batch))
			for i, e := range batch {
				agents[i] = e.AgentKey
			}
			only, err := metrics.ParseCount(q.only)
			if err != nil {
				return err
			}
			requests, err := m.reader.Evidence(ctx, agents, metrics.Window(now, time.Duration(q.window)), only, evidenceRequests)
			if err != nil {
				return fmt.Errorf("some notices go without evidence: %w", err)
			}
			for _, e := range batch {
				if latest := requests[e.AgentKey]; len(latest) > 0 {
					e.setEvidence(evidenceOf(latest))
				}
			}
		}
	}
	return nil
}

// evidenceOf sums up requests that are given newest first.
func evidenceOf(requests []metrics.Request) notify.Evidence {
	last := &requests[0]
	evidence := notify.Evidence{Route: last.Method + " " + last.Route, ErrorCode: last.ErrorCode, LastSeen: last.Time, RequestIDs: []string{}}
	for _, request := range requests {
		if request.RequestID != "" && !slices.Contains(evidence.RequestIDs, request.RequestID) {
			evidence.RequestIDs = append(evidence.RequestIDs, request.RequestID)
		}
	}
	return evidence
}
