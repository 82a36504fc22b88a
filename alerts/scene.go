package alerts

import (
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// A scene is what all subjects are judged against: the configuration, the pins, and what each log can show.
type scene struct {
	policies   *policies
	pins       pinTimeline
	pinChanges int                // how many the change log held
	forced     rules.Phase        // pins every agent, if set
	visibility metrics.Visibility // nil if everything is visible
	holds      map[rules.Subject][]rules.Hold
}

// differsFrom reports whether any agents must be judged again that were judged in another scene, and which.
func (s *scene) differsFrom(other *scene, now time.Time) (agents metrics.Filter, differs bool) {
	if other == nil || other.policies != s.policies || other.pinChanges != s.pinChanges {
		return agents, true
	}
	for service := range s.visibility {
		if s.visibility.Hidden(service, now) != other.visibility.Hidden(service, now) {
			if agents.Service = service; differs {
				return metrics.Filter{}, true
			}
			differs = true
		}
	}
	return agents, differs
}

// Profile is what is known of an agent besides its counts.
type Profile struct {
	metrics.Lifetime
	// FirstApplied says when it first applied each destructive operation.
	FirstApplied map[string]time.Time
	// EarlierVersions are the older ids that differ from it only in a trailing version.
	EarlierVersions []*Profile
}

// A view is an observation, and the rules that apply to it.
type view struct {
	rules.Observation
	rules []rules.Rule

	// What was last looked up for it, and for when.
	pins *pinboard
	pin  rules.Phase
	day  time.Time
	// lacks is what its service's log cannot show.
	lacks metrics.Fields
}

func (s *scene) observe(subject rules.Subject, service *rules.Service, history *rules.History) *view {
	policy := s.policies.of(subject.AgentKey)
	return &view{
		Observation: rules.Observation{
			Subject: subject, Policy: &policy.Policy, Service: service, History: history, Holds: s.holds[subject],
		},
		rules: policy.byKind[subject.Kind()],
	}
}

// observeAgent lets the agent inherit the age and the past of its earlier versions.
func (s *scene) observeAgent(service *rules.Service, agent *Profile, history *rules.History) *view {
	v := s.observe(rules.Subject{AgentKey: agent.AgentKey}, service, history)
	v.FirstApplied = agent.FirstApplied
	if len(agent.EarlierVersions) > 0 {
		v.FirstApplied = map[string]time.Time{}
	}
	for _, version := range append([]*Profile{agent}, agent.EarlierVersions...) {
		v.FirstRequest = rules.Earliest(v.FirstRequest, version.FirstRequest)
		if version.FirstWrite != nil {
			v.FirstWrite = rules.Earliest(v.FirstWrite, *version.FirstWrite)
		}
		if len(agent.EarlierVersions) == 0 {
			break
		}
		for operation, at := range version.FirstApplied {
			v.FirstApplied[operation] = rules.Earliest(v.FirstApplied[operation], at)
		}
	}
	return v
}

// moveTo sets the time of a view, with the pin and the visibility of that time.
func (s *scene) moveTo(v *view, at time.Time) {
	if v.Kind() != rules.AboutAgent {
		v.MoveTo(at, "")
		return
	}
	if pins := s.pins.at(at); pins != v.pins {
		if v.pins, v.pin = pins, s.forced; v.pin == "" {
			v.pin = pins.phaseOf(v.AgentKey)
		}
	}
	if day := at.Truncate(24 * time.Hour); !day.Equal(v.day) && s.visibility != nil {
		v.day, v.lacks = day, s.visibility.Hidden(v.Subject.Service, metrics.Window(at, 0).To)
	}
	v.MoveTo(at, v.pin)
	v.Hidden = v.lacks | metrics.HiddenBy(v.Long.Of)
}

// nextChange returns when the pins or the visibility next change for a view that has requests in its window.
func (s *scene) nextChange(v *view) time.Time {
	if v.Long.Of(metrics.Requests) == 0 {
		return time.Time{}
	}
	return rules.Earliest(s.pins.next(v.At), v.At.Truncate(24*time.Hour).Add(24*time.Hour))
}

// judge applies the view's ith rule.
func (v *view) judge(i int) ruling {
	return ruling{&v.rules[i], &v.Observation, v.rules[i].Judge(&v.Observation)}
}
