package api

import (
	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// RequestsPage is the reply of GET /v1/requests.
type RequestsPage struct {
	Requests []metrics.Request `json:"requests"`
	// Next is the `cursor` of the next page, or nil on the last.
	Next *string `json:"next"`
}

// MountRequests adds GET /v1/requests: the requests behind a number.
func MountRequests(r endpoint.Router, reader *metrics.Reader) {
	r.Read.GET("/v1/requests", Handle(func(c *gin.Context) (page RequestsPage, err error) {
		query, err := endpoint.RequestQuery(c, r.Now())
		if err != nil {
			return page, err
		}
		if query.Limit, err = endpoint.Limit(c, 100, 1000); err != nil {
			return page, err
		}
		var next *metrics.Cursor
		if page.Requests, next, err = reader.Requests(c.Request.Context(), query); next != nil {
			page.Next = new(next.String())
		}
		return page, err
	}))
}
