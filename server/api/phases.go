package api

import (
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// PinList is the reply of GET /v1/phases.
type PinList struct {
	Pins []alerts.PlacedPin `json:"pins"`
}

// PhaseRequest is the body of PUT /v1/phases.
type PhaseRequest struct {
	alerts.Pin
	// Existing pins the matching agents that are known now, and no future ones.
	Existing bool   `json:"existing"`
	Comment  string `json:"comment"`
}

// MountPhases adds GET and PUT /v1/phases. PUT replies with its entry in the change log.
func MountPhases(r endpoint.Router, monitor *alerts.Monitor) {
	r.Read.GET("/v1/phases", Handle(func(c *gin.Context) (list PinList, err error) {
		list.Pins, err = monitor.Pins(c.Request.Context())
		return list, err
	}))

	r.Admin.PUT("/v1/phases", Handle(func(c *gin.Context) (change alerts.Change, err error) {
		var body PhaseRequest
		if err := Bind(c, &body); err != nil {
			return change, err
		}
		if allowed := append(rules.Phases(), alerts.Auto); !slices.Contains(allowed, body.Phase) {
			return change, apierror.Invalid("phase", string(body.Phase), oneOf(allowed))
		}
		if body.Existing {
			return monitor.PinExisting(c.Request.Context(), r.Author(c), body.Pin, body.Comment)
		}
		return monitor.Pin(c.Request.Context(), r.Author(c), body.Pin, body.Comment)
	}))
}
