package endpoint

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/degraded"
)

// Alert returns the alert with an id, open or not.
func (r Router) Alert(c *gin.Context, monitor *alerts.Monitor, id string) (alerts.Alert, error) {
	found, err := monitor.Alerts(c.Request.Context(), alerts.AlertQuery{ID: id, Limit: 1}, r.Now())
	if err != nil {
		return alerts.Alert{}, err
	}
	if len(found) == 0 || id == "" {
		return alerts.Alert{}, apierror.New(http.StatusNotFound, "alert_not_found",
			fmt.Sprintf("no alert has the id %.80q", id), "take the id from the list of alerts")
	}
	return found[0], nil
}

// Acknowledge acknowledges an alert in the caller's name.
func (r Router) Acknowledge(c *gin.Context, monitor *alerts.Monitor, id, comment string) (alerts.Alert, error) {
	alert, err := r.Alert(c, monitor, id)
	if err != nil {
		return alert, err
	}
	if alert.Rule == degraded.Rule {
		return alert, apierror.New(http.StatusConflict, "cannot_acknowledge",
			"monitor_degraded is sent without the database, so it cannot be acknowledged",
			"silence it with `agentvitals silence add --rule monitor_degraded --for 2h`")
	}
	if alert, err = monitor.Acknowledge(c.Request.Context(), r.Author(c), id, comment); errors.Is(err,
		alerts.ErrResolved) {
		err = apierror.New(http.StatusConflict, "alert_resolved", "the alert has resolved, so it will not be repeated",
			"there is nothing left to acknowledge")
	}
	return alert, err
}
