package alerts

import (
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// Auto removes a pin, when it is given in place of a phase.
const Auto rules.Phase = "auto"

// Pin fixes the phase of the agents in its scope, whatever their age.
type Pin struct {
	Scope `yaml:",inline"`
	Phase rules.Phase `yaml:"phase" json:"phase"`
}

// pinboard finds each agent's pin. The more deliberate kind wins, in the order
// of the fields, and within a kind the later pin.
type pinboard struct {
	since time.Time // from when it holds

	named      map[string][]Pin // set through the API for one agent id, by that id's pattern
	patterns   []Pin            // set through the API for many
	configured []Pin
	existing   map[Scope]rules.Phase // set by `phase --existing`, by each agent's exact scope
}

func newPinboard(placed []PlacedPin, since time.Time) *pinboard {
	b := &pinboard{since: since, named: map[string][]Pin{}, existing: map[Scope]rules.Phase{}}
	for _, p := range placed {
		switch {
		case p.Source == FromExisting:
			b.existing[p.Scope] = p.Phase
		case p.namesOneAgent():
			b.named[p.AgentID] = append(b.named[p.AgentID], p.Pin)
		default:
			b.patterns = append(b.patterns, p.Pin)
		}
	}
	return b
}

// phaseOf returns the agent's pinned phase, or "".
func (b *pinboard) phaseOf(agent metrics.AgentKey) rules.Phase {
	exact := ExactScope(agent)
	for _, pins := range [][]Pin{b.named[exact.AgentID], b.patterns, b.configured} {
		for _, pin := range slices.Backward(pins) {
			if pin.Matches(agent) {
				return pin.Phase
			}
		}
	}
	return b.existing[exact]
}

// A pinTimeline is the pins of successive times. The first holds for all time before the second.
type pinTimeline []*pinboard

func (t pinTimeline) at(at time.Time) *pinboard {
	for _, board := range slices.Backward(t[1:]) {
		if !board.since.After(at) {
			return board
		}
	}
	return t[0]
}

// next returns when the pins first change after some time, or zero.
func (t pinTimeline) next(at time.Time) time.Time {
	for _, board := range t[1:] {
		if board.since.After(at) {
			return board.since
		}
	}
	return time.Time{}
}
