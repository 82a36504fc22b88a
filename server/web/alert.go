package web

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/degraded"
	"github.com/agentvitals/agentvitals/server/runbook"
)

const alertGroups, alertTargets, alertRequests = 10, 60, 5

// alertPage is where a notification's link leads.
type alertPage struct {
	frame
	Alert   alerts.Alert
	Runbook rules.Runbook
	// Hold leads to the brake, if the alert is about someone whom it can stop.
	Hold           string
	CanAcknowledge bool
	Silences       silenceTable
	// Incident is nil if the alert rests on no requests.
	Incident *incident
}

// An incident is the requests behind an alert, from the start of its first window until its flag cleared.
type incident struct {
	metrics.RequestQuery
	Chart  *barChart
	Latest requestTable
	// Each is nil if it could not be read in time. Agents is only read for an alert about several.
	Operations, Targets, Agents *metrics.Groups
}

// Link leads to the requests, narrowed by names and values in turn.
func (i *incident) Link(narrowed ...string) string {
	return queryLink("requests", i.RequestQuery, narrowed...)
}

// Export leads to all of them as a file.
func (i *incident) Export() string { return queryLink("v1/requests/export", i.RequestQuery) }

// A groupList is one way to sum up an incident.
type groupList struct {
	*metrics.Groups
	Incident  *incident
	Parameter string
}

// By returns what the template "groups" takes.
func (i *incident) By(parameter string, groups *metrics.Groups) groupList {
	return groupList{groups, i, parameter}
}

// Width is the length of a group's bar.
func (l groupList) Width(g metrics.Group) string {
	return width(float64(g.Requests) / float64(l.Requests))
}

// Unlisted returns how many groups are left out.
func (l groupList) Unlisted() uint64 { return l.Distinct - uint64(len(l.Largest)) }

func (s *site) alert(c *gin.Context) error {
	a, err := s.router.Alert(c, s.Monitor, c.Query("id"))
	if refusal, ok := errors.AsType[*apierror.Error](err); ok && refusal.Code == "alert_not_found" {
		redirect(c, link("alerts", nil, "done", "no-such-alert"))
		return nil
	} else if err != nil {
		return err
	}
	ctx, f := c.Request.Context(), s.bareFrame(c, "alert")
	page := alertPage{frame: f, Alert: a, Runbook: runbook.Describe(a.Rule).Runbook}
	page.CanAcknowledge = a.State == alerts.Firing && a.Acknowledged == nil && a.Rule != degraded.Rule
	if a.Kind() != rules.AboutService {
		page.Hold = link("holds", nil, "service", a.Service, "agent_id", a.AgentID, "principal", a.Principal)
	}
	if err := s.fill(c, &page.frame, metrics.Filter(a.AgentKey), func() (err error) {
		page.Incident, err = s.readIncident(c, &a, f.Now)
		return err
	}, func() error {
		silences, err := s.Monitor.ActiveSilences(ctx, f.Now)
		silences = slices.DeleteFunc(silences, func(s alerts.Silence) bool { return !s.Covers(a.Subject, a.Rule) })
		caller := metrics.AgentKey{Service: a.Service, AgentID: cmp.Or(a.AgentID, a.Principal)}
		page.Silences = silenceTable{silences, f, &caller}
		return err
	}); err != nil {
		return err
	}
	return render(c, "alert.html", page)
}

func (s *site) readIncident(c *gin.Context, a *alerts.Alert, now time.Time) (*incident, error) {
	q, ok := evidenceOf(a.Subject, &a.Flag)
	if !ok {
		return nil, nil
	}
	first := metrics.Window(a.FiredAt, time.Duration(a.Window))
	last := metrics.Window(*cmp.Or(a.ClearSince, a.ResolvedAt, &now), 0)
	q.From = slices.MinFunc([]time.Time{q.From, first.From}, time.Time.Compare)
	q.To = slices.MaxFunc([]time.Time{q.To, last.To}, time.Time.Compare)

	ctx, i := c.Request.Context(), &incident{RequestQuery: q}
	var needed, wanted errgroup.Group
	needed.Go(func() (err error) {
		i.Latest, _, err = s.readRequests(ctx, q, alertRequests)
		return err
	})
	if a.Principal == "" { // the counts in time are not kept by principal
		needed.Go(func() (err error) {
			i.Chart, err = s.countChart(c, q)
			return err
		})
	}
	briefly, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	sumUp := func(into **metrics.Groups, by metrics.Grouping, limit int) {
		q := q
		q.Limit = limit
		wanted.Go(func() error {
			groups, err := s.reader.Group(briefly, q, by)
			if err == nil {
				*into = &groups
			}
			return err
		})
	}
	sumUp(&i.Operations, metrics.GroupByOperation, alertGroups)
	sumUp(&i.Targets, metrics.GroupByTarget, alertTargets)
	if a.AgentID == "" {
		sumUp(&i.Agents, metrics.GroupByAgent, alertGroups)
	}
	if err := wanted.Wait(); err != nil {
		_ = c.Error(err) // for the log; the page says what it lacks
	}
	return i, needed.Wait()
}

// An event is a line of an alert's timeline.
type event struct {
	At          time.Time
	Text, Class string
}

// Events returns what happened, in order.
func (p alertPage) Events() (events []event) {
	add := func(at *time.Time, text, class string) {
		if at != nil {
			events = append(events, event{*at, text, class})
		}
	}
	if i := p.Incident; i != nil && i.Operations != nil && i.Operations.Requests > 0 {
		add(&i.Operations.First, "The first of these requests", "")
		add(&i.Operations.Last, "The latest of them", "")
	}
	// Of the severities that it reached at one time, only the highest is told.
	a := &p.Alert
	reached, verb := []*time.Time{&a.FiredAt, a.WarningAt, a.CriticalAt, nil}, "Fired as "
	for i, name := range []string{"a notice", "a warning", "critical"} {
		if at, higher := reached[i], reached[i+1]; at != nil && (higher == nil || higher.After(*at)) {
			add(at, verb+name, (rules.Notice + rules.Severity(i)).String())
			verb = "Became "
		}
	}
	if a.WorstAt.After(*cmp.Or(a.CriticalAt, a.WarningAt, &a.FiredAt)) {
		add(&a.WorstAt, "At its worst", "")
	}
	add(a.NotifiedAt, "Last announced", "")
	if a.Acknowledged != nil {
		add(&a.Acknowledged.At, "Acknowledged by "+a.Acknowledged.By, "")
	}
	add(a.ClearSince, "The flag cleared", "")
	add(a.ResolvedAt, "Resolved: "+words(a.Resolution), "healthy")
	slices.SortStableFunc(events, func(a, b event) int { return a.At.Compare(b.At) })
	return events
}

// SubjectLink leads to the agent or the service: now, or if the alert is over as it was at its worst.
func (p alertPage) SubjectLink() string {
	if p.Alert.State == alerts.Resolved {
		return agentLink(p.Alert.AgentKey, "", stamp(metrics.Window(p.Alert.WorstAt, 0).To))
	}
	return agentLink(p.Alert.AgentKey, "", "")
}

// VendorReport leads to a page about the agent's incident that can be forwarded.
func (p alertPage) VendorReport() string {
	if p.Incident == nil || p.Alert.AgentID == "" {
		return ""
	}
	return link("report", nil, "service", p.Alert.Service, "agent_id", p.Alert.AgentID,
		"from", stamp(p.Incident.From), "to", stamp(p.Incident.To))
}
