package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/erasure"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// ErasureRequest is the body of POST /v1/erasure.
type ErasureRequest struct {
	erasure.Subject
	RemoveReports bool   `json:"remove_reports"`
	Comment       string `json:"comment"`
}

// MountErasure adds GET /v1/erasure, which says what would go, and POST /v1/erasure, which asks that it does.
// damagedSpoolFiles counts those of this instance.
func MountErasure(r endpoint.Router, eraser erasure.Eraser, damagedSpoolFiles func() int) {
	r.Admin.GET("/v1/erasure", Handle(func(c *gin.Context) (plan erasure.Plan, err error) {
		s := erasure.Subject{Service: c.Query("service"), AgentID: c.Query("agent_id"), Principal: c.Query("principal")}
		if err := checkSubject(s); err != nil {
			return plan, err
		}
		if plan, err = eraser.Plan(c.Request.Context(), s, r.Now()); damagedSpoolFiles() > 0 {
			plan.Unsearched = append(plan.Unsearched, "spool/*.damaged")
		}
		return plan, err
	}))

	r.Admin.POST("/v1/erasure", Handle(func(c *gin.Context) (request alerts.Change, err error) {
		var body ErasureRequest
		if err := Bind(c, &body); err != nil {
			return request, err
		}
		if err := checkSubject(body.Subject); err != nil {
			return request, err
		}
		c.Status(http.StatusAccepted)
		return eraser.Request(c.Request.Context(), r.Author(c), body.Subject, body.RemoveReports, body.Comment)
	}))
}

func checkSubject(s erasure.Subject) error {
	if err := s.Validate(); err != nil {
		return apierror.New(http.StatusBadRequest, "invalid_parameter", "it is not clear whom to erase", err.Error())
	}
	return nil
}
