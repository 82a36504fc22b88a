package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// surveyBatch is how many agents have their summaries in memory at once, and historyBatch their full histories.
	surveyBatch, historyBatch = 2_500, 40
	// An agent is at work until it has paused for as long as its requests have been arriving, within these bounds.
	// So a log that is posted in one go is soon judged as a whole, and a job that is still running is not.
	shortestPause, longestPause = 12 * time.Second, 5 * time.Minute
	// aheadStep is how finely agents whose requests are stamped ahead are sorted into times at which to judge them.
	aheadStep = 5 * time.Minute
)

// A survey judges subjects at one time, from ClickHouse. It reads a summary of each,
// and a full history only for the few whose rules ask for one.
type survey struct {
	*Monitor
	scene    *scene
	services map[string]*rules.Service
	at       time.Time
	// present is set if at is now, so that later requests are stamped ahead and agents may be at work.
	present bool

	// busy is what each principal that may be in a loop has destroyed in the short window.
	busy map[rules.Subject]uint64

	// The evaluator sets these.
	cache     *historyCache
	uncounted map[metrics.AgentKey]time.Time
	delay     time.Duration                                  // of the requests that are on their way to ClickHouse
	arrivals  func(metrics.AgentKey) (first, last time.Time) // of the changes to its counts, since its last rest
	defers    func(*judgement) bool
	mustEnd   func() bool
}

// newSurvey reads what is known of one service, or of all.
func (m *Monitor) newSurvey(ctx context.Context, scene *scene, service string, at time.Time) (*survey, error) {
	services, err := m.readServices(ctx, scene.policies, service, at.Add(-scene.policies.longest()))
	if err != nil {
		return nil, err
	}
	return m.surveyOf(ctx, scene, services, at)
}

// surveyOf gives copies of some services their summaries.
func (m *Monitor) surveyOf(
	ctx context.Context, scene *scene, services map[string]*rules.Service, at time.Time,
) (*survey, error) {
	s := &survey{Monitor: m, scene: scene, at: at, services: map[string]*rules.Service{}}
	s.defers, s.mustEnd = func(*judgement) bool { return false }, func() bool { return false }
	var subjects []rules.Subject
	var short time.Duration
	for name, service := range services {
		s.services[name] = new(*service)
		subjects, short = append(subjects, serviceSubject(name)),
			max(short, time.Duration(service.Policy.Windows.Short))
	}
	minutes := metrics.Window(at, short)
	summaries, err := m.readHistories(ctx, subjects, metrics.Span{
		HoursFrom: minutes.From, MinutesFrom: minutes.From, To: minutes.To,
	}, false)
	for subject, summary := range summaries {
		s.services[subject.Service].History = summary
	}
	return s, err
}

// judgeAgents visits the judgement of each of the agents that has been counted. Nothing may keep one.
func (s *survey) judgeAgents(ctx context.Context, agents []metrics.AgentKey, visit func(*judgement)) error {
	for batch := range slices.Chunk(agents, surveyBatch) {
		judgements, err := s.summarize(ctx, batch, s.at)
		if err != nil {
			return err
		}
		ahead, err := s.judgeAhead(ctx, judgements)
		if err != nil {
			return err
		}
		if err := s.settle(ctx, judgements, func(j *judgement) {
			for i, early := range ahead[j.AgentKey] {
				if early.Compare(j.rulings[i].Result) > 0 {
					j.rulings[i] = early
				}
			}
			visit(j)
		}); err != nil {
			return err
		}
	}
	return nil
}

