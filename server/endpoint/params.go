package endpoint

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
)

// Filter reads the parameters service and agent_id.
func Filter(c *gin.Context) metrics.Filter {
	return metrics.Filter{Service: c.Query("service"), AgentID: c.Query("agent_id")}
}

// Range reads the parameters from and to, and widens them to whole minutes.
// By default it is the 24 hours that end with the present minute.
func Range(c *gin.Context, now time.Time) (metrics.Range, error) {
	r := metrics.Window(now, 0)
	var err error
	if r.To, err = Time(c, "to", now, r.To); err != nil {
		return r, err
	}
	r = r.Widen(time.Minute)
	if r.From, err = Time(c, "from", metrics.Window(now, 0).To, r.To.Add(-24*time.Hour)); err != nil {
		return r, err
	}
	if !r.From.Before(r.To) {
		return r, apierror.Invalid("from", c.Query("from"), "a time before `to`")
	}
	return r.Widen(time.Minute), nil
}

// Time reads a parameter that is an RFC 3339 time, or a duration before now such as 6h or 7d.
func Time(c *gin.Context, name string, now, fallback time.Time) (time.Time, error) {
	text := c.Query(name)
	if text == "" {
		return fallback, nil
	}
	// In a query, the "+" of a zone that was not escaped arrives as a space.
	t, err := time.Parse(time.RFC3339, strings.Replace(text, " ", "+", 1))
	if ago, notDuration := model.ParseDuration(text); notDuration == nil {
		t, err = now.Add(-time.Duration(ago)), nil
	}
	if err != nil || t.Year() < 1971 || t.Year() > 2100 { // ClickHouse's DateTime would wrap around
		return t, apierror.Invalid(name, text, "a time such as 2026-12-01T09:00:00Z, or how long ago, such as 6h or 7d")
	}
	return t.UTC(), nil
}

// Limit reads the parameter limit, which may be from 1 to most.
func Limit(c *gin.Context, fallback, most int) (int, error) {
	text := c.DefaultQuery("limit", strconv.Itoa(fallback))
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > most {
		return 0, apierror.Invalid("limit", text, fmt.Sprintf("a number from 1 to %d", most))
	}
	return limit, nil
}

// AgentQuery reads the parameters service, agent_id, from and to. Phases and flags are as of `to` or, if that is yet to come, of now.
func AgentQuery(c *gin.Context, now time.Time) (q alerts.AgentQuery, err error) {
	q.Filter = Filter(c)
	q.Range, err = Range(c, now)
	q.Now = now
	return q, err
}

// RequestQuery reads the parameters of GET /v1/requests.
func RequestQuery(c *gin.Context, now time.Time) (q metrics.RequestQuery, err error) {
	q.Filter, q.Principal = Filter(c), c.Query("principal")
	if q.Only, err = metrics.ParseCount(cmp.Or(c.Query("only"), "requests")); err != nil {
		return q, apierror.Invalid("only", c.Query("only"), "one of "+strings.Join(metrics.Names(metrics.AllCounts()), ", "))
	}
	if q.After, err = metrics.ParseCursor(c.Query("cursor")); err != nil {
		return q, apierror.Invalid("cursor", c.Query("cursor"), "the `next` of the page before")
	}
	if q.Limit, err = Limit(c, 100, 1000); err != nil {
		return q, err
	}
	q.Range, err = Range(c, now)
	return q, err
}
