package api

import (
	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// AdviceList is the reply of GET /v1/operations.
type AdviceList struct {
	Services []contract.Advice `json:"services"`
	metrics.Range
}

// ConductList is the reply of GET /v1/conduct.
type ConductList struct {
	Agents []contract.Conduct `json:"agents"`
	metrics.Range
}

// MountContract adds GET /v1/operations, which says what each API's owner should change, and GET /v1/conduct,
// which says what an agent ran into. reader follows the configuration.
func MountContract(r endpoint.Router, reader func() contract.Reader) {
	r.Read.GET("/v1/operations", Handle(func(c *gin.Context) (list AdviceList, err error) {
		limit, err := endpoint.Limit(c, 20, 500)
		if err != nil {
			return list, err
		}
		if list.Range, err = endpoint.Range(c, r.Now()); err != nil {
			return list, err
		}
		list.Services, err = reader().Advice(c.Request.Context(), c.Query("service"), list.Range, limit)
		return list, err
	}))
	r.Read.GET("/v1/conduct", Handle(func(c *gin.Context) (list ConductList, err error) {
		filter := endpoint.Filter(c)
		if filter.AgentID == "" {
			return list, apierror.Invalid("agent_id", "", "the id of an agent")
		}
		if list.Range, err = endpoint.Range(c, r.Now()); err != nil {
			return list, err
		}
		list.Agents, err = reader().Conduct(c.Request.Context(), filter, list.Range)
		return list, err
	}))
}
