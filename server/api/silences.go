package api

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/server/endpoint"
	"github.com/agentvitals/agentvitals/server/runbook"
)

// SilenceList is the reply of GET /v1/silences.
type SilenceList struct {
	Silences []alerts.Silence `json:"silences"`
}

// SilenceRequest is the body of POST /v1/silences.
type SilenceRequest struct {
	alerts.Scope
	Rule string `json:"rule"`
	// Until is an RFC 3339 time, or a duration from now such as 2h.
	Until   string `json:"until"`
	Comment string `json:"comment"`
}

// MountSilences adds GET and POST /v1/silences, and DELETE /v1/silences/{id}.
func MountSilences(r endpoint.Router, monitor *alerts.Monitor) {
	r.Read.GET("/v1/silences", Handle(func(c *gin.Context) (list SilenceList, err error) {
		over, err := optionalRange(c, r.Now())
		switch {
		case err != nil:
		case over.To.IsZero():
			list.Silences, err = monitor.ActiveSilences(c.Request.Context(), r.Now())
		default:
			list.Silences, err = monitor.Silences(c.Request.Context(), over)
		}
		return list, err
	}))

	r.Admin.POST("/v1/silences", Handle(func(c *gin.Context) (silence alerts.Silence, err error) {
		var body SilenceRequest
		if err := Bind(c, &body); err != nil {
			return silence, err
		}
		if silence, err = body.silence(r.Now()); err != nil {
			return silence, err
		}
		c.Status(http.StatusCreated)
		return monitor.CreateSilence(c.Request.Context(), r.Author(c), silence)
	}))

	r.Admin.DELETE("/v1/silences/:id", Handle(func(c *gin.Context) (alerts.Silence, error) {
		silence, err := monitor.EndSilence(c.Request.Context(), r.Author(c), c.Param("id"), c.Query("comment"))
		if errors.Is(err, alerts.ErrNoSuchSilence) {
			err = apierror.New(http.StatusNotFound, "silence_not_found",
				fmt.Sprintf("no silence has the id %.80q", c.Param("id")),
				"take the id from GET /v1/silences or `agentvitals silence list`")
		}
		return silence, err
	}))
}

func (r SilenceRequest) silence(now time.Time) (s alerts.Silence, err error) {
	// A misspelt rule would silence nothing, and nobody would know until the page came.
	matches := func(rule rules.Name) bool { return pattern.Match(r.Rule, string(rule)) }
	if !slices.ContainsFunc(runbook.Names(), matches) {
		return s, apierror.Invalid("rule", r.Rule, oneOf(runbook.Names())+", or a pattern that matches some")
	}
	until, err := time.Parse(time.RFC3339, r.Until)
	if length, notDuration := model.ParseDuration(r.Until); notDuration == nil {
		until, err = now.Add(time.Duration(length)), nil
	}
	if err != nil || !until.After(now) || until.Year() > 2100 {
		return s, apierror.Invalid("until", r.Until, "a time in the future and before 2101, such as "+
			now.UTC().Add(2*time.Hour).Format(time.RFC3339)+", or how long from now, such as 2h or 7d")
	}
	return alerts.Silence{Scope: r.Scope, Rule: r.Rule, Until: until, Comment: r.Comment}, nil
}