// summarize returns an observation of each agent at some time, with its summary.
func (s *survey) summarize(ctx context.Context, agents []metrics.AgentKey, at time.Time) ([]*judgement, error) {
	byKey, blank := make(map[metrics.AgentKey]*judgement, len(agents)),
		rules.NewHistory(rules.CountsRead(rules.AboutAgent), false)
	byLengths := map[[4]time.Duration][]metrics.AgentKey{}
	for _, agent := range agents {
		lengths := s.scene.policies.of(agent).Windows.Lengths()
		byKey[agent], byLengths[lengths] = &judgement{view: &view{}}, append(byLengths[lengths], agent)
		byKey[agent].History = blank.Blank()
	}
	for lengths, agents := range byLengths {
		if err := s.reader.Summaries(ctx, agents, at, lengths[:], func(sample *metrics.Sample) {
			j := byKey[sample.AgentKey]
			j.History.Add(sample)
			j.long.Add(&sample.Counts)
		}); err != nil {
			return nil, err
		}
	}
	// Lifetimes are written before counts and read after them, so they cover every request counted.
	profiles, err := s.readProfiles(ctx, agents, func(agent metrics.AgentKey) bool {
		return byKey[agent].long[metrics.DestructiveApplied] > 0
	})
	var judgements []*judgement
	for _, p := range profiles {
		if j, service := byKey[p.AgentKey], s.services[p.Service]; service != nil { // or it is newer than the survey
			j.profile, j.view = p, s.scene.observeAgent(service, p, j.History)
			j.At = at
			judgements = append(judgements, j)
		}
	}
	return judgements, err
}

// judgeAhead returns the rulings, as of their last requests, of the agents whose clocks run ahead.
func (s *survey) judgeAhead(ctx context.Context, judgements []*judgement) (map[metrics.AgentKey][]ruling, error) {
	byTime := map[time.Time][]metrics.AgentKey{}
	for _, j := range judgements {
		if lead := j.profile.LastRequest.Sub(s.at); s.present && lead > time.Minute {
			at := s.at.Add((lead + aheadStep - 1).Truncate(aheadStep))
			byTime[at] = append(byTime[at], j.AgentKey)
		}
	}
	rulings := map[metrics.AgentKey][]ruling{}
	for at, agents := range byTime {
		judgements, err := s.summarize(ctx, agents, at)
		if err != nil {
			return nil, err
		}
		if err := s.settle(ctx, judgements, func(j *judgement) {
			lead := wording.Span(j.profile.LastRequest.Sub(s.at).Round(time.Minute))
			for i := range j.rulings {
				if r := &j.rulings[i]; r.Severity != 0 {
					e := r.Explain()
					e.Text += fmt.Sprintf(" (its requests are stamped up to %s ahead, so check its clock and "+
						"time zone)", lead)
					r.Explain = func() rules.Explanation { return e }
				}
			}
			rulings[j.AgentKey] = j.rulings
		}); err != nil {
			return nil, err
		}
	}
	return rulings, nil
}

// settle judges subjects of one kind, again with full histories where their rules ask for them, and visits each.
func (s *survey) settle(ctx context.Context, judgements []*judgement, visit func(*judgement)) error {
	var unsettled []*judgement
	for _, j := range judgements {
		switch {
		case j.History != nil && s.judge(j):
			visit(j)
		case s.defers(j):
			j.progress = deferred
			visit(j)
		default:
			unsettled = append(unsettled, j)
		}
	}
	if len(unsettled) > 0 && s.uncounted != nil {
		// A backfill is counted newest first. If its last hour was in the summaries just
		// read, then its history is either in this backlog or in the counts read after it.
		backlog, err := s.reader.Backlog(ctx)
		if err != nil {
			return err
		}
		for agent, since := range backlog.Since {
			s.uncounted[agent] = rules.Earliest(s.uncounted[agent], since)
		}
	}
	reached, atATime := done, historyBatch
	if len(unsettled) > 0 && unsettled[0].Kind() == rules.AboutPrincipal { // each is as busy as several agents
		atATime /= 4
	}
	for batch := range slices.Chunk(unsettled, atATime) {
		// One history can give a rule reason to ask for the other.
		for waiting := slices.Clone(batch); len(waiting) > 0 && reached == done; {
			if err := s.supply(ctx, waiting); err != nil {
				return err
			}
			waiting = slices.DeleteFunc(waiting, s.judge)
		}
		for _, j := range batch {
			j.progress = reached
			visit(j)
			j.History, j.EarlierVersions, j.rulings = nil, nil, nil
		}
		if len(unsettled) > atATime && unsettled[0].At.Equal(s.at) && s.mustEnd() {
			reached = left
		}
	}
	return nil
}

