package alerts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/metrics"
)

// judgedAfter is when in each minute a backtest evaluates: once it has seen all of it.
const judgedAfter = 59 * time.Second

// Backtest finds the alerts that would have fired, by running the evaluator's
// rules and state function once a minute over past counts. It needs no database.
type Backtest struct {
	policies  policies
	lengths   []model.Duration
	pins      *pinboard
	lifetimes map[metrics.AgentKey]metrics.Lifetime
	services  map[string]*replayedService
	from      time.Time // earlier minutes only fill the windows
	resolved  []Alert
}

// Services do not affect each other, so each is replayed at its own pace.
type replayedService struct {
	serviceState
	name    string
	minute  time.Time      // the next to evaluate
	counts  slidingWindows // one of each of the backtest's lengths
	minutes []time.Time    // that had traffic, as far back as busyHours
	silence *Alert

	agents map[string]*replayedAgent
	active []*replayedAgent // with counts in a window, or an open alert
}

type replayedAgent struct {
	observation
	pin         Phase
	counts      slidingWindows
	destructive clockHours
	baseline    metrics.Range // that busiestHour is from
	judgedIn    circumstances
	open        [len(rules)]*Alert
	active      bool
}

// circumstances are all that can give an agent a flag, but for the baseline of runaway_loop.
type circumstances struct {
	moves   uint64
	phase   Phase
	visible [4]bool
}

// NewBacktest returns a backtest under a valid configuration. An agent's age is
// taken from its lifetime if that is given, and otherwise from its first minute with a write.
func NewBacktest(config Config, lifetimes ...metrics.Lifetime) *Backtest {
	b := &Backtest{
		policies: newPolicies(&config), lengths: config.WindowLengths(), pins: &pinboard{configured: config.Pins},
		lifetimes: map[metrics.AgentKey]metrics.Lifetime{}, services: map[string]*replayedService{},
	}
	for _, life := range lifetimes {
		b.lifetimes[life.AgentKey] = life
		b.service(life.Service).saw(life.FirstRequest)
	}
	return b
}

// Add takes in one agent's counts for one minute. Each service's minutes must come in time order.
func (b *Backtest) Add(p *metrics.Point) error {
	if err := b.AddService(p); err != nil {
		return err
	}
	return b.AddAgent(p)
}

// AddService is the half of Add that counts towards the service's traffic. Given a service's
// sums, it lets a few of its agents be judged as they would be among all.
func (b *Backtest) AddService(p *metrics.Point) error {
	s, err := b.advance(p)
	if err != nil {
		return err
	}
	s.counts.add(s.minute, &p.Counts)
	if !s.lastRequest.Equal(s.minute) || len(s.minutes) == 0 {
		s.addMinute(s.minute)
	}
	return nil
}

// AddAgent is the half of Add that counts towards the agent.
func (b *Backtest) AddAgent(p *metrics.Point) error {
	s, err := b.advance(p)
	if err != nil {
		return err
	}
	a := b.agent(s, p.AgentKey)
	a.counts.add(s.minute, &p.Counts)
	a.destructive.add(s.minute, p.Counts[metrics.DestructiveWrites])
	if a.firstWrite == nil && p.Counts[metrics.Writes] > 0 {
		a.firstWrite = new(s.minute)
	}
	if !a.active {
		a.active, s.active = true, append(s.active, a)
	}
	return nil
}

// advance brings a point's service up to its minute.
func (b *Backtest) advance(p *metrics.Point) (*replayedService, error) {
	s := b.service(p.Service)
	if p.Start.Equal(s.minute) {
		return s, nil
	}
	if p.Start.Before(s.minute) || p.Start.Unix()%60 != 0 {
		return nil, fmt.Errorf("a backtest takes whole minutes in time order, and got %s after %s", p.Start, s.minute)
	}
	b.replay(s, p.Start.UTC())
	return s, nil
}

// Finish evaluates up to and including the minute of until, and returns every alert in the order of firing.
func (b *Backtest) Finish(until time.Time) []Alert {
	alerts := []Alert{}
	for _, s := range b.services {
		b.replay(s, metrics.Window(until, 0).To)
		open := []*Alert{s.silence}
		for _, a := range s.active {
			open = append(open, a.open[:]...)
		}
		for _, alert := range open {
			if alert != nil {
				alerts = append(alerts, *alert)
			}
		}
	}
	alerts = append(alerts, b.resolved...)
	slices.SortFunc(alerts, compareAlerts)
	return alerts
}

