package api

import (
	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// UnresolvedPage is the reply of GET /v1/unresolved.
type UnresolvedPage struct {
	Unresolved []retries.UnresolvedWrite `json:"unresolved"`
	// Next is the `cursor` of the next page, or nil on the last.
	Next *string `json:"next"`
}

// MountUnresolved adds GET /v1/unresolved: the writes that agents left in doubt or half done.
// config returns the durations in force, which a reload can change.
func MountUnresolved(r endpoint.Router, db *store.DB, config func() metrics.Config) {
	r.Read.GET("/v1/unresolved", Handle(func(c *gin.Context) (page UnresolvedPage, err error) {
		q := retries.UnresolvedQuery{Filter: endpoint.Filter(c), Now: r.Now()}
		if q.After, err = metrics.ParseCursor(c.Query("cursor")); err != nil {
			return page, apierror.Invalid("cursor", c.Query("cursor"), "the `next` of the page before")
		}
		if q.Limit, err = endpoint.Limit(c, 100, 1000); err != nil {
			return page, err
		}
		if q.Range, err = endpoint.Range(c, q.Now); err != nil {
			return page, err
		}
		var next *metrics.Cursor
		reader := retries.NewReader(db, config())
		if page.Unresolved, next, err = reader.Unresolved(c.Request.Context(), q); next != nil {
			page.Next = new(next.String())
		}
		return page, err
	}))
}
