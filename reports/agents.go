package reports

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/flatjson"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/metrics"
)

// Agent is an agent as GET /v1/agents gives it over the week, and what only the report knows.
type Agent struct {
	alerts.Agent
	Details
}

// MarshalJSON writes both parts as one object.
func (a Agent) MarshalJSON() ([]byte, error) { return flatjson.Marshal(a.Agent, a.Details) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (a *Agent) UnmarshalJSON(object []byte) error {
	return flatjson.Unmarshal(object, &a.Agent, &a.Details)
}

// Details is what only the report knows of an agent.
type Details struct {
	Ownership
	// New means that its first request ever was in this week.
	New bool `json:"new"`
	// Previous is nil if it has no counts in the week before.
	Previous *metrics.Numbers `json:"previous_week"`
	Days     []Day            `json:"days"`

	// These are read from the requests. Each is nil if those have expired, or lack a field that it needs.
	TokenlessWrites  *uint64 `json:"tokenless_destructive_writes"`
	UnresolvedWrites *uint64 `json:"unresolved_writes"`
	ConflictingKeys  *uint64 `json:"keys_with_different_bodies"`
	PrincipalCount   *uint64 `json:"principal_count"`
	// Principals are the first few in order.
	Principals []string `json:"principals"`
}

// Ownership is what the configuration's labels say of an agent.
type Ownership struct {
	Owner  string `json:"owner"`
	Vendor string `json:"vendor"`
}

// Day is an agent's dry runs on one day, out of the requests that its dry_run_basis chooses.
type Day struct {
	Date    string `json:"date"`
	Writes  uint64 `json:"writes"`
	DryRuns uint64 `json:"dry_runs"`
	OutOf   uint64 `json:"out_of"`
	// Phase and Band are as of the day's end.
	Phase rules.Phase `json:"phase"`
	Band  rules.Band  `json:"band"`
}

// VanishedAgent made requests in the week before, and none in this one.
type VanishedAgent struct {
	metrics.AgentKey
	Ownership
	PreviousRequests uint64 `json:"previous_requests"`
}

func (d *draft) readAgents(ctx context.Context) error {
	judged, _, err := d.Monitor.Agents(ctx, alerts.AgentQuery{Filter: d.Filter, Range: d.over, Now: d.Now})
	if err != nil {
		return err
	}
	judged = keep(judged, func(a alerts.Agent) bool { return d.covers(a.AgentKey) })
	if err := d.readPreviousWeek(ctx); err != nil {
		return err
	}
	d.report.Agents, d.agents = make([]Agent, len(judged)), map[metrics.AgentKey]*Agent{}
	for i, agent := range judged {
		a := &d.report.Agents[i]
		*a = Agent{agent, Details{Ownership: d.ownership(agent.AgentKey), Principals: []string{}}}
		a.Previous = d.previous[a.AgentKey]
		d.agents[a.AgentKey] = a
	}
	for _, life := range d.lifetimes {
		if a := d.agents[life.AgentKey]; a != nil {
			a.New = !life.FirstRequest.Before(d.over.From)
		}
	}
	d.report.Vanished = []VanishedAgent{}
	for _, key := range slices.SortedFunc(maps.Keys(d.previous), metrics.AgentKey.Compare) {
		if d.agents[key] == nil {
			d.report.Vanished = append(d.report.Vanished, VanishedAgent{
				key, d.ownership(key), d.previous[key].Counts[metrics.Requests],
			})
		}
	}
	return d.readDays(ctx)
}

// readPreviousWeek leaves the week before empty if retention has taken a part of it.
func (d *draft) readPreviousWeek(ctx context.Context) error {
	before := d.Period.Previous().minutes()
	if d.report.Coverage.countsExpired(before.From) {
		return nil
	}
	visibility, err := d.reader.Visibility(ctx)
	if err != nil {
		return err
	}
	totals, err := d.reader.Totals(ctx, d.Filter, before)
	d.previous = map[metrics.AgentKey]*metrics.Numbers{}
	for agent, counts := range totals {
		if d.covers(agent) {
			d.previous[agent] = new(visibility.Numbers(agent.Service, before.To, counts))
		}
	}
	return err
}

func (d *draft) readDays(ctx context.Context) error {
	var days []metrics.Range
	var totals []map[metrics.AgentKey]*metrics.Counts
	for _, day := range d.Period.days() {
		if day.To = moment.Earlier(day.To, d.over.To); !day.From.Before(day.To) {
			break
		}
		counts, err := d.reader.Totals(ctx, d.Filter, day)
		if err != nil {
			return err
		}
		days, totals = append(days, day), append(totals, counts)
	}
	for key, a := range d.agents {
		policy := d.config.PolicyFor(key)
		for i, day := range days {
			counts := cmp.Or(totals[i][key], &metrics.Counts{})
			share, phase := a.DryRunBasis.DryRunShare().Of(counts), a.Phase
			if !a.Pinned {
				phase = policy.PhaseByAge(a.FirstWrite, day.To.Add(-time.Microsecond))
			}
			date := day.From.In(d.Period.From.Location()).Format(time.DateOnly)
			a.Days = append(a.Days, Day{
				date, counts[metrics.Writes], share.Part, share.Whole, phase, policy.Bands.Of(phase),
			})
		}
	}
	return nil
}

func (a *Agent) busiestDay() (writes uint64) {
	for _, day := range a.Days {
		writes = max(writes, day.Writes)
	}
	return writes
}

func (a *Agent) tooLittleData() bool { return max(a.WindowWrites, a.busiestDay()) < a.MinWrites }
