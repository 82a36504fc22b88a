package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const (
	evidenceRows   = 3
	longestRetries = 3
	unresolvedRows = 10
	operationRows  = 10
	recentAlerts   = 10
	alertHistory   = 30 * day
	// patience is how long the page waits for the parts that read raw requests.
	// An agent in a storm has many, and that is when its page is needed.
	patience = 10 * time.Second
	// mostRetold is about how many requests the page reads for the stories of retries and unresolved writes.
	mostRetold = 100_000
)

type agentPage struct {
	frame
	Key      metrics.AgentKey
	Range    metrics.Range
	Alerts   []alertRow
	Silences silenceTable

	// The rest is unset if it made no request in the range.
	Agent *agentRow
	// Pins are those that cover it.
	Pins           []alerts.PlacedPin
	Operations     []operationRow
	MoreOperations bool
	Charts         agentCharts
	Retries        *retries.Pattern  // nil if it could not be read
	Unresolved     *unresolved       // likewise
	Conduct        *contract.Conduct // likewise
	// Retold is the end of the range that Retries and Unresolved cover. It is all of it, but for a very busy agent.
	Retold            metrics.Range
	RetellsOnlyTheEnd bool
}

type operationRow struct {
	Name    string
	Figures []figure
}

type unresolved struct {
	Writes []retries.UnresolvedWrite
	More   string // links to the whole list, if this is not all
}

func (s *site) agent(c *gin.Context) error {
	ctx, f := c.Request.Context(), s.bareFrame(c, "agent")
	q, err := endpoint.AgentQuery(c, f.Now)
	if err != nil {
		return err
	}
	if q.Service == "" || q.AgentID == "" {
		redirect(c, link("./", nil, "service", q.Service, "q", q.AgentID, "from", c.Query("from"), "to", c.Query("to")))
		return nil
	}
	q.Flagged = true
	key := metrics.AgentKey(q.Filter)
	page := agentPage{frame: f, Key: key, Range: q.Range}
	var found []alerts.Agent
	if err := s.fill(c, &page.frame, q.Filter, func() (err error) {
		found, _, err = s.Monitor.Agents(ctx, q)
		return err
	}, func() error {
		recent := metrics.Range{From: q.From.Add(-alertHistory), To: q.To}
		history, err := s.Monitor.Alerts(ctx, alerts.AlertQuery{Filter: q.Filter, Range: recent, Limit: recentAlerts},
			f.Now)
		page.Alerts = alertRows(history)
		return err
	}, func() error {
		silences, err := s.Monitor.ActiveSilences(ctx, f.Now)
		silences = slices.DeleteFunc(silences, func(s alerts.Silence) bool { return !s.Matches(key) })
		page.Silences = silenceTable{silences, f, &key}
		return err
	}); err != nil {
		return err
	}
	if page.Latest.IsZero() {
		return apierror.New(http.StatusNotFound, "unknown_agent",
			fmt.Sprintf("no request of %.80q on %.80q has been counted", key.AgentID, key.Service),
			"look for it in the fleet; names are case-sensitive")
	}
	if len(found) > 0 {
		page.Agent = new(s.agentRow(&found[0], q.Range))
		if err := s.readDetails(c, &page, q.JudgedAt()); err != nil {
			return err
		}
	}
	return render(c, "agent.html", page)
}

