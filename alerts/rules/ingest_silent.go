package rules

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/internal/wording"
)

// IngestSilent flags a service whose log has stopped.
const IngestSilent Name = "ingest_silent"

type ingestSilent struct {
	Common    `yaml:",inline"`
	After     model.Duration `yaml:"after" json:"after"`
	BusyHours uint64         `yaml:"busy_hours" json:"busy_hours"`
}

func (*ingestSilent) describe() Description {
	return Description{
		Name: IngestSilent, Title: "The log has stopped", Rank: 82, About: AboutService, Present: true,
		Runbook: Runbook{
			Meaning: "A service that had steady traffic has sent no agent's request for longer than it usually " +
				"pauses. Nobody is watching its agents, and none of their alerts resolves.",
			Steps: []string{
				"Check that the log shipper runs, and what agentvitals answers it.",
				"Check that the log still holds the agent's id. Lines without one are skipped.",
				"Check that the API itself is up.",
			},
			IfExpected: "For a service that is retired, turn the rule off under `alerts.overrides`. Its agents' " +
				"alerts then resolve.",
		},
	}
}

func (r *ingestSilent) setDefaults() { r.After, r.BusyHours = model.Duration(30*time.Minute), 6 }

func (r *ingestSilent) validate() error {
	return cmp.Or(must(r.After > 0, "after", r.After, "above zero"),
		must(r.BusyHours <= 168, "busy_hours", r.BusyHours, "at most 168"))
}

func (r *ingestSilent) conditions(*Policy) Conditions {
	return Conditions{
		Warning: fmt.Sprintf("no request for %s and for longer than its usual pauses, after traffic in each of %s",
			wording.Span(r.After), wording.Plural(r.BusyHours, "hour")),
	}
}

// HeardUpTo reports whether the lack of a flag up to some time can be believed. It cannot until the service's log
// has reached that time, unless its owner has said that silence is no cause for alarm.
func (s *Service) HeardUpTo(t time.Time) bool {
	return !s.Policy.Rules.IngestSilent.Enabled || !s.LastHeard.Before(t.Truncate(time.Minute))
}

func (r *ingestSilent) check(o *Observation) Result {
	last := o.Service.LastHeard
	gap := o.At.Sub(last)
	if gap < time.Duration(r.After) {
		return Result{}
	}
	// Once the log's last hours have left the long window, it is too late to begin an alert.
	stillSilent := Result{KeepsOpen: Notice}
	if o.Service.InDoubt || gap > max(o.Long.length(), time.Duration(r.After)+time.Hour) || !o.inFull(o.History) {
		return stillSilent
	}
	if usual, busy := r.rhythm(o, minuteOf(last)); !busy || gap <= usual {
		return stillSilent
	}
	return Result{Severity: Warning, Explain: func() Explanation {
		return Explanation{
			Text: fmt.Sprintf("no agent's request has arrived for %s or more (the last was at %s), so its agents "+
				"are not being watched",
				wording.Span(r.After), last.UTC().Format("2006-01-02 15:04 UTC")),
			Confidence: "Unlikely to be a lull: it has not paused this long at this time of day in the past week.",
			Fix: "The API's owner must act: check the log shipper, and that the log still holds X-Agent-ID. " +
				"If the service is retired, turn ingest_silent off for it under alerts.overrides.",
		}
	}}
}

// rhythm reports whether each of the hours up to the last request had traffic, and how long a pause would be
// usual after it: three times the longest in those hours, or a little over any that began near this time of day.
func (r *ingestSilent) rhythm(o *Observation, last minute) (usual time.Duration, busy bool) {
	const nearHours, lookBack = 3 * 60, 8 * 24 * 60
	h := o.History
	minutes := h.minutes.between(o.Long.from-o.Long.from%60, last+1)
	for hour := range minute(r.BusyHours) {
		steps, end := &h.minutes, last+1-60*hour
		if end-60 < minutes.from {
			steps = &h.hours
		}
		if steps.between(end-60, end).steps() == 0 {
			return 0, false
		}
	}
	var longest minute
	pauses := func(w Window, step minute) {
		for i := 1; i < w.steps(); i++ {
			began, pause := w.step(i-1).from, w.step(i).from-w.step(i-1).from
			if step == 1 && began > last-60*minute(r.BusyHours) {
				longest = max(longest, 3*pause)
			}
			if apart := (last - began) % (24 * 60); pause > step && min(apart, 24*60-apart) <= nearHours {
				longest = max(longest, (pause+step)*5/4)
			}
		}
	}
	pauses(minutes, 1)
	pauses(h.hours.between(last-lookBack, last+1), 60)
	return time.Duration(longest) * time.Minute, true
}
