package web

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const requestRows, neighbourRows, attemptRows = 100, 15, 10

type requestsPage struct {
	frame
	Key   metrics.AgentKey // either name may be empty
	Range metrics.Range
	Total figure
	// Narrowed is set if there are conditions that the counts know nothing of.
	Narrowed bool
	Chart    *barChart // for one agent only
	Table    requestTable
	// Newest and Older link to other pages of the list.
	Newest, Older string

	asked metrics.RequestQuery
}

// Export links to all of the list as a file.
func (p requestsPage) Export(format string) string {
	return queryLink("v1/requests/export", p.asked,
		"outcome", p.asked.Outcome, "status", p.Query.Get("status"), "format", format)
}

type requestTable struct {
	Requests []metrics.Request
	// ManyAgents is set if the requests may be of several agents.
	ManyAgents bool
	// Marked is the identity of the request that the page is about, if any.
	Marked  uint64
	numbers numbers
}

// AgentLink leads to an agent over the table's range.
func (t requestTable) AgentLink(agent metrics.AgentKey) string {
	return agentLink(agent, stamp(t.numbers.over.From), stamp(t.numbers.over.To))
}

// CountedAs returns the counts of a request that tell something: not those that it
// is in for what its line could hold, nor those that its log cannot show.
func (t requestTable) CountedAs(r metrics.Request) ([]figure, error) {
	figures, err := t.numbers.Each(r.CountedAs...)
	return slices.DeleteFunc(figures, func(f figure) bool {
		return f.Name == "requests" || strings.HasPrefix(f.Name, "with_") || f.ToLog != ""
	}), err
}

func (s *site) readRequests(
	ctx context.Context, q metrics.RequestQuery, limit int,
) (requestTable, *metrics.Cursor, error) {
	sum, err := s.reader.Sum(ctx, q.Filter, q.Range)
	if err != nil {
		return requestTable{}, nil, err
	}
	q.Limit = limit
	requests, next, err := s.reader.Requests(ctx, q)
	many := q.Service == "" || q.AgentID == ""
	return requestTable{Requests: requests, ManyAgents: many, numbers: numbers{sum, q.Filter, q.Range}}, next, err
}

func (s *site) requests(c *gin.Context) error {
	ctx, page := c.Request.Context(), requestsPage{frame: s.bareFrame(c, "requests")}
	q, err := endpoint.RequestQuery(c, page.Now)
	if err != nil {
		return err
	}
	limit, err := endpoint.Limit(c, requestRows, 1000)
	if err != nil {
		return err
	}
	page.Key, page.Range, page.Narrowed = metrics.AgentKey(q.Filter), q.Range, q.Match != metrics.Match{}
	page.asked = q
	var next *metrics.Cursor
	var matching metrics.Groups
	if err := s.fill(c, &page.frame, q.Filter, func() (err error) {
		page.Table, next, err = s.readRequests(ctx, q, limit)
		return err
	}, func() (err error) {
		if page.Narrowed {
			all := q
			all.Limit = 1
			matching, err = s.reader.Group(ctx, all, metrics.GroupByOutcome)
		} else if q.Service != "" && q.AgentID != "" {
			page.Chart, err = s.countChart(c, q)
		}
		return err
	}); err != nil {
		return err
	}

	if page.Total = page.Table.numbers.figure(q.Only); page.Narrowed {
		page.Total.Count = matching.Requests
	}
	if c.Query("cursor") != "" {
		page.Newest = page.With()
	}
	if next != nil {
		page.Older = page.With("from", stamp(q.From), "to", stamp(q.To), "cursor", next.String())
	}
	return render(c, "requests.html", page)
}

// requestPage shows one request among its neighbours.
type requestPage struct {
	frame
	Key metrics.AgentKey
	// Request is nil if it is no longer stored.
	Request *metrics.Request
	// Attempts are the agent's earlier requests of the same operation and target.
	Attempts, Neighbours requestTable
	// Older and AllAttempts link to the rest of each list.
	Older, AllAttempts string
}

func (s *site) request(c *gin.Context) error {
	ctx, filter := c.Request.Context(), endpoint.Filter(c)
	page := requestPage{frame: s.bareFrame(c, "request"), Key: metrics.AgentKey(filter)}
	at, err := metrics.ParseCursor(c.Query("at"))
	if year := at.Time.Year(); err != nil || year < 1971 || year > 2100 || filter.AgentID == "" {
		return apierror.Invalid("at", c.Query("at"), "the link of a request's time has it")
	}
	if at.Identity == 0 {
		same := metrics.RequestQuery{Filter: filter, Range: metrics.Window(at.Time, time.Minute), After: at, Limit: 1}
		same.Operation, same.Target = c.Query("operation"), c.Query("target")
		found, err := s.reader.NewerRequests(ctx, same)
		if err != nil {
			return err
		} else if len(found) > 0 {
			at.Identity = found[0].Identity
		}
	}
	// The request itself is the oldest of those from its own place on.
	around := metrics.RequestQuery{Filter: filter, After: at, Limit: neighbourRows + 1}
	around.Range = metrics.Window(at.Time.Add(time.Hour), 2*time.Hour)
	var newer []metrics.Request
	var next *metrics.Cursor
	if err := s.fill(c, &page.frame, filter, func() (err error) {
		newer, err = s.reader.NewerRequests(ctx, around)
		return err
	}, func() (err error) {
		page.Neighbours, next, err = s.readRequests(ctx, around, neighbourRows)
		return err
	}); err != nil {
		return err
	}
	page.Neighbours.Requests = append(newer, page.Neighbours.Requests...)
	if next != nil {
		page.Older = queryLink("requests", around, "cursor", next.String())
	}
	if n := len(newer); n > 0 && newer[n-1].Identity == at.Identity {
		page.Request, page.Neighbours.Marked = &newer[n-1], newer[n-1].Identity
		earlier := metrics.RequestQuery{Filter: filter, After: at, Range: metrics.Window(at.Time, day)}
		earlier.Operation, earlier.Target = page.Request.Operation, page.Request.Target
		if page.Attempts, next, err = s.readRequests(ctx, earlier, attemptRows); err != nil {
			return err
		} else if next != nil {
			page.AllAttempts = queryLink("requests", earlier)
		}
	}
	return render(c, "request.html", page)
}