// readDetails fills in the charts, and what comes from the requests themselves.
func (s *site) readDetails(c *gin.Context, page *agentPage, judgedAt time.Time) error {
	ctx, a, filter := c.Request.Context(), page.Agent, metrics.Filter(page.Key)
	var needed, wanted errgroup.Group
	needed.Go(func() (err error) {
		page.Charts, err = s.agentCharts(c, a.Agent, page.Range)
		return err
	})
	needed.Go(func() error { return s.attachAlerts(ctx, a.Flagged, a.Service, judgedAt) })
	needed.Go(func() error { return s.readOperations(ctx, page) })
	if a.Pinned && !page.Limited() {
		needed.Go(func() (err error) {
			page.Pins, err = s.pinsOf(ctx, page.Key)
			return err
		})
	}
	for _, flag := range a.Flagged {
		if q, ok := evidenceOf(flag.Subject, &flag.Flag); ok {
			q.Limit, flag.Evidence.numbers = evidenceRows, a.Numbers
			needed.Go(func() (err error) {
				flag.Evidence.Requests, _, err = s.reader.Requests(ctx, q)
				return err
			})
		}
	}

	briefly, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	wanted.Go(func() error { return s.readConduct(briefly, page) })
	calls := retries.NewReader(s.DB, s.Numbers())
	var err error
	if page.Retold, err = s.latestOf(ctx, filter, page.Range, a.Counts[metrics.Requests]); err != nil {
		return errors.Join(err, wanted.Wait(), needed.Wait())
	}
	page.RetellsOnlyTheEnd = page.Retold.From.After(page.Range.From)
	wanted.Go(func() error {
		pattern, err := calls.Pattern(briefly, filter, page.Retold, longestRetries)
		if err == nil {
			page.Retries = pattern
		}
		return err
	})
	wanted.Go(func() error {
		over := page.Range
		query := retries.UnresolvedQuery{Filter: filter, Range: page.Retold, Now: page.Now, Limit: unresolvedRows}
		writes, next, err := calls.Unresolved(briefly, query)
		if err != nil {
			return err
		}
		if page.Unresolved = (&unresolved{Writes: writes}); next != nil || page.RetellsOnlyTheEnd {
			page.Unresolved.More = link("v1/unresolved", nil, "service", filter.Service, "agent_id", filter.AgentID,
				"from", stamp(over.From), "to", stamp(over.To))
		}
		return nil
	})
	if err := wanted.Wait(); err != nil {
		_ = c.Error(err) // for the log; the page says what it lacks
	}
	return needed.Wait()
}

// latestOf returns the last hours of a range that hold mostRetold of its requests, or all of it.
func (s *site) latestOf(ctx context.Context, f metrics.Filter, over metrics.Range, all uint64) (metrics.Range, error) {
	if all <= mostRetold {
		return over, nil
	}
	latest := over
	err := s.reader.Series(ctx, f, over.Widen(time.Hour), time.Hour, func(hour *metrics.Point) error {
		if all >= mostRetold && hour.Start.After(over.From) {
			latest.From = hour.Start
		}
		all -= min(all, hour.Counts[metrics.Requests])
		return nil
	})
	return latest, err
}

var operationColumns = [...]metrics.Count{metrics.Requests, metrics.Writes, metrics.DryRuns, metrics.DestructiveApplied}

func (s *site) readOperations(ctx context.Context, page *agentPage) error {
	n := page.Agent.Numbers
	parts, err := s.reader.Breakdown(ctx, metrics.ByOperation, n.filter, n.over, operationRows+1)
	page.MoreOperations = len(parts) > operationRows
	for _, part := range parts[:min(len(parts), operationRows)] {
		row, q := operationRow{Name: part.Name}, metrics.RequestQuery{Filter: n.filter, Range: n.over}
		n.Counts, q.Operation = part.Counts, part.Name
		for _, q.Only = range operationColumns {
			f := n.figure(q.Only)
			f.Link = queryLink("requests", q)
			row.Figures = append(row.Figures, f)
		}
		page.Operations = append(page.Operations, row)
	}
	return err
}

func (s *site) pinsOf(ctx context.Context, agent metrics.AgentKey) ([]alerts.PlacedPin, error) {
	pins, err := s.Monitor.Pins(ctx)
	return slices.DeleteFunc(pins, func(p alerts.PlacedPin) bool { return !p.Matches(agent) }), err
}

// AttemptShare is the length of a bar in the list of attempts per call.
func (p agentPage) AttemptShare(count retries.AttemptCount) string {
	return width(float64(count.Calls) / float64(p.Retries.Calls))
}
