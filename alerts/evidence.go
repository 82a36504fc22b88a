package alerts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/pace"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	evidenceRequests   = 3
	evidenceOperations = 5
	evidenceBatch      = 1000 // flags in one query
	// evidenceTimeout is how long notifications wait for their evidence before they go without.
	evidenceTimeout = 15 * time.Second
)

// Inquiry returns the question to which the answer is the requests behind a flag about a subject.
func (f *Flag) Inquiry(subject rules.Subject) (metrics.Inquiry, bool) {
	count, err := metrics.ParseCount(f.Only)
	return metrics.Inquiry{
		AgentKey: subject.AgentKey, Principal: subject.Principal, Only: count, Range: f.Requests(),
	}, err == nil
}

// attachEvidence points each entry's notification to the requests behind it. In a flood, most notices go without.
// Pages come first. The rest go without too, if they take long and pressed rings.
func (m *Monitor) attachEvidence(ctx context.Context, entries []*entry, pressed pace.Bell) error {
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	var bySeverity [rules.Critical + 1][]*entry
	for _, e := range entries {
		bySeverity[e.LastSeverity] = append(bySeverity[e.LastSeverity], e)
	}
	// That of a principal or a service takes queries of its own.
	alone, notices := 0, bySeverity[rules.Notice]
	notices = slices.DeleteFunc(notices, func(e *entry) bool {
		if e.AgentID == "" {
			alone++
		}
		return e.AgentID == "" && alone > 5
	})
	rest := slices.Concat(bySeverity[rules.Warning], notices[:min(len(notices), evidenceBatch/10)])
	if err := m.readEvidence(ctx, bySeverity[rules.Critical]); err != nil || len(rest) == 0 {
		return err
	}
	_, err := unlessPressed(ctx, pressed, func(ctx context.Context) error { return m.readEvidence(ctx, rest) })
	return err
}

func (m *Monitor) readEvidence(ctx context.Context, entries []*entry) error {
	for batch := range slices.Chunk(entries, evidenceBatch) {
		inquiries := make([]metrics.Inquiry, len(batch))
		for i, e := range batch {
			inquiries[i], _ = e.told.Inquiry(e.Subject) // each has a count
		}
		requests, err := m.reader.Evidence(ctx, inquiries, evidenceRequests)
		if err != nil {
			return fmt.Errorf("some notifications go without evidence: %w", err)
		}
		operations, err := m.reader.Operations(ctx, inquiries, evidenceOperations)
		if err != nil {
			return fmt.Errorf("some notifications go without evidence: %w", err)
		}
		for i, e := range batch {
			if len(requests[i]) > 0 {
				e.Evidence = evidenceOf(requests[i], operations[i])
				e.notification.Evidence = e.Evidence
			}
		}
	}
	return nil
}

// evidenceOf sums up requests that are given newest first, and the operations that hold most of their kind.
func evidenceOf(requests []metrics.Request, operations []metrics.Portion) notify.Evidence {
	last := &requests[0]
	evidence := notify.Evidence{
		Route: last.Operation, ErrorCode: last.ErrorCode, LastSeen: last.Time, RequestIDs: []string{},
	}
	for _, request := range requests {
		if request.RequestID != "" && !slices.Contains(evidence.RequestIDs, request.RequestID) {
			evidence.RequestIDs = append(evidence.RequestIDs, request.RequestID)
		}
	}
	for _, operation := range operations {
		evidence.Operations = append(evidence.Operations, notify.OperationCount{
			Name: operation.Name, Count: uint64(operation.N),
		})
		evidence.Route = operations[0].Name // not the latest, which may be a stray
	}
	return evidence
}
