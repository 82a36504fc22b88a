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
		report, err := r.Report(c, reporter, config)
		if err != nil {
			return "", nil, err
		}
		body, err := report.Render(format)
		return cmp.Or(report.Name, report.From.Format("2006-01-02-1504")), body, err
	}))

	r.Read.GET("/v1/reports", Handle(func(c *gin.Context) (page ReportsPage, err error) {
		page.Reports, err = archive.List(c.Request.Context())
		return page, err
	}))

	r.Read.GET("/v1/reports/stored/:week",
		sendReport(func(c *gin.Context, format reports.Format) (string, []byte, error) {
			week, err := reports.ParseWeek(c.Param("week"), time.UTC)
			if err != nil {
				return "", nil, endpoint.InvalidWeek(c.Param("week"))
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
		c.Header("Content-Security-Policy", endpoint.ReportPolicy)
		c.Header("Content-Disposition", fmt.Sprintf(`inline; filename="agentvitals-%s.%s"`, week, format))
		c.Header("Cache-Control", "no-store")
		c.Data(http.StatusOK, format.MediaType(), body)
	}
}
