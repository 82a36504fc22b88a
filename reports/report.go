// Package reports builds the weekly report, writes it in each format, and
// stores and announces it on schedule.
//
// A Reporter reads a Report from the database. Its findings come from replaying
// the week's counts through the rules (findings.go), so they depend on the
// requests and not on when those arrived. JSON and CSV are written from the
// Report, and HTML and Markdown from one document (document.go) that words it.
package reports

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/version"
	"github.com/agentvitals/agentvitals/metrics"
)

// Report is one week's report. docs/report.md describes each part.
type Report struct {
	Week
	InProgress bool `json:"in_progress"`
	// Service and AgentID are what it is limited to. With an AgentID it holds nothing of other agents.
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
	Coverage    Coverage           `json:"coverage"`
	Method      Method             `json:"method"`
}

// Reporter reads reports from a database.
type Reporter struct {
	DB      *store.DB
	Monitor *alerts.Monitor
	// Ownership says who answers for an agent.
	Ownership func(service, agentID string) (owner, vendor string)
	Numbers   metrics.Config
	// Simulated labels the reports as showing simulated traffic.
	Simulated bool
}

// Query asks for the report of a week that has begun.
type Query struct {
	Week Week
	metrics.Filter
	Now time.Time
}

// A draft is a report that is being read.
type draft struct {
	Reporter
	Query
	reader *metrics.Reader
	config alerts.Config
	// over is the week, as far as it has gone.
	over   metrics.Range
	report *Report

	lifetimes []metrics.Lifetime // of the agents in the filter
	agents    map[metrics.AgentKey]*Agent
	previous  map[metrics.AgentKey]*metrics.Numbers // of the week before
}

// Build reads a report.
func (r Reporter) Build(ctx context.Context, q Query) (*Report, error) {
	d := &draft{
		Reporter: r, Query: q, reader: metrics.NewReader(r.DB), config: r.Monitor.Config(), over: q.Week.minutes(),
		report: &Report{
			Week: q.Week, InProgress: q.Now.Before(q.Week.To), Service: q.Service, AgentID: q.AgentID,
			Simulated: r.Simulated, GeneratedAt: q.Now.UTC().Truncate(time.Second), Version: version.String(),
		},
	}
	d.over.To = earlier(d.over.To, metrics.Window(q.Now, 0).To)
	for _, read := range []func(context.Context) error{d.readBacklog, d.readRetention, d.readAgents, d.readMethod} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	// The replay mostly waits for this process and the rest for ClickHouse. They fill different fields.
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.readFindings(ctx) })
	group.Go(func() error { return d.readRequests(ctx) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	d.summarize()
	return d.report, nil
}

// forVendor reports whether the report is about one agent, and may be forwarded to its maker.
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
