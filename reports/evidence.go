package reports

import (
	"context"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/metrics"
)

const evidenceRequests, evidenceOperations = 5, 5

// Evidence is a request behind a finding. It has the route and not the path, which could hold a secret.
type Evidence struct {
	Time      time.Time `json:"time"`
	RequestID string    `json:"request_id"`
	Method    string    `json:"method"`
	Route     string    `json:"route"`
	Operation string    `json:"operation"`
	Outcome   string    `json:"outcome"`
	Status    uint16    `json:"status"`
	ErrorCode string    `json:"error_code"`
}

func (d *draft) readEvidence(ctx context.Context) error {
	var inquiries []metrics.Inquiry
	var findings []*Finding
	for i := range d.report.Findings {
		f := &d.report.Findings[i]
		if inquiry, ok := f.Inquiry(f.Subject); ok {
			inquiries, findings = append(inquiries, inquiry), append(findings, f)
		}
	}
	answers, err := d.reader.Evidence(ctx, inquiries, evidenceRequests)
	if err != nil {
		return err
	}
	for i, requests := range answers {
		for _, r := range requests {
			findings[i].Evidence = append(findings[i].Evidence,
				Evidence{r.Time, r.RequestID, r.Method, r.Route, r.Operation, r.Outcome, r.Status, r.ErrorCode})
		}
	}
	operations, err := d.reader.Operations(ctx, inquiries, evidenceOperations)
	for i, portions := range operations {
		for _, p := range portions {
			count := notify.OperationCount{Name: p.Name, Count: uint64(p.N)}
			findings[i].Operations = append(findings[i].Operations, count)
		}
	}
	return err
}
