package rules

import (
	"cmp"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// RunawayLoop flags an agent, or a principal under all its ids, that destroys far more than it ever has.
const RunawayLoop Name = "runaway_loop"

type runawayLoop struct {
	Common         `yaml:",inline"`
	MinDestructive uint64 `yaml:"min_destructive_writes" json:"min_destructive_writes"`
	// WarningShare is the share of MinDestructive from which it is a warning.
	WarningShare float64        `yaml:"warning_share" json:"warning_share"`
	Factor       float64        `yaml:"factor" json:"factor"`
	Baseline     model.Duration `yaml:"baseline" json:"baseline"`
	BaselineGap  model.Duration `yaml:"baseline_gap" json:"baseline_gap"`
	// LoopShare is the destructive share of its real writes from which an agent cannot be merely busy.
	LoopShare float64 `yaml:"loop_share" json:"loop_share"`
}

func (*runawayLoop) describe() Description {
	return Description{
		Name: RunawayLoop, Title: "Runaway loop", Rank: 10, About: AboutAgent | AboutPrincipal,
		Reads: []metrics.Count{
			metrics.DestructiveApplied, metrics.DestructiveRetries, metrics.DestructiveWrites, metrics.Writes,
			metrics.DryRuns,
			metrics.BrakeRefusals,
		},
		ReadsOfService: []metrics.Count{metrics.DestructiveApplied}, // to find principals worth judging
		Runbook: Runbook{
			Meaning: "The agent has applied far more destructive writes in an hour than it ever has, in all or " +
				"of one operation. About a principal, it means that several agent ids under one account did so " +
				"together.",
			Steps: []string{
				"Stop it first, unless you know that this is planned: `agentvitals hold add --agent ID`.",
				"List what it removed: `agentvitals requests --agent ID --only destructive_applied`.",
				"Restore what is needed, and send its maker the list, so that they can find why it did not stop.",
			},
			IfExpected: "The first run of a bulk deletion always alerts, so grant one that you know is coming a " +
				"budget with `agentvitals hold allow`. Later runs of about that size do not.",
		},
	}
}

func (r *runawayLoop) setDefaults() {
	r.MinDestructive, r.WarningShare, r.Factor, r.LoopShare = 50, 0.4, 3, 0.5
	r.Baseline, r.BaselineGap = model.Duration(35*day), model.Duration(12*time.Hour)
}

func (r *runawayLoop) validate() error {
	return cmp.Or(
		validCount("min_destructive_writes", r.MinDestructive), validShare("warning_share", r.WarningShare),
		validRange("factor", r.Factor, 1_000_000), validShare("loop_share", r.LoopShare),
		validSpan("baseline", r.Baseline, time.Hour), validSpan("baseline_gap", r.BaselineGap, time.Minute),
	)
}

func (r *runawayLoop) conditions(p *Policy) Conditions {
	return Conditions{
		Notice: "as for a warning, but its other writes rose as well",
		Warning: fmt.Sprintf("%d destructive writes applied in %s, and over %v times its busiest hour in the %s "+
			"that ended %s before",
			r.Least(), p.short(), r.Factor, wording.Span(r.Baseline), wording.Span(r.BaselineGap)),
		Critical: fmt.Sprintf("the same with %d", r.MinDestructive),
	}
}

// Least returns the fewest destructive writes that can raise a flag.
func (r *runawayLoop) Least() uint64 {
	return max(1, uint64(math.Ceil(r.WarningShare*float64(r.MinDestructive))))
}

// destroyed counts each destructive call once, so that an outage does not multiply them.
// The empty operation stands for all.
func destroyed(w Window, operation string) uint64 {
	applied := w.ofPart(metrics.DestructiveApplied, operation)
	return applied - min(applied, w.ofPart(metrics.DestructiveRetries, operation))
}

// otherWrites leaves dry runs out, or a loop that previews each delete would pass for half innocent.
func otherWrites(w Window) uint64 {
	writes := w.Of(metrics.Writes)
	return writes - min(writes, w.Of(metrics.DryRuns)+w.Of(metrics.DestructiveWrites))
}

func (r *runawayLoop) check(o *Observation) Result {
	result := r.checkDamage(o)
	if o.Kind() == AboutAgent && o.Short.Of(metrics.BrakeRefusals) > 0 {
		result.KeepsOpen = Notice // it is still trying
	}
	return result
}

func (r *runawayLoop) checkDamage(o *Observation) Result {
	if count := destroyed(o.Short, ""); count < r.Least() || count <= Granted(o.Holds, o.At, o.Short.length()) {
		return Result{Idle: o.Short.Of(metrics.Requests) == 0}
	}
	if !o.inFull(o.History) {
		return Result{}
	}
	baselineEnd := minuteOf(o.At.Add(-time.Duration(r.BaselineGap)))
	if !o.CountedBefore(baselineEnd.time()) {
		return Result{KeepsOpen: Notice}
	}
	worst, parts := r.judge(o, baselineEnd, ""), o.Short.parts(metrics.DestructiveApplied)
	if o.Kind() == AboutPrincipal {
		if len(parts) == 0 || 2*uint64(parts[0].N) > o.Short.Of(metrics.DestructiveApplied) {
			return Result{} // that is mostly one agent's doing, and it is judged by itself
		}
		return worst
	}
	for _, part := range parts {
		if uint64(part.N) >= r.Least() {
			worst = worse(worst, r.judge(o, baselineEnd, part.Name))
		}
	}
	return worst
}

// judge applies the rule to one operation, or to all together.
func (r *runawayLoop) judge(o *Observation, baselineEnd minute, operation string) Result {
	count, severity := destroyed(o.Short, operation), Critical
	if count < r.Least() {
		return Result{}
	} else if count < r.MinDestructive {
		severity = Warning
	}
	most, busiest := r.usualUpTo(o, baselineEnd, operation)
	usual := float64(count) <= most
	if usual && severity < Critical {
		return Result{}
	}
	last := func(minutes int) (uint64, uint64) {
		w := o.Short.since(o.Short.to - minute(minutes))
		return destroyed(w, operation), otherWrites(w)
	}
	busy := merelyBusy(r.perOther(o, baselineEnd, operation), r.MinDestructive, int(o.Short.to-o.Short.from), last)
	if usual && busy {
		return Result{}
	} else if usual {
		return Result{KeepsOpen: Critical} // a long loop must not become its own baseline
	}
	if busy {
		severity = Notice
	}
	result := counted(severity, count, func() Explanation { return r.explain(o, operation, busiest, busy) })
	if !busy {
		result.Damage = r.damage(o, operation)
	}
	return result
}

// usualUpTo returns the most that the subject can destroy in the short window and be within its habit, which is a peak.
func (r *runawayLoop) usualUpTo(o *Observation, baselineEnd minute, operation string) (float64, peak) {
	busiest := o.History.busiest(operation, baselineEnd, time.Duration(r.Baseline))
	for _, version := range o.EarlierVersions {
		busiest = busiest.higher(version.busiest(operation, baselineEnd, time.Duration(r.Baseline)))
	}
	return r.Factor * float64(busiest.count) * max(1, o.Short.length().Hours()), busiest
}

// perOther returns how many destructive writes each of the subject's other writes can account for.
func (r *runawayLoop) perOther(o *Observation, baselineEnd minute, operation string) float64 {
	baseline := o.History.hoursBefore(baselineEnd, time.Duration(r.Baseline))
	const slack = 1.5
	perOther := slack * r.LoopShare / (1 - r.LoopShare) // the most that is ever allowed
	least := 0.0
	if otherWrites(baseline) < enoughToLearn || o.FirstRequest.After(baseline.to.time().Add(-day)) {
		// It has yet to show a whole day, so its last hours stand in, and are not relied on far.
		baseline, least = o.History.hoursBefore(o.Short.from, baseline.length()), perOther/3
	}
	if otherWrites(baseline) >= enoughToLearn {
		perOther = min(perOther, max(least, r.Factor*o.History.usualProportion(baseline, operation)))
	}
	return perOther
}

// merelyBusy reports whether the agent's other writes account for its destructive ones: over the whole window
// of so many minutes, and in the last that hold enough of them, so that a quick loop cannot hide in a busy hour.
func merelyBusy(perOther float64, enough uint64, window int, last Recent) bool {
	explained := func(minutes int) bool {
		count, others := last(minutes)
		expected := perOther * float64(others)
		return others > 0 && float64(count) <= expected+math.Sqrt(expected)
	}
	all, _ := last(window)
	return explained(window) && explained(sort.Search(window, func(minutes int) bool {
		count, _ := last(minutes)
		return count >= min(all, enough)
	}))
}

// enoughToLearn is how many other writes show a subject's usual proportion of destructive ones.
const enoughToLearn = 100

// usualProportion returns how much was destroyed for each other write: over all the hours, or in the mean
// of those with a few such writes if that is more, so that one large job does not speak for the rest of the day.
func (h *History) usualProportion(hours Window, operation string) float64 {
	return h.proportions.of(hoursQuery{operation, hours.from, hours.to}, func() float64 {
		var sum, n float64
		for i := range hours.steps() {
			if hour := hours.step(i); otherWrites(hour) >= enoughToLearn/5 {
				sum, n = sum+float64(destroyed(hour, operation))/float64(otherWrites(hour)), n+1
			}
		}
		return max(float64(destroyed(hours, operation)+3)/float64(otherWrites(hours)), sum/max(1, n))
	})
}

// damage goes back window by window for as long as the loop ran.
func (r *runawayLoop) damage(o *Observation, operation string) (total uint64) {
	length := o.Short.to - o.Short.from
	for end := o.Short.to; end > o.Long.from; end -= length {
		count := destroyed(o.History.minutes.between(max(o.Long.from, end-length), end), operation)
		if total += count; count < r.Least() {
			break
		}
	}
	return total
}

func (r *runawayLoop) explain(o *Observation, operation string, busiest peak, busy bool) Explanation {
	applied, span := o.Short.ofPart(metrics.DestructiveApplied, operation), wording.Span(o.Short.length())
	text := fmt.Sprintf("it applied %s %s in %s", operation, wording.Plural(applied, "time"), span)
	if operation == "" {
		by := " "
		if o.Kind() == AboutPrincipal {
			by = " by "
		}
		var parts []string
		for _, part := range o.Short.parts(metrics.DestructiveApplied) {
			parts = append(parts, wording.Number(part.N)+by+part.Name)
		}
		text = fmt.Sprintf("it applied %s in %s", wording.Plural(applied, "destructive write"), span)
		if len(parts) > 0 {
			text += " (" + wording.List(parts, 3) + ")"
		}
	}
	if retries := applied - destroyed(o.Short, operation); retries > 0 {
		text += fmt.Sprintf(", %s of them retries", wording.Number(retries))
	}
	if damage := r.damage(o, operation); !busy && damage > applied {
		text += fmt.Sprintf(", and %s since it began", wording.Number(damage))
	}
	before := fmt.Sprintf("the %s that ended %s ago", wording.Span(r.Baseline), wording.Span(r.BaselineGap))
	if busiest.count == 0 && o.At.Sub(o.FirstRequest) < time.Duration(r.BaselineGap) {
		text += "; it has no history to compare with yet"
	} else {
		text += "; " + busiest.describe(before)
	}

	e := Explanation{Text: text, Only: metrics.DestructiveApplied, Window: o.Short.length()}
	if busy {
		e.Confidence = "Not sure: its other writes rose as well, so it may be merely busy."
		e.Fix = "The API's owner must act: check that this many are expected of it."
		return e
	}
	e.Confidence = "Certain that it is out of the ordinary; a planned bulk deletion would look the same on its " +
		"first run."
	e.Fix = "The API's owner must act now: stop the agent unless this is planned, and review what it removed. " +
		"Its maker must then find why it did not stop."
	return e
}
