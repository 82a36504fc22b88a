// Package reports builds the weekly report, writes it in each format, and
// stores and announces it on schedule.
//
// A Reporter reads a Report from the database. Its findings come from replaying
// the week's counts through the rules (findings.go), so they depend on the
// requests and not on when those arrived. JSON and CSV are written from the
// Report, and HTML and Markdown from one document (document.go) that words it.
package reports

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/version"
	"github.com/agentvitals/agentvitals/metrics"
)

// Report is the report of a week, or of another period. docs/report.md describes each part.
type Report struct {
	Period
	InProgress bool `json:"in_progress"`
	// Service and AgentID are what it is limited to. AgentID may be a pattern or a vendor.
	// With one, it holds nothing of other agents.
	Service     string    `json:"service"`
	AgentID     string    `json:"agent_id"`
	Simulated   bool      `json:"simulated"`
	GeneratedAt time.Time `json:"generated_at"`
	Version     string    `json:"version"`

	Summary     Summary            `json:"summary"`
	Findings    []Finding          `json:"findings"`
	Agents      []Agent            `json:"agents"`
	Vanished    []VanishedAgent    `json:"vanished_agents"`
	Destructive []DestructiveRoute `json:"destructive_routes"`
	Advice      []contract.Advice  `json:"advice"`
	Conduct     []contract.Conduct `json:"conduct"`
	Coverage    Coverage           `json:"coverage"`
	Method      Method             `json:"method"`

	links Links
}

// Reporter reads reports from a database.
type Reporter struct {
	DB      *store.DB
	Monitor *alerts.Monitor
	// Ownership says who answers for an agent.
	Ownership func(service, agentID string) (owner, vendor string)
	Numbers   metrics.Config
	Contract  contract.Reader
	// Simulated labels the reports as showing simulated traffic.
	Simulated bool
}

// Query asks for the report of a period that has begun.
type Query struct {
	Period Period
	metrics.Filter
	// Agents chooses those with a vendor label or, if none has it, those whose ids match it as a pattern.
	Agents string
	Now    time.Time
	// MostAgents, if set, refuses a report about more with ErrTooManyAgents.
	MostAgents int
}

// ErrTooManyAgents means that a report would take more memory than its query allows.
var ErrTooManyAgents = errors.New("too many agents for one report")

// A draft is a report that is being read.
type draft struct {
	Reporter
	Query
	reader *metrics.Reader
	config alerts.Config
	// over is the week, as far as it has gone.
	over   metrics.Range
	report *Report

	byVendor  bool
	lifetimes []metrics.Lifetime // of the agents that it covers
	agents    map[metrics.AgentKey]*Agent
	previous  map[metrics.AgentKey]*metrics.Numbers // of the week before
}

// Build reads a report.
func (r Reporter) Build(ctx context.Context, q Query) (*Report, error) {
	d := &draft{
		Reporter: r, Query: q, reader: metrics.NewReader(r.DB), config: r.Monitor.Config(), over: q.Period.minutes(),
		report: &Report{
			Period: q.Period, InProgress: q.Now.Before(q.Period.To), Service: q.Service,
			AgentID:   cmp.Or(q.Agents, q.AgentID),
			Simulated: r.Simulated, GeneratedAt: q.Now.UTC().Truncate(time.Second), Version: version.String(),
		},
	}
	d.over.To = moment.Earlier(d.over.To, metrics.Window(q.Now, 0).To)
	steps := []func(context.Context) error{d.choose, d.readBacklog, d.readRetention, d.readAgents, d.readMethod}
	for _, read := range steps {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	// The replay mostly waits for this process and the rest for ClickHouse. They fill different fields.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.readFindings(ctx) })
	group.Go(func() error { return d.readRequests(ctx) })
	group.Go(func() error { return d.readContract(ctx) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	d.summarize()
	return d.report, nil
}

// choose finds the agents that the report is about.
func (d *draft) choose(ctx context.Context) error {
	all, err := d.reader.Lifetimes(ctx, d.Filter)
	d.byVendor = d.Agents != "" && slices.ContainsFunc(all, func(life metrics.Lifetime) bool {
		return d.vendorOf(life.AgentKey) == d.Agents
	})
	d.lifetimes = keep(all, func(life metrics.Lifetime) bool { return d.covers(life.AgentKey) })
	active, since := 0, d.Period.Previous().From
	for _, life := range d.lifetimes {
		if life.FirstRequest.Before(d.over.To) && !life.LastRequest.Before(since) {
			active++
		}
	}
	if d.MostAgents > 0 && active > d.MostAgents {
		return ErrTooManyAgents
	}
	if d.Agents != "" && len(d.lifetimes) == 1 {
		d.Filter = metrics.Filter(d.lifetimes[0].AgentKey) // which spares reading the others
	}
	return err
}

func (d *draft) vendorOf(agent metrics.AgentKey) string {
	_, vendor := d.Ownership(agent.Service, agent.AgentID)
	return vendor
}

// covers reports whether the report is about an agent or, given one with no id, about its whole service.
func (d *draft) covers(agent metrics.AgentKey) bool {
	switch {
	case !d.Matches(agent):
		return false
	case d.Agents == "":
		return true
	case agent.AgentID == "":
		return false
	case d.byVendor:
		return d.vendorOf(agent) == d.Agents
	default:
		return pattern.Match(d.Agents, agent.AgentID)
	}
}

// forVendor reports whether the report is about chosen agents, and may be forwarded to their maker.
func (r *Report) forVendor() bool { return r.AgentID != "" }

// ownership returns an agent's labels, which are the operator's own notes and so not for a vendor.
func (d *draft) ownership(agent metrics.AgentKey) (o Ownership) {
	if !d.report.forVendor() {
		o.Owner, o.Vendor = d.Ownership(agent.Service, agent.AgentID)
	}
	return o
}

// keep returns the elements that are wanted. It never returns nil, which JSON would write as null.
func keep[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, all...), func(element T) bool { return !wanted(element) })
}
