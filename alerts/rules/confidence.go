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
	// With so many of the rarer kind, the day before the short window shows how alike requests are by itself.
	enoughToShowAlikeness = 30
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
	for _, w := range o.windowsFor(c, make([]Window, 0, 10)) {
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

// windowsFor appends the windows in which a claim is weighed, the longest first. A week counts only while the long
// window is beyond the bound too, so that it never keeps a flag on an agent that is back within it.
func (o *Observation) windowsFor(c claim, windows []Window) []Window {
	if week := o.History.hoursBefore(o.Long.to, 7*o.Long.length()).since(c.since); c.crossed(o.Long.share(c.ratio)) {
		if week.steps() > 0 && week.step(0).from < o.Long.from {
			windows = append(windows, week)
		}
	}
	short, shortest := o.Short.to-o.Short.from, o.Recent.length()
	// The previews with which a job begins can fill the shortest window, and a busy agent soon fills the next.
	if c.deliberate && c.side == above && 2*o.Recent.share(c.ratio).Whole > 5*o.Policy.MinWrites {
		shortest *= 2
	}
	for _, quarters := range [...]minute{math.MaxInt16, 48, 24, 12, 8, 4, 3, 2, 1} {
		length := minute(min(int64(o.Long.to-o.Long.from), max(1, int64(quarters)*int64(short)/4)))
		w := o.Long.since(max(c.since, o.Long.to-length))
		if w.length() >= shortest || (w.steps() == o.Long.steps() && !o.stillWorking()) {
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