func (b *Backtest) service(name string) *replayedService {
	s := b.services[name]
	if s == nil {
		s = &replayedService{name: name, counts: newSlidingWindows(b.lengths...), agents: map[string]*replayedAgent{}}
		s.policy = b.policies.of(metrics.AgentKey{Service: name})
		b.services[name] = s
	}
	return s
}

func (b *Backtest) agent(s *replayedService, key metrics.AgentKey) *replayedAgent {
	a := s.agents[key.AgentID]
	if a == nil {
		policy := b.policies.of(key)
		a = &replayedAgent{pin: b.pins.phaseOf(key), counts: newSlidingWindows(policy.Windows.Short, policy.Windows.Long)}
		a.observation = observation{
			AgentKey: key, policy: policy, firstRequest: cmp.Or(b.lifetimes[key].FirstRequest, s.minute), firstWrite: b.lifetimes[key].FirstWrite,
			short: &a.counts.windows[0].sum, long: &a.counts.longest().sum,
			service: &s.serviceState, serviceCounts: &s.counts.windows[slices.Index(b.lengths, policy.Windows.Long)].sum,
		}
		s.agents[key.AgentID] = a
	}
	return a
}

// addMinute notes that the service had traffic.
func (s *replayedService) addMinute(minute time.Time) {
	if s.firstRequest.IsZero() {
		s.firstRequest = minute
	}
	s.lastRequest, s.minutes = minute, append(s.minutes, minute)
	for from := s.busyHours().From; len(s.minutes) > 1 && s.minutes[0].Before(from); {
		s.minutes = s.minutes[1:]
	}
}

func (s *replayedService) hadTrafficEachHour() bool {
	hours := s.busyHours()
	for from := hours.From; from.Before(hours.To); from = from.Add(time.Hour) {
		i, _ := slices.BinarySearchFunc(s.minutes, from, time.Time.Compare)
		if i == len(s.minutes) || s.minutes[i].Sub(from) >= time.Hour {
			return false
		}
	}
	return true
}

// replay evaluates each of the service's minutes before end.
func (b *Backtest) replay(s *replayedService, end time.Time) {
	if s.minute.Before(b.from) {
		s.minute = slices.MinFunc([]time.Time{b.from, end}, time.Time.Compare)
	}
	for ; len(s.minutes) > 0 && s.minute.Before(end); s.minute = s.minute.Add(time.Minute) {
		at := s.minute.Add(judgedAfter)
		s.counts.slideTo(s.minute)
		s.busy = s.paused(at) && (s.silence != nil || s.hadTrafficEachHour())
		if s.busy || s.silence != nil {
			s.silence = b.keep(ingestSilent.next(s.silence, s.observe(s.name, at)))
		}
		s.active = slices.DeleteFunc(s.active, func(a *replayedAgent) bool {
			b.evaluate(a, s.minute, at)
			return !a.active
		})
		// Once the windows are empty and every alert is over or held, nothing changes until traffic returns.
		if s.counts.empty() && (s.silent(at) || (len(s.active) == 0 && !s.busy && s.silence == nil && s.quiet(at))) {
			break
		}
	}
	if s.minute.Before(end) {
		s.minute = end
	}
}

func (b *Backtest) evaluate(a *replayedAgent, minute, at time.Time) {
	a.counts.slideTo(minute)
	a.at, a.active = at, !a.counts.empty()
	a.setPhase(a.pin)
	c := a.serviceCounts
	now := circumstances{a.counts.moves, a.phase, [...]bool{c[metrics.TokensIssued] > 0, c[metrics.WithTokenIssued] > 0, c[metrics.WithConfirmationToken] > 0, c[metrics.WithIdempotencyKey] > 0}}
	if a.needsBaseline() {
		if hours := a.baselineHours(); hours != a.baseline {
			a.baseline, a.busiestHour = hours, a.destructive.busiest(hours)
		}
	} else if now == a.judgedIn && a.open == [len(rules)]*Alert{} {
		return // most minutes: it had no flag, and nothing has changed
	}
	a.judgedIn = now
	for i := range rules {
		if a.open[i] == nil && rules[i].check(&a.observation).severity == "" {
			continue // as next would, only sooner
		}
		a.open[i] = b.keep(rules[i].next(a.open[i], &a.observation))
		a.active = a.active || a.open[i] != nil
	}
}

// keep files an alert that has resolved, and returns one that is still open.
func (b *Backtest) keep(alert *Alert) *Alert {
	if alert == nil || alert.ResolvedAt == nil {
		return alert
	}
	b.resolved = append(b.resolved, *alert)
	return nil
}
