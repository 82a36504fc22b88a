package rules

import (
	"cmp"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
)

// Phase is how far along an agent is, which decides its healthy dry-run share.
type Phase string

// The phases.
const (
	Exploration Phase = "exploration"
	Settling    Phase = "settling"
	Steady      Phase = "steady"
)

// Phases returns the phases in the order in which an agent passes through them.
func Phases() []Phase { return []Phase{Exploration, Settling, Steady} }

// PhaseByAge returns the phase at some time of an agent whose first write, if any, is given.
func (p *Policy) PhaseByAge(firstWrite *time.Time, at time.Time) Phase {
	phase, _, _ := p.phaseAt(*cmp.Or(firstWrite, &time.Time{}), at)
	return phase
}

// phaseAt also returns when the phase began and when it ends. Each is zero if there is no such time.
func (p *Policy) phaseAt(firstWrite, at time.Time) (phase Phase, since, until time.Time) {
	if firstWrite.IsZero() {
		return Exploration, since, until
	}
	settlingAt, steadyAt := firstWrite.Add(time.Duration(p.SettlingAt)), firstWrite.Add(time.Duration(p.SteadyAt))
	switch {
	case !at.Before(steadyAt):
		return Steady, steadyAt, until
	case !at.Before(settlingAt):
		return Settling, settlingAt, steadyAt
	default:
		return Exploration, firstWrite, settlingAt
	}
}

// Band is the healthy range of the dry-run share, ends included.
type Band struct {
	Low  float64 `yaml:"low" json:"low"`
	High float64 `yaml:"high" json:"high"`
}

// String writes the band as "30–60%".
func (b Band) String() string {
	return strings.TrimSuffix(wording.ExactPercent(b.Low), "%") + "–" + wording.ExactPercent(b.High)
}

func (b Band) validate(key string) error {
	return cmp.Or(validShare(key+".low", b.Low), validShare(key+".high", b.High),
		must(b.Low <= b.High, key+".low", b.Low, "no higher than "+key+".high"))
}

// Bands holds each phase's band.
type Bands struct {
	Exploration Band `yaml:"exploration" json:"exploration"`
	Settling    Band `yaml:"settling" json:"settling"`
	Steady      Band `yaml:"steady" json:"steady"`
}

// Of returns the band of a phase.
func (b *Bands) Of(phase Phase) Band {
	switch phase {
	case Steady:
		return b.Steady
	case Settling:
		return b.Settling
	default:
		return b.Exploration
	}
}
