// Package runbook lists every kind of alert, with what its reader needs to know: the rules, and monitor_degraded.
// The page /runbook and docs/runbook.md show it.
package runbook

//go:generate go test . -update

import (
	"slices"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/server/degraded"
)

// Names returns every name that an alert's rule can have.
func Names() []rules.Name { return append(rules.Names(), degraded.Rule) }

// Describe returns what a kind of alert says of itself.
func Describe(name rules.Name) rules.Description {
	if own, _ := degraded.Describe(); name == own.Name {
		return own
	}
	return rules.Describe(name)
}

// Entry is one kind of alert under one policy.
type Entry struct {
	rules.Description
	// Thresholds are the severities that it can have, mildest first. It has none if it is turned off.
	Thresholds []Threshold
}

// Threshold says in words when an alert has a severity.
type Threshold struct {
	Severity rules.Severity
	When     string
}

// Entries returns an entry for each of Names.
func Entries(policy *rules.Policy) []Entry {
	var entries []Entry
	for _, rule := range policy.Rules.List() {
		entry := Entry{Description: rule.Description}
		if rule.Enabled() {
			entry.Thresholds = thresholds(rule.Conditions(policy), rule.MaxSeverity())
		}
		entries = append(entries, entry)
	}
	description, conditions := degraded.Describe()
	return append(entries, Entry{description, thresholds(conditions, rules.Critical)})
}

func thresholds(c rules.Conditions, most rules.Severity) []Threshold {
	all := []Threshold{{rules.Notice, c.Notice}, {min(rules.Warning, most), c.Warning}, {most, c.Critical}}
	return slices.DeleteFunc(all, func(t Threshold) bool { return t.When == "" })
}