// judge applies every rule, and reports whether they had all that they asked for.
func (s *survey) judge(j *judgement) bool {
	switch j.Kind() {
	case rules.AboutService:
		j.History = j.Service.History
	case rules.AboutAgent:
		j.UncountedSince = s.uncounted[j.AgentKey]
		j.Working = s.present && (s.at.Add(-s.delay).Before(s.restsAt(j)) || !j.UncountedSince.IsZero())
	}
	s.scene.moveTo(j.view, j.At)
	j.judgeAll()
	return !j.WantsHistory && !j.WantsServiceHistory
}

// restsAt returns when an agent will no longer be at work, unless more comes.
func (s *survey) restsAt(j *judgement) time.Time {
	last := j.profile.LastRequest
	if last.After(s.at.Add(time.Minute)) {
		last = time.Time{}
	}
	pause := shortestPause
	if s.arrivals != nil {
		first, latest := s.arrivals(j.AgentKey)
		last, pause = moment.Later(last, latest), min(max(latest.Sub(first), shortestPause), longestPause)
	}
	return last.Add(pause)
}

// supply reads the full histories that the rules have asked for.
func (s *survey) supply(ctx context.Context, judgements []*judgement) error {
	own, services := map[rules.Subject]bool{}, map[rules.Subject]bool{}
	var policies []*rules.Policy
	for _, j := range judgements {
		policies = append(policies, j.Policy, j.Service.Policy)
		if j.WantsServiceHistory && !j.Service.History.Full() {
			services[serviceSubject(j.Subject.Service)] = true
		}
		if j.WantsHistory {
			own[j.Subject] = true
			for _, version := range j.earlierVersions() {
				own[rules.Subject{AgentKey: version.AgentKey}] = true
			}
		}
	}
	// Whatever the time of these judgements, a service's history must do for the whole survey.
	span := spanFor(metrics.Range{From: s.at, To: s.at.Add(furthestAhead)}, policies...)
	if !s.present {
		span.To = metrics.Window(s.at, 0).To
	}
	histories, err := s.readFull(ctx, services, span)
	for subject, history := range histories {
		s.services[subject.Service].History = history
	}
	if err != nil {
		return err
	}
	histories, err = s.readFull(ctx, own, span)
	for _, j := range judgements {
		if j.WantsHistory {
			j.History = histories[j.Subject]
			for _, version := range j.earlierVersions() {
				j.EarlierVersions = append(j.EarlierVersions, histories[rules.Subject{AgentKey: version.AgentKey}])
			}
		}
	}
	return err
}

func (s *survey) readFull(
	ctx context.Context, wanted map[rules.Subject]bool, span metrics.Span,
) (map[rules.Subject]*rules.History, error) {
	subjects := slices.Collect(maps.Keys(wanted))
	if s.cache != nil {
		return s.cache.read(ctx, subjects, span, s.at)
	}
	return s.readHistories(ctx, subjects, span, true)
}

// judgeServices visits the judgement of each service. flagged returns a service's agents that have a rule's flag.
func (s *survey) judgeServices(
	ctx context.Context, flagged func(string, rules.Name) []string, visit func(*judgement),
) error {
	var judgements []*judgement
	for name, service := range s.services {
		service.Flagged = func(rule rules.Name) []string { return flagged(name, rule) }
		judgements = append(judgements, &judgement{
			view: s.scene.observe(serviceSubject(name), service, service.History),
		})
		judgements[len(judgements)-1].At = s.at
	}
	return s.settle(ctx, judgements, visit)
}

// uncountedByService returns the earliest minute that is yet to be counted in each service that has any.
func (s *survey) uncountedByService() map[string]time.Time {
	earliest := map[string]time.Time{}
	for agent, since := range s.uncounted {
		earliest[agent.Service] = rules.Earliest(earliest[agent.Service], since)
	}
	return earliest
}
