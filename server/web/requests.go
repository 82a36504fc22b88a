package web

import (
	"context"
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

type requestsPage struct {
	frame
	Key   metrics.AgentKey // either name may be empty
	Range metrics.Range
	Total figure
	Chart *barChart // for one agent only
	Table requestTable
	// Newest and Older link to other pages of the list. JSON links to this one in the API.
	Newest, Older, JSON string
}

type requestTable struct {
	Requests []metrics.Request
	// AgentLink is set if the requests may be of several agents.
	AgentLink func(metrics.AgentKey) string
	numbers   numbers
}

// CountedAs returns a request's counts, but for the one that all are in and those that its log cannot show.
func (t requestTable) CountedAs(r metrics.Request) ([]figure, error) {
	figures, err := t.numbers.Each(r.CountedAs...)
	return slices.DeleteFunc(figures, func(f figure) bool { return f.Name == "requests" || f.ToLog != "" }), err
}

func (s *site) requests(c *gin.Context) error {
	ctx, page := c.Request.Context(), requestsPage{frame: s.bareFrame(c, "requests")}
	q, err := endpoint.RequestQuery(c, page.Now)
	if err != nil {
		return err
	}
	page.Key, page.Range = metrics.AgentKey(q.Filter), q.Range
	var next *metrics.Cursor
	reads := []func() error{func() (err error) {
		page.Table.Requests, next, err = s.reader.Requests(ctx, q)
		return err
	}, func() (err error) {
		page.Table.numbers, err = s.sum(ctx, q.Filter, q.Range)
		return err
	}}
	if q.Service == "" || q.AgentID == "" {
		page.Table.AgentLink = page.AgentLink
	} else {
		reads = append(reads, func() error {
			t, err := s.timeline(ctx, q.Filter, q.Range, 0)
			if err != nil {
				return err
			}
			drawn, err := t.bars(q.Only, partOf(q.Only))
			page.Chart = &drawn
			return err
		})
	}
	if err := s.fill(c, &page.frame, q.Filter, reads...); err != nil {
		return err
	}

	page.Total = page.Table.numbers.figure(q.Only)
	from, to := stamp(q.From), stamp(q.To)
	page.JSON = "v1/" + page.With("from", from, "to", to, "cursor", c.Query("cursor"))
	if c.Query("cursor") != "" {
		page.Newest = page.With()
	}
	if next != nil {
		page.Older = page.With("from", from, "to", to, "cursor", next.String())
	}
	return render(c, "requests.html", page)
}

// sum adds up the counts of the agents that filter matches.
func (s *site) sum(ctx context.Context, filter metrics.Filter, over metrics.Range) (numbers, error) {
	n, err := s.reader.Sum(ctx, filter, over)
	return numbers{n, filter, over}, err
}
