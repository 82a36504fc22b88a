package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

type alertsPage struct {
	frame
	Tab          string
	Range        metrics.Range // of the history
	HasReceivers bool
	SignIn       string

	OpenCount int
	Alerts    []alertRow
	Pager     pager
	Silences  silenceTable
	// Undelivered are the latest messages that were given up on, or are being tried again.
	Undelivered []notify.Delivery
}

type silenceTable struct {
	Silences []alerts.Silence
	Admin    bool
	// ReturnTo is the agent on whose page the table is, if any.
	ReturnTo metrics.AgentKey
}

func (s *site) alerts(c *gin.Context) (err error) {
	ctx, filter := c.Request.Context(), endpoint.Filter(c)
	page := alertsPage{frame: s.bareFrame(c, "alerts"), Tab: cmp.Or(c.Query("tab"), "open"),
		HasReceivers: s.HasReceivers(), SignIn: signInLink(metrics.AgentKey{})}
	if !slices.Contains([]string{"open", "history", "silences", "deliveries"}, page.Tab) {
		return apierror.Invalid("tab", page.Tab, "open, history, silences or deliveries")
	}
	if page.Range, err = endpoint.Range(c, page.Now); err != nil {
		return err
	}
	var list []alerts.Alert
	if err := s.fill(c, &page.frame, filter, func() (err error) {
		if page.Tab == "history" {
			list, err = s.Monitor.Alerts(ctx, alerts.AlertQuery{Filter: filter, Range: page.Range}, page.Now)
		}
		return err
	}, func() (err error) {
		page.Silences.Admin = page.Admin
		page.Silences.Silences, err = s.Monitor.ActiveSilences(ctx, page.Now)
		return err
	}, func() error {
		for _, status := range []string{notify.Pending, notify.Failed} {
			deliveries, _, err := notify.Deliveries(ctx, s.DB, notify.DeliveryQuery{
				From: time.Unix(0, 0), To: metrics.Window(page.Now, 0).To, Status: status, Limit: pageSize})
			if err != nil {
				return err
			}
			page.Undelivered = append(page.Undelivered, slices.DeleteFunc(deliveries, func(d notify.Delivery) bool { return d.Error == "" })...)
		}
		return nil
	}); err != nil {
		return err
	}

	open := slices.DeleteFunc(slices.Clone(page.Open), func(a alerts.Alert) bool { return !matches(filter, a.AgentKey) })
	if page.OpenCount = len(open); page.Tab == "open" {
		list = open
		slices.SortStableFunc(list, func(a, b alerts.Alert) int { return cmp.Compare(b.Severity, a.Severity) })
	}
	list, page.Pager = paginate(page.frame, list)
	page.Alerts = alertRows(list)
	return render(c, "alerts.html", page)
}

// alert is where a notification's link leads: to the agent's page if the alert has one, and else to the list.
func (s *site) alert(c *gin.Context) error {
	now, to := s.router.Now(), "alerts"
	ever := metrics.Range{From: now.AddDate(-20, 0, 0), To: metrics.Window(now, 0).To}
	found, err := s.Monitor.Alerts(c.Request.Context(), alerts.AlertQuery{ID: c.Query("id"), Range: ever, Limit: 1}, now)
	if err != nil {
		return err
	}
	if len(found) == 1 && found[0].ID == c.Query("id") && found[0].AgentID != "" {
		to = alertRows(found)[0].AgentLink
	}
	c.Header("Location", to) // which http.Redirect would make absolute
	c.Status(http.StatusFound)
	return nil
}
