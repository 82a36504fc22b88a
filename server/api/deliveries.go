package api

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// DeliveriesPage is the reply of GET /v1/deliveries.
type DeliveriesPage struct {
	Deliveries []notify.Delivery `json:"deliveries"`
	// Next is the `cursor` of the next page, or nil on the last.
	Next *string `json:"next"`
}

// TestResults is the reply of POST /v1/alerts/test.
type TestResults struct {
	Results []notify.TestResult `json:"results"`
}

// MountDeliveries adds GET /v1/deliveries.
func MountDeliveries(r endpoint.Router, db *store.DB) {
	r.Read.GET("/v1/deliveries", Handle(func(c *gin.Context) (page DeliveriesPage, err error) {
		query, err := deliveryQuery(c, r.Now())
		if err != nil {
			return page, err
		}
		var next uint64
		if page.Deliveries, next, err = notify.Deliveries(c.Request.Context(), db, query); next != 0 {
			page.Next = new(strconv.FormatUint(next, 10))
		}
		return page, err
	}))
}

// MountReceiverTest adds POST /v1/alerts/test. It needs no database.
func MountReceiverTest(r endpoint.Router, outbox *notify.Outbox) {
	r.Admin.POST("/v1/alerts/test", Handle(func(c *gin.Context) (reply TestResults, err error) {
		name := c.Query("receiver")
		switch reply.Results = outbox.Test(c.Request.Context(), name, endpoint.Caller(c).Name); {
		case len(reply.Results) > 0:
			return reply, nil
		case name != "":
			return reply, apierror.New(http.StatusNotFound, "unknown_receiver",
				fmt.Sprintf("no receiver is named %.80q", name),
				"give a name from `receivers` in the configuration, or none to test them all")
		}
		return reply, apierror.New(http.StatusConflict, "no_receivers",
			"no receiver is configured, so alerts reach nobody",
			"start the service with --webhook URL, or add `receivers` to its configuration")
	}))
}

func deliveryQuery(c *gin.Context, now time.Time) (q notify.DeliveryQuery, err error) {
	q.Status, q.Receiver, q.Service, q.AlertID = c.Query("status"), c.Query("receiver"), c.Query("service"),
		c.Query("alert_id")
	if _, err := choice("status", q.Status, notify.Statuses()); err != nil {
		return q, err
	}
	if q.Cursor, err = strconv.ParseUint(cmp.Or(c.Query("cursor"), "0"), 10, 64); err != nil {
		return q, apierror.Invalid("cursor", c.Query("cursor"), "the `next` of the page before")
	}
	if q.Limit, err = endpoint.Limit(c, 100, 1000); err != nil {
		return q, err
	}
	span, err := endpoint.Range(c, now)
	q.From, q.To = span.From, span.To
	if c.Query("from") == "" {
		// Not the usual day: a message fails for good only days after it was queued.
		q.From = time.Unix(0, 0)
	}
	return q, err
}
