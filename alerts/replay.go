package alerts

import (
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/metrics"
)

// judgedAfter is when in each minute a replay evaluates: once it has seen all of it.
const judgedAfter = 59 * time.Second

// Replay finds the alerts that would have fired, by running the evaluator's rules
// and state function once a minute over full histories. It needs no database.
type Replay struct {
	scene *scene
	over  metrics.Range
}

// NewReplay returns a replay of some minutes under a valid configuration, with every field visible.
func NewReplay(config Config, over metrics.Range) *Replay {
	return &Replay{&scene{policies: newPolicies(&config), pins: pinTimeline{{configured: config.Pins}}}, over}
}

// Agent returns one agent's alerts, given its history and those of its earlier versions. It is safe for concurrent use.
func (r *Replay) Agent(
	service *rules.Service, agent *Profile, history *rules.History, earlier ...*rules.History,
) []Alert {
	v := r.scene.observeAgent(service, agent, history)
	v.EarlierVersions = earlier
	return r.follow(v)
}

// Service returns the alerts about a whole service, given those about its agents. It is safe for concurrent use.
func (r *Replay) Service(name string, service *rules.Service, agents []Alert) []Alert {
	v := r.scene.observe(rules.Subject{AgentKey: metrics.AgentKey{Service: name}}, service, service.History)
	byRule := map[rules.Name][]*Alert{}
	for i := range agents {
		if a := &agents[i]; a.Service == name && a.AgentID != "" {
			byRule[a.Rule] = append(byRule[a.Rule], a)
		}
	}
	v.Service.Flagged = func(rule rules.Name) (ids []string) {
		for _, a := range byRule[rule] {
			if !a.FiredAt.After(v.At) && (a.ResolvedAt == nil || a.ResolvedAt.After(v.At)) {
				ids = append(ids, a.AgentID)
			}
		}
		slices.Sort(ids)
		return ids
	}
	return r.follow(v)
}

// follow takes one subject through the minutes.
func (r *Replay) follow(v *view) (alerts []Alert) {
	service := *v.Service // so that subjects can be followed at once
	v.Service, v.Holds = &service, grantsOnly(v.Holds)
	open := make([]*Alert, len(v.rules))
	for minute := r.over.From; !minute.IsZero() && minute.Before(r.over.To); {
		at, next := minute.Add(judgedAfter), minute.Add(time.Minute)
		v.Working = at.Sub(v.History.LastActive(at)) < longestPause && next.Before(r.over.To)
		r.scene.moveTo(v, at)
		if v.Kind() == rules.AboutService {
			service.LastHeard = service.History.LastActive(at)
		}
		restless := false
		for i := range v.rules {
			ruling := v.judge(i)
			if ruling.Severity == 0 && open[i] == nil {
				continue
			}
			service.LastHeard = service.History.LastActive(at)
			if open[i] = ruling.next(open[i], at); open[i].ResolvedAt != nil {
				alerts, open[i] = append(alerts, *open[i]), nil
			}
			restless = restless || open[i] == nil || !open[i].waitsForLog(v, at)
		}
		if minute = next; !restless && !v.Unsettled && !v.Waits {
			minute = r.nextChange(v, slices.ContainsFunc(open, func(a *Alert) bool { return a != nil }))
		}
	}
	for _, a := range open {
		if a != nil {
			alerts = append(alerts, *a)
		}
	}
	return alerts
}

// waitsForLog reports whether only more of the service's log can end the alert.
func (a *Alert) waitsForLog(v *view, now time.Time) bool {
	if a.ClearSince == nil {
		return v.Long.Of(metrics.Requests) == 0 && a.Rule == rules.IngestSilent
	}
	return now.After(a.ClearSince.Add(time.Duration(v.Policy.ResolveAfter)))
}

// nextChange returns the next minute in which anything can become of a subject that is at rest, or zero.
func (r *Replay) nextChange(v *view, waiting bool) time.Time {
	next := rules.Earliest(v.History.NextActive(v.At), v.NextChange(), r.scene.nextChange(v))
	if waiting {
		next = rules.Earliest(next, v.Service.History.NextActive(v.At))
	}
	if v.Kind() == rules.AboutService && v.At.Sub(v.Service.LastHeard) < 90*24*time.Hour {
		next = v.At // its rules go by the clock and by its agents
	}
	if next.IsZero() {
		return next
	}
	return moment.Later(next.Truncate(time.Minute), v.At.Truncate(time.Minute).Add(time.Minute))
}
