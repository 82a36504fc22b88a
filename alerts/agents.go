package alerts

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/reach"
	"github.com/agentvitals/agentvitals/metrics"
)

// AgentQuery asks for the agents that made a request in a range.
type AgentQuery struct {
	metrics.Filter
	metrics.Range
	// At is when phases and flags are taken. The default is the range's last instant, or Now if that is earlier.
	At time.Time
	// Now is zero where there is no present, as for a file.
	Now time.Time
	// Phase, if set, pins every agent.
	Phase rules.Phase
	// Flagged adds the agents that have a warning or worse, but made no request in the range.
	Flagged bool
}

// JudgedAt returns when phases and flags are taken.
func (q AgentQuery) JudgedAt() time.Time {
	return cmp.Or(q.At, rules.Earliest(q.To.Add(-time.Microsecond), q.Now))
}

func (q AgentQuery) isPresent() bool {
	return !q.Now.IsZero() && q.Now.Sub(q.JudgedAt()).Abs() < time.Minute
}

// EachAgent visits the agents within the context's reach, in no order, in memory that hardly grows with their number.
// Unless the query is for one agent, it returns the flags about principals and whole services, worst first.
func (m *Monitor) EachAgent(ctx context.Context, q AgentQuery, visit func(*Agent)) ([]SubjectFlag, error) {
	at := q.JudgedAt()
	var asItWas metrics.Range // a past time has the pins of then
	if q.Now.Sub(at) >= time.Minute {
		asItWas = metrics.Range{From: at, To: at}
	}
	scene, err := m.readScene(ctx, newPolicies(m.config.Load()), asItWas, nil)
	if err != nil {
		return nil, err
	}
	scene.forced = q.Phase
	agents, err := m.reader.AgentsSeen(ctx, q.Filter, rules.Earliest(q.From, at.Add(-scene.policies.longest())))
	if err != nil {
		return nil, err
	}
	within := reach.Of(ctx)
	agents = slices.DeleteFunc(agents, func(a metrics.AgentKey) bool { return !within.Covers(a.Service, a.AgentID) })

	flagged := flaggedAgents{}
	list := func(key metrics.AgentKey, s *standing, counts *metrics.Counts) {
		agent := s.agent(key, scene.visibility.Numbers(key.Service, q.To, counts))
		flagged.add(&agent)
		alarming := len(agent.Flags) > 0 && agent.Flags[0].Severity >= rules.Warning
		if counts[metrics.Requests] > 0 || (alarming && (q.Flagged || agent.Flags[0].At.After(at))) {
			visit(&agent)
		}
	}
	e, flags := m.recalling(q), []SubjectFlag{}
	if e != nil {
		var known []recollection
		known, agents = e.recall(agents, scene, q)
		flags, err = append(flags, *e.otherFlags.Load()...), m.eachRecalled(ctx, known, q.Range, list)
	}
	var s *survey
	if err == nil && (e == nil || len(agents) > 0) {
		s, err = m.judgeAfresh(ctx, scene, q, agents, list)
	}
	if err == nil && e == nil && q.AgentID == "" {
		collect := func(j *judgement) { flags = append(flags, j.subjectFlags()...) }
		err = cmp.Or(s.judgePrincipals(ctx, nil, collect), s.judgeServices(ctx, flagged.of, collect))
	}
	flags = slices.DeleteFunc(flags, func(f SubjectFlag) bool {
		return q.AgentID != "" || !within.Covers(f.Service, "") || (q.Service != "" && f.Service != q.Service)
	})
	slices.SortStableFunc(flags, func(a, b SubjectFlag) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), compareSubjects(a.Subject, b.Subject))
	})
	return flags, err
}

// judgeAfresh visits some agents with their counts over the query's range, and returns the survey that it used.
func (m *Monitor) judgeAfresh(
	ctx context.Context, scene *scene, q AgentQuery, agents []metrics.AgentKey,
	visit func(metrics.AgentKey, *standing, *metrics.Counts),
) (*survey, error) {
	s, err := m.newSurvey(ctx, scene, q.Service, q.JudgedAt())
	if err != nil {
		return nil, err
	}
	s.present = q.isPresent()
	for _, service := range s.services {
		service.InDoubt = service.LastHeard.After(s.at)
	}
	for batch := range slices.Chunk(agents, surveyBatch) {
		totals, err := m.totalsUnlessLong(ctx, scene, batch, q.Range, s.at)
		if err != nil {
			return nil, err
		}
		if err := s.judgeAgents(ctx, batch, func(j *judgement) {
			counts := &j.long
			if totals != nil {
				counts = cmp.Or(totals[j.AgentKey], &metrics.Counts{})
			}
			visit(j.AgentKey, new(j.standing()), counts)
		}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// totalsUnlessLong returns some agents' counts over a range, or nil if that is the long window of them all.
func (m *Monitor) totalsUnlessLong(
	ctx context.Context, s *scene, agents []metrics.AgentKey, over metrics.Range, at time.Time,
) (map[metrics.AgentKey]*metrics.Counts, error) {
	if !slices.ContainsFunc(agents, func(agent metrics.AgentKey) bool {
		long := metrics.Window(at, time.Duration(s.policies.of(agent).Windows.Long))
		return !long.From.Equal(over.From) || !long.To.Equal(over.To)
	}) {
		return nil, nil
	}
	return m.reader.TotalsOf(ctx, agents, over)
}

// Agents returns all that EachAgent does, with the agents worst first.
func (m *Monitor) Agents(ctx context.Context, q AgentQuery) ([]Agent, []SubjectFlag, error) {
	agents := []Agent{}
	flags, err := m.EachAgent(ctx, q, func(a *Agent) { agents = append(agents, *a) })
	slices.SortFunc(agents, func(a, b Agent) int { return a.Rank().Compare(b.Rank()) })
	return agents, flags, err
}

// flaggedAgents lists the agents that have each rule's flag, by service.
type flaggedAgents map[alertKey][]string

func (f flaggedAgents) add(a *Agent) {
	for i := range a.Flags {
		key := alertKey{serviceSubject(a.Service), a.Flags[i].Rule}
		f[key] = append(f[key], a.AgentID)
	}
}

func (f flaggedAgents) of(service string, rule rules.Name) []string {
	return slices.Sorted(slices.Values(f[alertKey{serviceSubject(service), rule}]))
}
