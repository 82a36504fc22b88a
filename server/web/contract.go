package web

import (
	"context"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// Without a service, the page shows the start of each one's list.
const operationsOfEach, operationsOfOne = 5, 50

type operationsPage struct {
	frame
	Range  metrics.Range
	Advice []contract.Advice
}

func (s *site) operations(c *gin.Context) (err error) {
	page, filter := operationsPage{frame: s.bareFrame(c, "operations")}, metrics.Filter{Service: c.Query("service")}
	if page.Range, err = endpoint.Range(c, page.Now); err != nil {
		return err
	}
	limit := operationsOfOne
	if filter.Service == "" {
		limit = operationsOfEach
	}
	reporter, _ := s.Reporter()
	if err := s.fill(c, &page.frame, filter, func() (err error) {
		page.Advice, err = reporter.Contract.Advice(c.Request.Context(), filter.Service, page.Range, limit)
		return err
	}); err != nil {
		return err
	}
	return render(c, "operations.html", page)
}

// SeesWholeServices reports whether the caller may see every agent of its services, as this page shows them.
func (f frame) SeesWholeServices() bool { return pattern.Match(f.Caller.Reach.AgentID, "") }

// TroubleLink leads to the requests that a trouble counts.
func (p operationsPage) TroubleLink(service, operation string, t contract.Trouble) string {
	q := metrics.RequestQuery{Filter: metrics.Filter{Service: service}, Range: p.Range, Only: t.Only}
	q.Operation = operation
	return queryLink("requests", q)
}

// Agent leads to one of a service's agents.
func (p operationsPage) Agent(service, id string) string {
	return p.AgentLink(metrics.AgentKey{Service: service, AgentID: id})
}

// readConduct leaves the page's Conduct nil if it cannot be read.
func (s *site) readConduct(ctx context.Context, page *agentPage) error {
	reporter, _ := s.Reporter()
	conduct, err := reporter.Contract.Conduct(ctx, metrics.Filter(page.Key), page.Range)
	if err == nil && len(conduct) > 0 {
		page.Conduct = &conduct[0]
	}
	return err
}

// StatusLink leads to the agent's requests that ended with the status of an error.
func (p agentPage) StatusLink(e contract.ErrorCount) string {
	q := metrics.RequestQuery{Filter: metrics.Filter(p.Key), Range: p.Range}
	return queryLink("requests", q, "status", strconv.Itoa(int(e.Status)))
}
