package api

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// ReportsPage is the reply of GET /v1/reports.
type ReportsPage struct {
	Reports []reports.Stored `json:"reports"`
}

// MountReports adds the weekly report, as of now and as it was stored. current follows the configuration.
func MountReports(r endpoint.Router, archive reports.Archive, current func() (reports.Reporter, reports.Config)) {
	r.Read.GET("/v1/reports/weekly", sendReport(func(c *gin.Context, format reports.Format) (string, []byte, error) {
		reporter, config := current()
		q, err := reportQuery(c, config, r.Now())
		if err != nil {
			return "", nil, err
		}
		report, err := reporter.Build(c.Request.Context(), q)
		if err != nil {
			return "", nil, err
		}
		body, err := report.Render(format)
		return q.Week.Name, body, err
	}))

	r.Read.GET("/v1/reports", Handle(func(c *gin.Context) (page ReportsPage, err error) {
		page.Reports, err = archive.List(c.Request.Context())
		return page, err
	}))

	r.Read.GET("/v1/reports/stored/:week", sendReport(func(c *gin.Context, format reports.Format) (string, []byte, error) {
		week, err := reports.ParseWeek(c.Param("week"), time.UTC)
		if err != nil {
			return "", nil, invalidWeek(c.Param("week"))
		}
		body, err := archive.Read(c.Request.Context(), week.Name, format)
		if errors.Is(err, reports.ErrNotStored) {
			err = apierror.New(http.StatusNotFound, "report_not_stored", "no report is stored for "+week.Name,
				"`agentvitals report --list` and /v1/reports list those that are")
		}
		return week.Name, body, err
	}))
}

// sendReport replies with a report that takes the parameter format.
func sendReport(produce func(*gin.Context, reports.Format) (week string, body []byte, err error)) gin.HandlerFunc {
	return func(c *gin.Context) {
		format, err := choice("format", cmp.Or(c.Query("format"), string(reports.JSON)), reports.Formats())
		var week string
		var body []byte
		if err == nil {
			week, body, err = produce(c, format)
		}
		if err != nil {
			endpoint.Fail(c, err)
			return
		}
		// The page's own policy narrows this to its one style sheet, whichever version stored it.
		c.Header("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		c.Header("Content-Disposition", fmt.Sprintf(`inline; filename="agentvitals-%s.%s"`, week, format))
		c.Header("Cache-Control", "no-store")
		c.Data(http.StatusOK, format.MediaType(), body)
	}
}

func reportQuery(c *gin.Context, config reports.Config, now time.Time) (q reports.Query, err error) {
	zone, err := reports.ParseZone(cmp.Or(c.Query("tz"), config.TimeZone))
	if err != nil {
		return q, apierror.Invalid("tz", c.Query("tz"), "a time zone such as UTC or Asia/Seoul")
	}
	q = reports.Query{Week: reports.WeekOf(now, zone).Previous(), Filter: endpoint.Filter(c), Now: now}
	if name := c.Query("week"); name != "" {
		if q.Week, err = reports.ParseWeek(name, zone); err != nil || now.Before(q.Week.From) {
			return q, invalidWeek(name)
		}
	}
	return q, nil
}

func invalidWeek(name string) error {
	return apierror.Invalid("week", name, "an ISO week that has begun, such as 2026-W52")
}
