package api

import (
	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// MountRetries adds GET /v1/retries: one agent's attempts per call, and the gaps between them.
// config returns the durations in force, which a reload can change.
func MountRetries(r endpoint.Router, db *store.DB, config func() metrics.Config) {
	r.Read.GET("/v1/retries", Handle(func(c *gin.Context) (*retries.Pattern, error) {
		filter := endpoint.Filter(c)
		if filter.AgentID == "" {
			return nil, apierror.Invalid("agent_id", "", "the id of one agent, as /v1/agents lists it")
		}
		longest, err := endpoint.Limit(c, 10, 1000)
		if err != nil {
			return nil, err
		}
		over, err := endpoint.Range(c, r.Now())
		if err != nil {
			return nil, err
		}
		return retries.NewReader(db, config()).Pattern(c.Request.Context(), filter, over, longest)
	}))
}
