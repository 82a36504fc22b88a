package rules

import (
	"cmp"
	"math"

	"github.com/agentvitals/agentvitals/metrics"
)

// designEffect returns how many of a window's requests are worth one decision, given the shape of the long window.
func (o *Observation) designEffect(c claim, w Window, day shape) float64 {
	own, inMinutes := day, w.series == o.Long.series
	if w != o.Long.since(c.since) {
		own = c.shapeOf(w)
	}
	alikeness := day.alikeness
	if inMinutes { // hours hide how alike neighbours are
		if earlier := w.series.between(o.Long.from, o.Short.from); c.side == above && w.from >= o.Short.from &&
			earlier.share(c.ratio).Part >= enoughToShowAlikeness {
			alikeness = c.shapeOf(earlier).alikeness // or a sudden rise would pass for the habit that excuses it
		}
		alikeness = max(alikeness, own.alikeness, own.withinSteps)
	}
	before := o.History.hoursBefore(w.from, habitsLength).since(min(c.since, w.from-minutesIn(o.Long.length())))
	habit := o.History.habits.of(habitQuery{c.ratio.Part, before.from, before.to}, func() float64 {
		return c.habit(before)
	})
	effect := 1 + alikeness*(own.burst-1)
	if c.deliberate && inMinutes {
		effect = max(effect, own.run)
		if c.side == above { // each change of mind that the minutes prove is a decision
			effect = min(effect, float64(w.share(c.ratio).Whole)/(1+own.changes))
		}
	}
	effect = max(effect, habit)
	if unfinished := own.step / minuteDecisions; c.deliberate && inMinutes && unfinished > effect {
		// The long window may begin in the middle of a job, and a shorter one that holds less of it does.
		whole := w.steps() == o.Long.steps() && w.step(0).from > o.Long.from+1
		if !whole || o.stillWorking() {
			return unfinished
		}
	}
	return effect
}

// A shape says how a window's requests are bunched.
type shape struct {
	// alikeness is of each request and the next, and withinSteps of any two in one step.
	alikeness, withinSteps float64
	// The sizes of the step and of the burst that a request is typically in.
	step, burst float64
	// run is the design effect of repeating a choice.
	run float64
	// changes is how often a step of one kind of request alone follows a step of the other alone, with no pause.
	changes float64
}

func (c claim) shapeOf(w Window) shape {
	var switches, unlikePairs, stepSquares, burstSquares, burst, previous, partSquares, changes float64
	burstEnd, steps, firstWithPart, lastWithPart := minute(math.MaxInt32), 0, 0, 0
	for i := w.steps() - 1; i >= 0; i-- {
		step := w.step(i)
		f := step.share(c.ratio)
		if f.Whole == 0 {
			continue
		}
		if steps++; f.Part > 0 {
			firstWithPart, lastWithPart = cmp.Or(firstWithPart, steps), steps
		}
		n := float64(f.Whole)
		p := min(1, float64(f.Part)/n)
		switches += 2 * n * p * (1 - p) // as many as the step's requests have in a random order
		unlikePairs, partSquares = unlikePairs+n*n*p*(1-p), partSquares+n*n*p*p
		if burst > 0 {
			switches += p*(1-previous) + previous*(1-p)
			if w.step(i+1).from-step.from <= minutesIn(sessionPause) {
				changes += math.Floor(math.Abs(p - previous))
			}
		}
		if step.from <= burstEnd-minutesIn(burstLength) {
			burstSquares, burst, burstEnd = burstSquares+burst*burst, 0, step.from
		}
		stepSquares, burst, previous = stepSquares+n*n, burst+n, p
	}
	all := w.share(c.ratio)
	n := float64(max(1, all.Whole))
	p := min(1, float64(all.Part)/n)
	s := shape{changes: changes, step: stepSquares / n, burst: (burstSquares + burst*burst) / n}
	shortfall := func(seen, byChance, standardError float64) float64 {
		if allowed := min(0.3, chanceErrors*standardError); byChance > 0 {
			return max(0, (1-seen/byChance-allowed)/(1-allowed))
		}
		return 0
	}
	pairs, variance := stepSquares-n, p*(1-p)
	s.alikeness = shortfall(switches, 2*n*variance, 1/math.Sqrt(2*n*variance))
	// With only a few of the rarer kind, all that can be told is whether any fell among the others.
	if n*variance > 3.5 || (unlikePairs == 0 && pairs > n) {
		s.withinSteps = shortfall(unlikePairs, pairs*variance, math.Sqrt(2/pairs))
	}
	repeats := min(s.alikeness, mostRepeats)
	s.run = (1 + repeats) / (1 - repeats)
	if part := float64(all.Part); c.side == below && part > 0 {
		clump, byChance := partSquares/part, 1+p*(s.step-1)
		s.run = max(s.run, 2*(clump/byChance-chanceErrors/math.Sqrt(part))-1)
	}
	spread := 1 + lastWithPart - firstWithPart
	oneClump := (all.Part > 1 && spread == 1 && steps > 1) || (all.Part > 2 && spread == 2 && steps > 3)
	// Nothing within a run shows whether it is one decision, so it is taken for one.
	switch {
	case !c.deliberate:
	case c.side == above:
		s.alikeness = max(s.alikeness, min(1, (p-0.6)/0.15))
	case p == 0, oneClump:
		s.alikeness = 1
	}
	return s
}

type habitQuery struct {
	part     metrics.Count
	from, to minute
}

// habit returns how many times more the share varied between hours than chance allows, or 1.
func (c claim) habit(hours Window) float64 {
	all := hours.share(c.ratio)
	if all.Part == 0 || all.Part >= all.Whole {
		return 1
	}
	p, squares := *all.Ratio(), 0.0
	for i := range hours.steps() {
		f := hours.step(i).share(c.ratio)
		deviation := float64(f.Part) - p*float64(f.Whole)
		squares += deviation * deviation
	}
	byChance := float64(all.Whole) * p * (1 - p)
	return max(1, squares/byChance/chanceVariation)
}
