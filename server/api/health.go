package api

import (
	"cmp"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// Health is the reply of GET /v1/health.
type Health struct {
	Status   string           `json:"status"` // "ok", "warning" or "critical"
	Problems []health.Problem `json:"problems"`
}

// MountHealth adds GET /v1/health: the ways in which this instance is failing to watch. It needs no database.
func MountHealth(r endpoint.Router, current func() []health.Problem) {
	r.Read.GET("/v1/health", Handle(func(*gin.Context) (Health, error) {
		problems := append([]health.Problem{}, current()...)
		return Health{cmp.Or(health.Severity(problems), "ok"), problems}, nil
	}))
}
