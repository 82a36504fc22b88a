package web

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// Rules are evaluated, and the time of it stored, at least once a minute each.
	evaluationOverdue = 3 * time.Minute
	countingOverdue   = time.Minute
	pageSize          = 50
)

// A frame is what surrounds every page: the navigation, and how far the data can be trusted.
type frame struct {
	Path      string
	Query     url.Values
	Now       time.Time
	Simulated bool
	Admin     bool
	Problems  []health.Problem

	Open      []alerts.Alert // of all agents
	Evaluated time.Time
	Backlog   metrics.Backlog
	// Services and Latest go by the page's filter.
	Services []string
	Latest   time.Time
}

// bareFrame needs no database.
func (s *site) bareFrame(c *gin.Context, path string) frame {
	return frame{
		Path: path, Query: c.Request.URL.Query(), Now: s.router.Now().UTC(),
		Simulated: s.Simulated, Admin: isAdmin(c), Problems: s.Problems(),
	}
}

// fill reads the frame's data beside a page's own.
func (s *site) fill(c *gin.Context, f *frame, filter metrics.Filter, reads ...func() error) error {
	ctx := c.Request.Context()
	var group errgroup.Group
	for _, read := range reads {
		group.Go(panics.Catch(read))
	}
	group.Go(func() (err error) {
		f.Open, err = s.Monitor.Alerts(ctx, alerts.AlertQuery{}, f.Now)
		return err
	})
	group.Go(func() (err error) {
		if f.Evaluated, err = s.Monitor.LastEvaluated(ctx); err != nil {
			return err
		}
		if f.Backlog, err = s.reader.Backlog(ctx); err != nil {
			return err
		}
		lifetimes, err := s.reader.Lifetimes(ctx, metrics.Filter{})
		for _, life := range lifetimes {
			f.Services = append(f.Services, life.Service)
			if matches(filter, life.AgentKey) && life.LastRequest.After(f.Latest) {
				f.Latest = life.LastRequest
			}
		}
		f.Services = slices.Compact(f.Services)
		return err
	})
	return group.Wait()
}

func matches(f metrics.Filter, agent metrics.AgentKey) bool {
	return (f.Service == "" || f.Service == agent.Service) && (f.AgentID == "" || f.AgentID == agent.AgentID)
}

// WorstProblems returns those that the banner has room for.
func (f frame) WorstProblems() []health.Problem { return f.Problems[:min(len(f.Problems), 3)] }

// NotEvaluating reports whether alerts have stopped following the counts.
func (f frame) NotEvaluating() bool {
	return !f.Evaluated.IsZero() && f.Now.Sub(f.Evaluated) > evaluationOverdue
}

// NotCounted reports whether stored requests have waited long to be counted.
func (f frame) NotCounted() bool { return f.Backlog.Lag > countingOverdue }

// Silent returns the open alerts about whole services, whose agents only look calm.
func (f frame) Silent() []alerts.Alert {
	return slices.DeleteFunc(slices.Clone(f.Open), func(a alerts.Alert) bool {
		return a.AgentID != "" || a.Service == "" || !matches(metrics.Filter{Service: f.Query.Get("service")}, a.AgentKey)
	})
}

// Done returns what the form that led here did.
func (f frame) Done() string { return outcomes[f.Query.Get("done")] }

// Ago says how long before the page t was.
func (f frame) Ago(t time.Time) string {
	if age := f.Now.Sub(t); age >= time.Second {
		return span(age) + " ago"
	}
	return "just now"
}

// With links to the start of this page with some parameters changed: names and values in turn.
func (f frame) With(changes ...string) string { return link(f.Path, f.Without(), changes...) }

// Without returns the parameters that a form with the named fields must carry along.
func (f frame) Without(names ...string) url.Values {
	kept := maps.Clone(f.Query)
	for _, name := range append(names, "page", "cursor", "done") {
		kept.Del(name)
	}
	return kept
}

// LastActive links to this page over the day that ends with the latest request.
func (f frame) LastActive() string {
	return f.With("from", "", "to", stamp(metrics.Window(f.Latest, 0).To))
}

// A pager says which part of a list a page shows.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paginate returns the part of list that the parameter page asks for, or the nearest that exists.
func paginate[T any](f frame, list []T) ([]T, pager) {
	number, _ := strconv.Atoi(f.Query.Get("page")) // anything but a number means the first
	number = max(1, min(number, (len(list)+pageSize-1)/pageSize))
	p := pager{First: (number-1)*pageSize + 1, Last: min(len(list), number*pageSize), Total: len(list)}
	if number > 1 {
		p.Previous = f.With("page", strconv.Itoa(number-1))
	}
	if p.Last < p.Total {
		p.Next = f.With("page", strconv.Itoa(number+1))
	}
	return list[p.First-1 : p.Last], p
}
