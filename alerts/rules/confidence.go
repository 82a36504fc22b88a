package rules

import (
	"fmt"
	"math"
	"time"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// How sure is it that a share is beyond its limit?
//
// If each request were decided on its own, the answer would be the signed root of the binomial likelihood
// ratio: a score that reads like a z, and stays right for small counts and for limits near zero.
//
// But agents decide in bulk. One previews a whole session, and another sends forty dry runs before a night's
// real writes: forty requests, and one decision. So the requests are divided by a design effect, the number
// of them that are worth one decision. It is the largest of these estimates:
//
//   - Bursts. Alikeness is 0 if neighbouring requests differ as often as chance would have it, and 1 if they never
//     do. At 1, all the requests of a half hour are one decision.
//   - Runs. A choice that is repeated from one request to the next outlasts any burst, and shows as too few switches.
//     Where the share is too low, it also shows in the few that there are coming in clumps.
//   - Habit. In the weeks before the window, the agent's hours varied so many times more than chance allows.
//   - Unfinished work. Counts cannot show the order within a minute, so while a job may be half done, or cut by the
//     window's start, a minute is worth only a few decisions.
//
// The score is taken over windows from a quarter of an hour to a week, and the strongest counts.
const (
	burstLength     = 30 * time.Minute
	sessionPause    = 5 * time.Minute
	habitsLength    = 35 * day
	minuteDecisions = 6
	// Chance makes independent requests look alike by up to so many standard errors, and hours vary so much more.
	chanceErrors, chanceVariation = 1.5, 1.3
	// mostRepeats keeps one lasting change from passing for a habit of never changing.
	mostRepeats = 0.85
	// Under this score in every window of the summary, the history is not worth reading.
	promisingScore = 2.5
	// A week can make a case of a day that has this score.
	promisingDay = 1.5
	// An alert stays open while an hour or more has this score, whatever the agent's habits.
	lastingScore = 2
)

// A side is the direction in which a share can be beyond its limit.
type side float64

const above, below side = 1, -1

// A bound is a limit on a share.
type bound struct {
	side  side
	limit float64
}

// crossed reports whether the share is beyond the limit. One that equals it is
// not: division and the limit's decimal both round to the same float.
func (b bound) crossed(share metrics.Fraction) bool {
	return share.Whole > 0 && float64(b.side)*(float64(share.Part)/float64(share.Whole)-b.limit) > 0
}

// excess returns by how many requests the share is beyond the limit.
func (b bound) excess(share metrics.Fraction) float64 {
	return float64(b.side) * (float64(share.Part) - b.limit*float64(share.Whole))
}

// score returns the root of the likelihood ratio if the share is beyond the limit, and otherwise 0.
func (b bound) score(share metrics.Fraction) float64 {
	if !b.crossed(share) {
		return 0
	}
	term := func(count, expected float64) float64 {
		if count == 0 {
			return 0
		}
		return count * math.Log(count/expected)
	}
	part, whole := float64(min(share.Part, share.Whole)), float64(share.Whole)
	return math.Sqrt(2 * max(0, term(part, whole*b.limit)+term(whole-part, whole*(1-b.limit))))
}

// A claim is that a share of a subject's requests is beyond a bound.
type claim struct {
	bound
	ratio metrics.Ratio
	// enough reports whether a window holds enough to be judged.
	enough func(Window) bool
	// since is the first minute that counts.
	since minute
	// deliberate is set if agents choose between the two kinds of request, as with dry runs, and so make runs of each.
	deliberate bool
}

// evidence is how well a claim stands in the window where it stands best.
type evidence struct {
	// severity is Warning, Critical, or zero if chance or habit could explain it.
	severity Severity
	window   Window
	share    metrics.Fraction
	// decisions is how many independent requests those of the window are worth.
	decisions float64
	// margin is how far its score is above that for critical.
	margin float64
}

// weigh returns the evidence for a claim. Without a severity, it is that of the long window.
func (o *Observation) weigh(c claim) evidence {
	long := o.Long.share(c.ratio)
	none := evidence{window: o.Long, share: long, decisions: float64(long.Whole), margin: math.Inf(-1)}
	promising := c.score(long) >= promisingDay && c.enough(o.Long)
	for _, w := range [...]*Window{&o.Recent, &o.Short, &o.Medium} {
		promising = promising || (c.enough(*w) && c.score(w.share(c.ratio)) >= promisingScore)
	}
	if !promising || !o.inFull(o.History) {
		return none
	}

	best, settings, day := none, &o.Policy.Windows, shape{}
	for _, w := range o.windowsFor(c) {
		share, needed := w.share(c.ratio), settings.criticalScore(w.length())
		if c.deliberate && w.from <= minuteOf(o.FirstWrite) { // a whole life is one window, however short
			needed = min(needed, settings.criticalScore(7*o.Long.length()))
		}
		score := c.score(share)
		if !c.enough(w) || score-needed < max(best.margin, -settings.WarningMargin) {
			continue // a design effect could only lower it
		}
		if day == (shape{}) {
			day = c.shapeOf(o.Long.since(c.since))
		}
		effect := o.designEffect(c, w, day)
		if margin := score/math.Sqrt(effect) - needed; margin > best.margin {
			best = evidence{window: w, share: share, decisions: float64(share.Whole) / effect, margin: margin}
			if share == long {
				best.window = o.Long // which holds no more, and is the plainer thing to say
			}
		}
	}
	switch {
	case best.margin >= 0:
		best.severity = Critical
	case best.margin >= -settings.WarningMargin:
		best.severity = Warning
	default:
		none.decisions = min(none.decisions, best.decisions*float64(long.Whole)/float64(max(1, best.share.Whole)))
		return none
	}
	return best
}

// windowsFor returns the windows in which a claim is weighed, the longest first. A week counts only while the long
// window is beyond the bound too, so that it never keeps a flag on an agent that is back within it.
func (o *Observation) windowsFor(c claim) []Window {
	var windows []Window
	if week := o.History.hoursBefore(o.Long.to, 7*o.Long.length()).since(c.since); c.crossed(o.Long.share(c.ratio)) {
		if week.steps() > 0 && week.step(0).from < o.Long.from {
			windows = append(windows, week)
		}
	}
	short := o.Short.to - o.Short.from
	for _, quarters := range [...]minute{math.MaxInt16, 48, 24, 12, 8, 4, 3, 2, 1} {
		length := minute(min(int64(o.Long.to-o.Long.from), max(1, int64(quarters)*int64(short)/4)))
		w := o.Long.since(max(c.since, o.Long.to-length))
		if w.length() >= o.Recent.length() || (w.steps() == o.Long.steps() && !o.stillWorking()) {
			windows = append(windows, w)
		}
	}
	return windows
}

// criticalScore falls evenly with the logarithm of a window's length, since there are fewer long windows in which
// chance could strike.
func (w *Windows) criticalScore(length time.Duration) float64 {
	if length <= time.Duration(w.Short) || w.Long <= w.Short {
		return w.ShortZ
	}
	way := math.Log(float64(length)/float64(w.Short)) / math.Log(float64(w.Long)/float64(w.Short))
	return w.ShortZ + min(way, 1.5)*(w.LongZ-w.ShortZ)
}

// designEffect returns how many of a window's requests are worth one decision, given the shape of the long window.
func (o *Observation) designEffect(c claim, w Window, day shape) float64 {
	own, inMinutes := day, w.series == o.Long.series
	if w != o.Long.since(c.since) {
		own = c.shapeOf(w)
	}
	alikeness := day.alikeness
	if inMinutes { // hours hide how alike neighbours are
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
	burstEnd, steps, stepsWithPart := minute(math.MaxInt32), 0, 0
	for i := w.steps() - 1; i >= 0; i-- {
		step := w.step(i)
		f := step.share(c.ratio)
		if f.Whole == 0 {
			continue
		}
		if steps++; f.Part > 0 {
			stepsWithPart++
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
	// Nothing within a run shows whether it is one decision, so it is taken for one.
	switch {
	case !c.deliberate:
	case c.side == above:
		s.alikeness = max(s.alikeness, min(1, (p-0.6)/0.15))
	case p == 0, stepsWithPart == 1 && all.Part > 1 && steps > 1: // the few are a run of their own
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

// result turns evidence into the result of a rule whose plain condition may or may not hold.
func (e evidence) result(c claim, o *Observation, holds bool, explain func() Explanation) Result {
	result := Result{Severity: e.severity, Excess: c.excess(e.share), Explain: explain}
	if holds {
		result.Severity = max(result.Severity, Notice)
	}
	for _, w := range [...]*Window{&o.Short, &o.Medium, &o.Long} {
		if c.score(w.share(c.ratio)) >= lastingScore && (holds || w != &o.Long) {
			result.KeepsOpen = Warning
		}
	}
	return result
}

// What a share must be, for a warning and to be critical.
const unlikely, almostCertain = "unlikely to be chance or habit", "almost certainly neither"

// confidence says how sure the evidence is.
func (e evidence) confidence() string {
	bunched := e.decisions < float64(e.share.Whole)/2
	allowing := ""
	if bunched {
		allowing = fmt.Sprintf(", even though these requests come in bursts and are worth only about %s",
			wording.Plural(int(max(1, math.Round(e.decisions))), "separate decision"))
	}
	switch {
	case e.severity == Critical:
		return "Almost certainly not chance" + allowing + "."
	case e.severity == Warning:
		return "Unlikely to be chance" + allowing + "."
	case bunched:
		return "Not sure: these requests come in bursts, and a few bursts could explain it."
	default:
		return "Not sure: with this many requests, chance could explain it."
	}
}
