package web

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/panics"
	"github.com/agentvitals/agentvitals/internal/reach"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/access"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

const (
	// Rules are evaluated, and the time of it stored, at least once a minute each.
	evaluationOverdue = 3 * time.Minute
	countingOverdue   = 2 * metrics.Leisure
	pageSize          = 50
	bannersOfAKind    = 3
)

// A frame is what surrounds every page: the navigation, and how far the data can be trusted.
type frame struct {
	Path      string
	Query     url.Values
	Now       time.Time
	Zone      *time.Location
	Simulated bool
	Admin     bool
	Caller    access.Caller
	Problems  []health.Problem

	// Alarming is how many open alerts are more than a notice.
	Alarming int
	// Silent are the first few services whose logs have stopped, and whose agents only look calm.
	Silent    []alerts.Alert
	Evaluated time.Time
	Backlog   metrics.Backlog
	Services  []string
	// Latest is the last request of the agents in the page's filter.
	Latest time.Time
}

// bareFrame needs no database.
func (s *site) bareFrame(c *gin.Context, path string) frame {
	f := frame{
		Path: path, Query: c.Request.URL.Query(), Now: s.router.Now().UTC(), Zone: endpoint.Zone(c),
		Simulated: s.Simulated, Admin: isAdmin(c), Caller: endpoint.Caller(c),
	}
	if !f.Limited() { // they may name any agent
		f.Problems = s.Problems()
	}
	return f
}

// Limited reports whether the caller sees only some agents, and nothing of silences, pins and deliveries.
func (f frame) Limited() bool { return f.Caller.Reach.Limited() }

// fill reads the frame's data beside a page's own.
func (s *site) fill(c *gin.Context, into *frame, filter metrics.Filter, reads ...func() error) error {
	ctx, f := c.Request.Context(), new(*into) // a copy, since the page's reads may look at the frame meanwhile
	var group errgroup.Group
	for _, read := range reads {
		group.Go(panics.Catch(read))
	}
	group.Go(func() (err error) {
		if _, f.Alarming, err = s.Monitor.CountAlerts(ctx, alerts.AlertQuery{}); err != nil {
			return err
		}
		silent := alerts.AlertQuery{Rule: rules.IngestSilent, Limit: bannersOfAKind}
		silent.Service = filter.Service
		f.Silent, err = s.Monitor.Alerts(ctx, silent, f.Now)
		return err
	})
	group.Go(func() (err error) {
		if f.Evaluated, err = s.Monitor.LastEvaluated(ctx); err != nil {
			return err
		}
		if f.Backlog, err = s.reader.Backlog(ctx); err != nil {
			return err
		}
		return s.readLifetimes(ctx, f, filter)
	})
	err := group.Wait()
	*into = *f
	return err
}

// readLifetimes reads one row for each service, and one for each agent only for a limited caller.
func (s *site) readLifetimes(ctx context.Context, f *frame, filter metrics.Filter) error {
	lifetimes, err := s.lifetimesInReach(ctx)
	if err != nil {
		return err
	}
	for _, life := range lifetimes {
		f.Services = append(f.Services, life.Service)
	}
	f.Services = slices.Compact(slices.Sorted(slices.Values(f.Services)))
	if filter.AgentID != "" && !reach.Of(ctx).Limited() {
		lifetimes, err = s.reader.Lifetimes(ctx, filter)
	}
	for _, life := range lifetimes {
		if filter.Matches(life.AgentKey) && life.LastHeard.After(f.Latest) {
			f.Latest = life.LastHeard
		}
	}
	return err
}

func (s *site) lifetimesInReach(ctx context.Context) ([]metrics.Lifetime, error) {
	within := reach.Of(ctx)
	if !within.Limited() {
		return s.reader.ServiceLifetimes(ctx, "")
	}
	all, err := s.reader.Lifetimes(ctx, metrics.Filter{})
	return slices.DeleteFunc(all, func(l metrics.Lifetime) bool { return !within.Covers(l.Service, l.AgentID) }), err
}

// WorstProblems returns those that the banner has room for.
func (f frame) WorstProblems() []health.Problem {
	return f.Problems[:min(len(f.Problems), bannersOfAKind)]
}

// NotEvaluating reports whether alerts have stopped following the counts.
func (f frame) NotEvaluating() bool {
	return !f.Evaluated.IsZero() && f.Now.Sub(f.Evaluated) > evaluationOverdue
}

// NotCounted reports whether stored requests have waited long to be counted.
func (f frame) NotCounted() bool { return f.Backlog.Lag > countingOverdue }

// Past reports whether a range ends before the present minute does.
func (f frame) Past(over metrics.Range) bool { return !over.To.After(f.Now) }

// Done returns what the form that led here did.
func (f frame) Done() string { return outcomes[f.Query.Get("done")] }

// Doubt is Done for a form that may not have done what was meant.
func (f frame) Doubt() string { return doubts[f.Query.Get("done")] }

// Here links to the start of this page. A form gives it as its parameter back.
func (f frame) Here() string { return f.With() }

// SignIn asks for another token, and leads back here.
func (f frame) SignIn() string { return link("sign-in", nil, "back", f.Here()) }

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

// pagerOf returns the part of a list that the parameter page asks for, or the nearest that exists.
func pagerOf(f frame, total int) pager {
	number, _ := strconv.Atoi(f.Query.Get("page")) // anything but a number means the first
	number = max(1, min(number, (total+pageSize-1)/pageSize))
	p := pager{First: (number-1)*pageSize + 1, Last: min(total, number*pageSize), Total: total}
	if number > 1 {
		p.Previous = f.With("page", strconv.Itoa(number-1))
	}
	if p.Last < p.Total {
		p.Next = f.With("page", strconv.Itoa(number+1))
	}
	return p
}

// paginate cuts that part from a list.
func paginate[T any](f frame, list []T) ([]T, pager) {
	p := pagerOf(f, len(list))
	return list[p.First-1 : p.Last], p
}
