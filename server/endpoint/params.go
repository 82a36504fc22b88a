package endpoint

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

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
	return metrics.ParseRange(c.Query("from"), c.Query("to"), now, Zone(c))
}

const zoneKey = "agentvitals.zone"

// SetZone records the time zone in which a request's times are read and shown.
func SetZone(c *gin.Context, zone *time.Location) { c.Set(zoneKey, zone) }

// Zone returns that zone. By default it is UTC.
func Zone(c *gin.Context) *time.Location {
	zone, _ := c.Value(zoneKey).(*time.Location)
	return cmp.Or(zone, time.UTC)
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

// AgentQuery reads the parameters service, agent_id, from and to. Phases and flags are as of `to` or, if that is yet to
// come, of now.
func AgentQuery(c *gin.Context, now time.Time) (q alerts.AgentQuery, err error) {
	q.Filter = Filter(c)
	q.Range, err = Range(c, now)
	q.Now = now
	return q, err
}

// RequestQuery reads the parameters of GET /v1/requests, but for limit.
func RequestQuery(c *gin.Context, now time.Time) (q metrics.RequestQuery, err error) {
	q.Filter = Filter(c)
	if q.Match, err = match(c); err != nil {
		return q, err
	}
	if q.Only, err = metrics.ParseCount(cmp.Or(c.Query("only"), "requests")); err != nil {
		return q, apierror.Invalid("only", c.Query("only"),
			"one of "+strings.Join(metrics.Names(metrics.AllCounts()), ", "))
	}
	if q.After, err = metrics.ParseCursor(c.Query("cursor")); err != nil {
		return q, apierror.Invalid("cursor", c.Query("cursor"), "the `next` of the page before")
	}
	q.Range, err = Range(c, now)
	return q, err
}

var statusOrClass = regexp.MustCompile(`^(0|[1-5](\d\d|xx))$`)

func match(c *gin.Context) (metrics.Match, error) {
	m := metrics.Match{
		Operation: c.Query("operation"), Target: c.Query("target"),
		Principal: c.Query("principal"), Outcome: c.Query("outcome"),
	}
	if m.Outcome != "" && !slices.Contains(metrics.Outcomes(), m.Outcome) {
		return m, apierror.Invalid("outcome", m.Outcome, "one of "+strings.Join(metrics.Outcomes(), ", "))
	}
	if text := strings.ToLower(strings.TrimSpace(c.Query("status"))); statusOrClass.MatchString(text) {
		least, _ := strconv.Atoi(strings.ReplaceAll(text, "x", "0"))
		most, _ := strconv.Atoi(strings.ReplaceAll(text, "x", "9"))
		m.Statuses = [2]uint16{uint16(least), uint16(most + 1)}
	} else if text != "" {
		return m, apierror.Invalid("status", text, "a status such as 404, a class such as 5xx, or 0 for no response")
	}
	return m, nil
}

// ReadCursor reads the parameter cursor, if there is one, on top of into.
func ReadCursor(c *gin.Context, into any) error {
	text := c.Query("cursor")
	if text == "" {
		return nil
	}
	if raw, err := base64.RawURLEncoding.DecodeString(text); err != nil || json.Unmarshal(raw, into) != nil {
		return apierror.Invalid("cursor", text, "the `next` of the page before")
	}
	return nil
}

// WriteCursor returns what ReadCursor reads, for a struct of plain values.
func WriteCursor(cursor any) string {
	raw, _ := json.Marshal(cursor)
	return base64.RawURLEncoding.EncodeToString(raw)
}
