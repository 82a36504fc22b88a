package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
	"github.com/agentvitals/agentvitals/server/runbook"
)

type alertsPage struct {
	frame
	Tab          string
	Range        metrics.Range // of the history and the change log
	HasReceivers bool

	OpenCount int
	Alerts    []alertRow
	Changes   []alerts.Change
	Pager     pager
	Silences  silenceTable
	// Undelivered are the latest messages that were given up on, or are being tried again.
	Undelivered []notify.Delivery
}

// An alertRow is an alert, and the way to its requests at its worst.
type alertRow struct {
	alerts.Alert
	Lasted       time.Duration // if it is over
	RequestsLink string
}

func alertRows(list []alerts.Alert) (rows []alertRow) {
	for _, a := range list {
		row := alertRow{Alert: a, RequestsLink: evidenceLink(a.Subject, &a.Flag)}
		if a.ResolvedAt != nil {
			row.Lasted = a.ResolvedAt.Sub(a.FiredAt)
		}
		rows = append(rows, row)
	}
	return rows
}

type silenceTable struct {
	Silences []alerts.Silence
	Page     frame
	// about is whom the page is about, or nil on the list of all silences.
	about *metrics.AgentKey
}

// CanEnd keeps a silence that covers others too from being ended on one agent's page.
func (t silenceTable) CanEnd(s alerts.Silence) bool {
	return t.about == nil || s.Scope == alerts.ExactScope(*t.about)
}

func (s *site) alerts(c *gin.Context) (err error) {
	ctx := c.Request.Context()
	page := alertsPage{frame: s.bareFrame(c, "alerts"), Tab: cmp.Or(c.Query("tab"), "open")}
	page.HasReceivers, page.Silences.Page = s.HasReceivers(), page.frame
	if !slices.Contains([]string{"open", "history", "silences", "changes", "deliveries"}, page.Tab) {
		return apierror.Invalid("tab", page.Tab, "open, history, silences, changes or deliveries")
	}
	if page.Range, err = endpoint.Range(c, page.Now); err != nil {
		return err
	}
	q := alerts.AlertQuery{Filter: endpoint.Filter(c), Rule: rules.Name(c.Query("rule")), Limit: pageSize}
	if err := checkRule(q.Rule); err != nil {
		return err
	}
	f := page.frame
	if err := s.fill(c, &page.frame, q.Filter, func() error { return s.readTab(ctx, &page, f, q) }, func() (err error) {
		page.Silences.Silences, err = s.Monitor.ActiveSilences(ctx, f.Now)
		return err
	}, func() (err error) {
		page.Undelivered, err = s.undelivered(ctx, f.Now)
		return err
	}); err != nil {
		return err
	}
	return render(c, "alerts.html", page)
}

func checkRule(rule rules.Name) error {
	if rule != "" && !slices.Contains(runbook.Names(), rule) {
		return apierror.Invalid("rule", string(rule), "one of those on the form")
	}
	return nil
}

// readTab reads one page of the alerts or changes that the tab lists.
func (s *site) readTab(ctx context.Context, page *alertsPage, f frame, q alerts.AlertQuery) (err error) {
	if page.OpenCount, _, err = s.Monitor.CountAlerts(ctx, q); err != nil {
		return err
	}
	total := page.OpenCount
	switch page.Tab {
	case "open":
		q.WorstFirst = true
	case "history":
		q.Range = page.Range
		if total, _, err = s.Monitor.CountAlerts(ctx, q); err != nil {
			return err
		}
	case "changes":
		changes, err := s.Monitor.Changes(ctx, page.Range)
		page.Changes, page.Pager = paginate(f, changes)
		return err
	default:
		return nil
	}
	page.Pager = pagerOf(f, total)
	q.Offset = page.Pager.First - 1
	list, err := s.Monitor.Alerts(ctx, q, f.Now)
	page.Alerts = alertRows(list)
	return err
}

func (s *site) undelivered(ctx context.Context, now time.Time) (all []notify.Delivery, err error) {
	for _, status := range []string{notify.Pending, notify.Failed} {
		deliveries, _, err := notify.Deliveries(ctx, s.DB, notify.DeliveryQuery{
			From: time.Unix(0, 0), To: metrics.Window(now, 0).To, Status: status, Limit: pageSize,
		})
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(deliveries, func(d notify.Delivery) bool { return d.Error == "" })...)
	}
	return all, nil
}
