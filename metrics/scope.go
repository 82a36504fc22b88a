package metrics

import (
	"cmp"
	"time"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/moment"
)

// AgentKey names an agent. The same id on two services is two agents.
type AgentKey struct {
	Service string `json:"service" ch:"service"`
	AgentID string `json:"agent_id" ch:"agent_id"`
}

// Filter narrows a query by exact names. An empty field matches all.
type Filter struct {
	Service string
	AgentID string
}

// Matches reports whether the filter lets an agent through.
func (f Filter) Matches(agent AgentKey) bool {
	return (f.Service == "" || f.Service == agent.Service) && (f.AgentID == "" || f.AgentID == agent.AgentID)
}

// Range is a run of whole minutes. It includes From and excludes To.
type Range struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Window returns the whole minutes that end with the minute of at.
func Window(at time.Time, length time.Duration) Range {
	to := at.UTC().Truncate(time.Minute).Add(time.Minute)
	return Range{From: to.Add(-length), To: to}
}

// ParseRange reads two times as package moment does, and widens them to whole minutes.
// By default it ends with the present minute, and is 24 hours long.
func ParseRange(from, to string, now time.Time, zone *time.Location) (Range, error) {
	var ok bool
	present := Window(now, 0).To
	r := Range{To: present}
	if to != "" {
		if _, r.To, ok = moment.Parse(to, now, zone); !ok {
			return r, apierror.Invalid("to", to, moment.Forms)
		}
	}
	r.To = r.Widen(time.Minute).To
	r.From = r.To.Add(-24 * time.Hour)
	if from != "" {
		if r.From, _, ok = moment.Parse(from, present, zone); !ok {
			return r, apierror.Invalid("from", from, moment.Forms)
		}
	}
	if r.empty() {
		return r, apierror.Invalid("from", from, "a time before `to`")
	}
	return r.Widen(time.Minute), nil
}

// Widen returns the shortest run of whole steps that covers the range.
func (r Range) Widen(step time.Duration) Range {
	return Range{From: r.From.UTC().Truncate(step), To: r.To.UTC().Add(step - 1).Truncate(step)}
}

// Compare orders agents by service and then by id.
func (k AgentKey) Compare(other AgentKey) int {
	return cmp.Or(cmp.Compare(k.Service, other.Service), cmp.Compare(k.AgentID, other.AgentID))
}

func (r Range) union(other Range) Range {
	if other.From.Before(r.From) {
		r.From = other.From
	}
	if other.To.After(r.To) {
		r.To = other.To
	}
	return r
}

func (r Range) intersection(other Range) Range {
	if other.From.After(r.From) {
		r.From = other.From
	}
	if other.To.Before(r.To) {
		r.To = other.To
	}
	return r
}

func (r Range) empty() bool { return !r.From.Before(r.To) }

// text writes the range for a message.
func (r Range) text() string {
	const layout = "2006-01-02 15:04"
	return "from " + r.From.UTC().Format(layout) + " to " + r.To.UTC().Format(layout) + " UTC"
}
