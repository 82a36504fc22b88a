package api

import (
	"cmp"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
)

// RequestsPage is the reply of GET /v1/requests.
type RequestsPage struct {
	Requests []metrics.Request `json:"requests"`
	// Next is the `cursor` of the next page, or nil on the last.
	Next *string `json:"next"`
}

// MountRequests adds GET /v1/requests: the requests behind a number.
func MountRequests(r Router, reader *metrics.Reader) {
	r.Read.GET("/v1/requests", Handle(func(c *gin.Context) (page RequestsPage, err error) {
		query, err := RequestQuery(c, r.Now())
		if err != nil {
			return page, err
		}
		var next *metrics.Cursor
		if page.Requests, next, err = reader.Requests(c.Request.Context(), query); next != nil {
			page.Next = new(next.String())
		}
		return page, err
	}))
}

// RequestQuery reads the parameters of GET /v1/requests.
func RequestQuery(c *gin.Context, now time.Time) (q metrics.RequestQuery, err error) {
	q.Filter = Filter(c)
	if q.Only, err = metrics.ParseCount(cmp.Or(c.Query("only"), "requests")); err != nil {
		return q, apierror.Invalid("only", c.Query("only"), "one of "+strings.Join(metrics.Names(metrics.AllCounts()), ", "))
	}
	if q.After, err = metrics.ParseCursor(c.Query("cursor")); err != nil {
		return q, apierror.Invalid("cursor", c.Query("cursor"), "the `next` of the page before")
	}
	if q.Limit, err = Limit(c, 100, 1000); err != nil {
		return q, err
	}
	q.Range, err = Range(c, now)
	return q, err
}
