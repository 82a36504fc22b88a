package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
)

const (
	evidenceRows   = 3
	longestRetries = 3
	unresolvedRows = 10
	recentAlerts   = 10
	alertHistory   = 30 * day
	// patience is how long the page waits for the parts that read raw requests.
	// An agent in a storm has many, and that is when its page is needed.
	patience = 10 * time.Second
)

type agentPage struct {
	frame
	Key   metrics.AgentKey
	Range metrics.Range
	// Past is set if the range ends before now, and so flags are as they were then.
	Past     bool
	Alerts   []alertRow
	Silences silenceTable
	SignIn   string

	// The rest is unset if it made no request in the range.
	Agent      *agentRow
	Charts     agentCharts
	Retries    *retries.Pattern // nil if it could not be read
	Unresolved *unresolved      // likewise
}

type unresolved struct {
	Writes []retries.UnresolvedWrite
	More   string // links to the whole list, if this is not all
}

func (s *site) agent(c *gin.Context) error {
	ctx, f := c.Request.Context(), s.bareFrame(c, "agent")
	q, err := agentQuery(c, f.Now)
	if err != nil {
		return err
	}
	if q.Service == "" || q.AgentID == "" {
		redirect(c, link("./", nil, "service", q.Service, "q", q.AgentID, "from", c.Query("from"), "to", c.Query("to")))
		return nil
	}
	key := metrics.AgentKey(q.Filter)
	page := agentPage{frame: f, Key: key, Range: q.Range, Past: q.At.Before(f.Now), SignIn: signInLink(key)}
	var found []alerts.Agent
	if err := s.fill(c, &page.frame, q.Filter, func() (err error) {
		found, _, err = s.Monitor.Agents(ctx, q)
		return err
	}, func() error {
		recent := metrics.Range{From: q.From.Add(-alertHistory), To: q.To}
		history, err := s.Monitor.Alerts(ctx, alerts.AlertQuery{Filter: q.Filter, Range: recent, Limit: recentAlerts}, f.Now)
		page.Alerts = alertRows(history)
		return err
	}, func() error {
		silences, err := s.Monitor.ActiveSilences(ctx, f.Now)
		page.Silences = silenceTable{slices.DeleteFunc(silences, func(s alerts.Silence) bool { return !s.Matches(key) }), f.Admin, key}
		return err
	}); err != nil {
		return err
	}
	if page.Latest.IsZero() {
		return apierror.New(http.StatusNotFound, "unknown_agent", fmt.Sprintf("no request of %.80q on %.80q has been counted", key.AgentID, key.Service),
			"look for it in the fleet; names are case-sensitive")
	}
	if len(found) > 0 {
		page.Agent = new(s.agentRow(&found[0], q, page.frame))
		if err := s.readDetails(c, &page, q.At); err != nil {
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
		page.Charts, err = s.agentCharts(ctx, a.Agent, page.Range)
		return err
	})
	for i := range a.Flagged {
		flag := &a.Flagged[i]
		flag.Evidence.numbers = a.Numbers
		needed.Go(func() error {
			only, err := metrics.ParseCount(flag.Only)
			if err != nil {
				return err
			}
			flag.Evidence.Requests, _, err = s.reader.Requests(ctx, metrics.RequestQuery{
				Filter: filter, Range: metrics.Window(judgedAt, time.Duration(flag.Window)), Only: only, Limit: evidenceRows})
			return err
		})
	}

	briefly, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	calls := retries.NewReader(s.DB, s.Numbers())
	wanted.Go(func() error {
		pattern, err := calls.Pattern(briefly, filter, page.Range, longestRetries)
		if err == nil {
			page.Retries = pattern
		}
		return err
	})
	wanted.Go(func() error {
		over := page.Range
		query := retries.UnresolvedQuery{Filter: filter, Range: over, Now: page.Now, Limit: unresolvedRows}
		writes, next, err := calls.Unresolved(briefly, query)
		if err != nil {
			return err
		}
		if page.Unresolved = (&unresolved{Writes: writes}); next != nil {
			page.Unresolved.More = link("v1/unresolved", nil, "service", filter.Service, "agent_id", filter.AgentID, "from", stamp(over.From), "to", stamp(over.To))
		}
		return nil
	})
	if err := wanted.Wait(); err != nil {
		_ = c.Error(err) // for the log; the page says what it lacks
	}
	return needed.Wait()
}

// AttemptShare is the length of a bar in the list of attempts per call.
func (p agentPage) AttemptShare(count retries.AttemptCount) string {
	return width(float64(count.Calls) / float64(p.Retries.Calls))
}
