package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// HoldList is the reply of GET /v1/holds.
type HoldList struct {
	Holds []rules.Hold `json:"holds"`
}

// MountHolds adds GET and POST /v1/holds, and DELETE /v1/holds/{id}.
func MountHolds(r endpoint.Router, b *brake.Brake, monitor *alerts.Monitor) {
	r.Read.GET("/v1/holds", Handle(func(c *gin.Context) (list HoldList, err error) {
		now, about := r.Now(), rules.Subject{Principal: c.Query("principal")}
		about.Service, about.AgentID = c.Query("service"), c.Query("agent_id")
		over, err := optionalRange(c, now)
		if err != nil {
			return list, err
		}
		log, err := monitor.HoldLog(c.Request.Context())
		if err != nil {
			return list, err
		}
		list.Holds = log.Where(func(h *rules.Hold) bool {
			if over.To.IsZero() {
				return h.Concerns(about) && now.Before(h.End())
			}
			return h.Concerns(about) && h.CreatedAt.Before(over.To) && h.End().After(over.From)
		})
		return list, nil
	}))

	r.Admin.POST("/v1/holds", Handle(func(c *gin.Context) (hold rules.Hold, err error) {
		var order brake.Order
		if err := Bind(c, &order); err != nil {
			return hold, err
		}
		if hold, err = b.Add(c.Request.Context(), r.Author(c), &order); err == nil {
			c.Status(http.StatusCreated)
		}
		return hold, err
	}))

	r.Admin.DELETE("/v1/holds/:id", Handle(func(c *gin.Context) (rules.Hold, error) {
		return b.Release(c.Request.Context(), r.Author(c), c.Param("id"), c.Query("comment"))
	}))
}
