package api

import (
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// ChangeList is the reply of GET /v1/changes.
type ChangeList struct {
	Changes []alerts.Change `json:"changes"`
}

// MountChanges adds GET /v1/changes: who silenced or pinned what, in a range or else in the last 30 days.
func MountChanges(r endpoint.Router, monitor *alerts.Monitor) {
	r.Read.GET("/v1/changes", Handle(func(c *gin.Context) (list ChangeList, err error) {
		over, err := optionalRange(c, r.Now())
		if err != nil {
			return list, err
		}
		if over.To.IsZero() {
			over = metrics.Window(r.Now(), 30*24*time.Hour)
		}
		list.Changes, err = monitor.Changes(c.Request.Context(), over)
		return list, err
	}))
}
