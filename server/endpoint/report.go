package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/reports"
)

// mostReportedAgents bounds a report on demand, which takes about 20 KB for each agent.
const mostReportedAgents = 10_000

// ReportPolicy is the Content-Security-Policy of a reply that holds a report. The report's
// own policy narrows it to its one style sheet, whichever version stored it.
const ReportPolicy = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; " +
	"frame-ancestors 'none'"

// Report builds the report that the parameters of GET /v1/reports/weekly ask for.
func (r Router) Report(c *gin.Context, reporter reports.Reporter, config reports.Config) (*reports.Report, error) {
	q := reports.Query{Filter: Filter(c), Agents: c.Query("agents"), Now: r.Now()}
	zone, err := reports.ParseZone(cmp.Or(c.Query("tz"), config.TimeZone))
	if err != nil {
		return nil, apierror.Invalid("tz", c.Query("tz"), "a time zone such as UTC or Asia/Seoul")
	}
	if q.Period, err = period(c, q.Now, zone); err != nil {
		return nil, err
	}
	q.MostAgents = mostReportedAgents
	report, err := reporter.Build(c.Request.Context(), q)
	if errors.Is(err, reports.ErrTooManyAgents) {
		err = apierror.New(http.StatusServiceUnavailable, "read_too_large",
			fmt.Sprintf("a report on demand covers at most %d agents", mostReportedAgents),
			"narrow it to a service, a vendor or a pattern of agents, or read the stored report of a finished week")
	}
	return report, err
}

func period(c *gin.Context, now time.Time, zone *time.Location) (reports.Period, error) {
	name, from, to := c.Query("week"), c.Query("from"), c.Query("to")
	switch {
	case name == "" && from+to == "":
		return reports.WeekOf(now, zone).Previous(), nil
	case name == "":
		return reports.ParseRange(from, to, now, zone)
	case from+to != "":
		return reports.Period{}, apierror.Invalid("week", name, "nothing when there is a `from` or a `to`")
	}
	week, err := reports.ParseWeek(name, zone)
	if err != nil || now.Before(week.From) {
		return week, InvalidWeek(name)
	}
	return week, nil
}

// InvalidWeek refuses the name of a week.
func InvalidWeek(name string) error {
	return apierror.Invalid("week", name, "an ISO week that has begun, such as 2026-W52")
}
