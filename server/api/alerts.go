package api

import (
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
	"github.com/agentvitals/agentvitals/server/runbook"
)

// AlertsPage is the reply of GET /v1/alerts.
type AlertsPage struct {
	Alerts []alerts.Alert `json:"alerts"`
	// Next is the `cursor` of the next page, or nil on the last.
	Next *string `json:"next"`
}

// MountAlerts adds GET /v1/alerts: the open alerts or, given from or to, those that were open in that range.
func MountAlerts(r endpoint.Router, monitor *alerts.Monitor) {
	r.Read.GET("/v1/alerts", Handle(func(c *gin.Context) (page AlertsPage, err error) {
		q, err := alertQuery(c, r.Now())
		if err != nil {
			return page, err
		}
		limit := q.Limit
		q.Limit++
		if page.Alerts, err = monitor.Alerts(c.Request.Context(), q, r.Now()); err != nil || len(page.Alerts) <= limit {
			return page, err
		}
		page.Alerts = page.Alerts[:limit]
		page.Next = new(endpoint.WriteCursor(page.Alerts[limit-1].Place()))
		return page, err
	}))
}

// MountAcknowledgements adds POST /v1/alerts/{id}/acknowledge.
func MountAcknowledgements(r endpoint.Router, monitor *alerts.Monitor) {
	r.Admin.POST("/v1/alerts/:id/acknowledge", Handle(func(c *gin.Context) (alerts.Alert, error) {
		return r.Acknowledge(c, monitor, c.Param("id"), c.Query("comment"))
	}))
}

func alertQuery(c *gin.Context, now time.Time) (q alerts.AlertQuery, err error) {
	q.Filter, q.ID = endpoint.Filter(c), c.Query("id")
	if q.Rule, err = choice("rule", c.Query("rule"), runbook.Names()); err != nil {
		return q, err
	}
	if text := c.Query("severity"); text != "" && q.Severity.UnmarshalText([]byte(text)) != nil {
		return q, apierror.Invalid("severity", text, "notice, warning or critical")
	}
	if q.Limit, err = endpoint.Limit(c, 1000, 1000); err != nil {
		return q, err
	}
	if q.Range, err = optionalRange(c, now); err != nil {
		return q, err
	}
	return q, endpoint.ReadCursor(c, &q.After)
}

// optionalRange is Range, or the zero range if neither from nor to is given.
func optionalRange(c *gin.Context, now time.Time) (metrics.Range, error) {
	if c.Query("from") == "" && c.Query("to") == "" {
		return metrics.Range{}, nil
	}
	return endpoint.Range(c, now)
}
