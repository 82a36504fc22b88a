// Package degraded turns the problems on the health board into monitor_degraded, the alert about agentvitals itself.
// It touches no database, since the database may be the problem.
package degraded

import (
	"errors"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/health"
)

// Rule is the alert's name.
const Rule = "monitor_degraded"

// Describe says of the alert what a rule says of itself.
func Describe() (rules.Description, rules.Conditions) {
	runbook := rules.Runbook{
		Meaning: "agentvitals is itself failing to watch, so the lack of other alerts proves nothing. " +
			"The alert names each problem.",
		Steps: []string{
			"Read the problems, each with its remedy, in the alert, in the banner on every page, or at `/v1/health`.",
			"Mend the first one first: the others often follow from it. The service's log has the cause.",
			"If requests were lost or turned away, send the logs of that time again. Each request still counts once.",
		},
		IfExpected: "Before work on ClickHouse, run `agentvitals silence add --rule monitor_degraded --for 2h`. " +
			"The silence holds while ClickHouse is away.",
	}
	return rules.Description{Name: Rule, Title: "agentvitals is degraded", Runbook: runbook}, rules.Conditions{
		Warning:  "some counts are incomplete, a limit is turning requests away, or a disk is filling up",
		Critical: "no agent is being watched, or none soon will be",
	}
}

// Config is the `monitor_degraded` section of the configuration.
type Config struct {
	// Enabled is about the alert alone. Pages and metrics show the problems regardless.
	Enabled bool `yaml:"enabled"`
	// After is how long a problem must last to count, and ResolveAfter how long all must be gone.
	After        model.Duration `yaml:"after"`
	ResolveAfter model.Duration `yaml:"resolve_after"`
}

// DefaultConfig sits out a restart of the embedded engine.
func DefaultConfig() Config {
	return Config{Enabled: true, After: model.Duration(15 * time.Second), ResolveAfter: model.Duration(2 * time.Minute)}
}

// Validate returns the first mistake.
func (c Config) Validate() error {
	if max(c.After, c.ResolveAfter) > model.Duration(time.Hour) {
		return errors.New("after and resolve_after can be at most 1h")
	}
	return nil
}

// forgetAfter is how long a problem must be gone for its next appearance to start from nothing.
const forgetAfter = time.Minute

// Filter lets through the problems that have lasted. Its zero value is ready for use.
type Filter struct {
	seen     map[condition]sighting
	lastLook time.Time
}

// condition is a cause at a severity or above.
type condition struct {
	cause    health.Cause
	critical bool
}

type sighting struct {
	last  time.Time
	total time.Duration // so that a problem which comes and goes counts as well
}

// Lasting takes what is on the board now, and returns what has been there for after.
func (f *Filter) Lasting(problems []health.Problem, after time.Duration, now time.Time) []health.Problem {
	if f.seen == nil {
		f.seen = map[condition]sighting{}
	}
	var lasting []health.Problem
	for _, p := range withoutConsequences(problems) {
		general := f.observe(condition{cause: p.Cause}, now)
		p.Critical = p.Critical && f.observe(condition{p.Cause, true}, now) >= after
		if general >= after {
			lasting = append(lasting, p)
		}
	}
	f.lastLook = now
	return lasting
}

// observe notes that a condition holds, and returns for how long it has.
func (f *Filter) observe(c condition, now time.Time) time.Duration {
	s := f.seen[c]
	if !s.last.IsZero() && s.last.Equal(f.lastLook) {
		s.total += max(now.Sub(s.last), 0)
	} else if now.Sub(s.last) > forgetAfter {
		s.total = 0
	}
	s.last = now
	f.seen[c] = s
	return s.total
}

// withoutConsequences leaves out what only follows from ClickHouse being away.
func withoutConsequences(problems []health.Problem) []health.Problem {
	if !slices.ContainsFunc(problems, func(p health.Problem) bool { return p.Cause == health.StorageUnavailable }) {
		return problems
	}
	consequences := []health.Cause{
		health.SpoolBacklog, health.CountingStalled, health.EvaluationFailing, health.JobFailing,
	}
	return slices.DeleteFunc(slices.Clone(problems), func(p health.Problem) bool {
		return slices.Contains(consequences, p.Cause)
	})
}
