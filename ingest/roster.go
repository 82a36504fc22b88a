package ingest

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/store"
	"github.com/agentvitals/agentvitals/internal/wording"
)

// Anyone can make up agent ids, and each costs memory in every evaluation. So past the limit a new id
// has to earn its place by its activity, which a flood of made-up ones does not have and a real agent
// does. Until then its requests are stored, counted and judged as those of otherAgents.
const otherAgents = "(other agents)"

// activityNeeded is for a service that has once, twice and three times its limit of agents.
// A read counts 1 and a write 2. At four times the limit, no more get in.
var activityNeeded = []int{0, 2, 8, 32}

const (
	// fullServices bounds memory when many services are flooded: all together, they
	// are held to the limits of so many. One with under 1% of its limit is not.
	fullServices = 5
	// maxCandidates is how many ids that have yet to earn a place are remembered, at least.
	maxCandidates = 1 << 17
	// capShown is how long a limit stays on the health board after it last turned something away.
	capShown = time.Hour
)

// roster knows which agents each service has, to hold them to the limits.
type roster struct {
	seed   maphash.Seed
	health *health.Board

	mu                          sync.Mutex
	services                    map[string]map[uint64]bool // true for one that was admitted since the last load
	agents                      int                        // in all services
	candidates, olderCandidates map[uint64]activity
	capped                      map[string]time.Time // by service; "" for the limit on services
}

// activity is what one agent did in a batch, or in all so far.
type activity struct {
	weight     int
	identities uint64 // summed over the latest batch, so that one delivered twice counts once
}

func newRoster(board *health.Board) *roster {
	return &roster{
		seed: maphash.MakeSeed(), health: board,
		services: map[string]map[uint64]bool{}, capped: map[string]time.Time{},
	}
}

// id stands for an agent within this process.
func (r *roster) id(service, agentID string) uint64 {
	return maphash.Comparable(r.seed, [2]string{service, agentID})
}

// admitService enters a service, unless there are too many.
func (r *roster) admitService(service string, limits Limits, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.services[service] == nil {
		if len(r.services) >= limits.Services {
			r.noteCapped("", now)
			return false
		}
		r.services[service] = map[uint64]bool{}
	}
	return true
}

// An applicant is an agent in a batch.
type applicant struct {
	id      uint64
	service string
	harm    float32 // see pressure.go
	activity
}

// admit enters the applicants that have a place or earn one, and returns the indexes of the others.
func (r *roster) admit(applicants []applicant, limits Limits, now time.Time) (refused []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, a := range applicants {
		agents := r.services[a.service]
		if _, known := agents[a.id]; known {
			continue
		} else if agents == nil { // load has run since admitService
			agents = map[uint64]bool{}
			r.services[a.service] = agents
		}
		crowding := len(agents) / limits.AgentsPerService
		if len(agents) > limits.AgentsPerService/100 {
			crowding = max(crowding, r.agents/fullServices/limits.AgentsPerService)
		}
		if crowding == 0 || crowding < len(activityNeeded) && r.addActivity(a) >= activityNeeded[crowding] {
			agents[a.id] = true
			r.agents++
			continue
		}
		refused = append(refused, i)
		r.noteCapped(a.service, now)
	}
	return refused
}

func (r *roster) addActivity(a applicant) (weight int) {
	before, recent := r.candidates[a.id]
	if !recent {
		before = r.olderCandidates[a.id]
	}
	if before.identities != a.identities {
		a.weight += before.weight
	} else {
		a.weight = before.weight
	}
	if r.candidates == nil || len(r.candidates) == maxCandidates {
		r.candidates, r.olderCandidates = map[uint64]activity{}, r.candidates
	}
	r.candidates[a.id] = a.activity
	return a.weight
}

func (r *roster) noteCapped(service string, now time.Time) {
	_, known := r.capped[service]
	if r.capped[service] = now; !known {
		r.report()
	}
}

func (r *roster) report() {
	var problems []health.Problem
	for _, service := range slices.Sorted(maps.Keys(r.capped)) {
		problem := health.Problem{
			Cause: health.CapReached, Service: service,
			Summary: fmt.Sprintf("%s has more agent ids than limits.agents_per_service, "+
				"so new ones that do little are counted together as %q.", service, otherAgents),
			SuggestedFix: "Fold ids that change with every run under aliases, or raise the limit.",
		}
		if service == "" {
			problem.Summary = fmt.Sprintf("There are %s, the most that limits.services allows, "+
				"so the requests of any new one are rejected.", wording.Plural(len(r.services), "service"))
			problem.SuggestedFix = "Have each sender name its API with one fixed service, or raise the limit."
		}
		problems = append(problems, problem)
	}
	r.health.Report("roster", problems...)
}

// forgetCaps takes off the health board the limits that have turned nothing away of late.
func (r *roster) forgetCaps(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.capped, func(_ string, last time.Time) bool { return now.Sub(last) >= capShown })
	if r.report(); len(r.capped) == 0 {
		r.candidates, r.olderCandidates = nil, nil
	}
}

// load replaces the roster with the agents that any instance has seen within maxAge.
// An id that made a single request keeps its place only for a day.
func (r *roster) load(ctx context.Context, db *store.DB, now time.Time, maxAge time.Duration) error {
	type agent struct {
		Service string `ch:"service"`
		AgentID string `ch:"agent_id"`
	}
	services := map[string]map[uint64]bool{}
	enter := func(service string, id uint64) {
		if services[service] == nil {
			services[service] = map[uint64]bool{}
		}
		services[service][id] = false
	}
	err := store.Each(ctx, db, `
		SELECT service, agent_id FROM lifetimes GROUP BY service, agent_id
		HAVING max(last_request) >= if(max(last_request) > min(first_request), {since:DateTime64(6, 'UTC')},
			greatest({since:DateTime64(6, 'UTC')}, {yesterday:DateTime64(6, 'UTC')}))`,
		[]any{clickhouse.Named("since", now.Add(-maxAge)), clickhouse.Named("yesterday", now.Add(-24*time.Hour))},
		func(a *agent) error { enter(a.Service, r.id(a.Service, a.AgentID)); return nil })
	if err != nil {
		return fmt.Errorf("listing the known agents: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for service, agents := range r.services { // the newest may not have been counted yet
		for id, isNew := range agents {
			if isNew {
				enter(service, id)
			}
		}
	}
	r.services, r.agents = services, 0
	for _, agents := range services {
		r.agents += len(agents)
	}
	return nil
}
