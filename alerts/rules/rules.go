// Package rules says what is wrong with an agent or a service. It touches no database.
//
// A rule is one file, and one line in Set. It is a pure function of an Observation: sums of counts over
// a few windows and, if it asks, their History. Every rule about a share weighs it in confidence.go.
package rules

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/agentvitals/agentvitals/metrics"
)

// Set holds every rule with its settings, each under its name.
type Set struct {
	AgentHeld               agentHeld               `yaml:"agent_held" json:"agent_held"`
	RunawayLoop             runawayLoop             `yaml:"runaway_loop" json:"runaway_loop"`
	NewDestructiveOperation newDestructiveOperation `yaml:"new_destructive_operation" json:"new_destructive_operation"`
	TokenMisuse             tokenMisuse             `yaml:"token_misuse" json:"token_misuse"`
	ConfirmationFailures    confirmationFailures    `yaml:"confirmation_failures" json:"confirmation_failures"`
	UnsafeRetry             unsafeRetry             `yaml:"unsafe_retry" json:"unsafe_retry"`
	RetryStorm              retryStorm              `yaml:"retry_storm" json:"retry_storm"`
	DuplicateWrites         duplicateWrites         `yaml:"duplicate_writes" json:"duplicate_writes"`
	SkippedConfirmation     skippedConfirmation     `yaml:"skipped_confirmation" json:"skipped_confirmation"`
	StaleWrites             staleWrites             `yaml:"stale_writes" json:"stale_writes"`
	IgnoresRateLimit        ignoresRateLimit        `yaml:"ignores_rate_limit" json:"ignores_rate_limit"`
	InventedIDs             inventedIDs             `yaml:"invented_ids" json:"invented_ids"`
	FailingCalls            failingCalls            `yaml:"failing_calls" json:"failing_calls"`
	DryRunHigh              dryRunHigh              `yaml:"dry_run_high" json:"dry_run_high"`
	DryRunLow               dryRunLow               `yaml:"dry_run_low" json:"dry_run_low"`
	LowTokenConsumption     lowTokenConsumption     `yaml:"low_token_consumption" json:"low_token_consumption"`
	UnattributedWrites      unattributedWrites      `yaml:"unattributed_writes" json:"unattributed_writes"`
	ServiceErrors           serviceErrors           `yaml:"service_errors" json:"service_errors"`
	IngestSilent            ingestSilent            `yaml:"ingest_silent" json:"ingest_silent"`
	NoDryRuns               noDryRuns               `yaml:"no_dry_runs" json:"no_dry_runs"`
	ChangingIDs             changingIDs             `yaml:"changing_ids" json:"changing_ids"`
}

// Name names a rule in the configuration, the API and notifications.
type Name string

// Description is what a rule says of itself.
type Description struct {
	Name  Name
	Title string
	// Rank orders flags of one severity, the most alarming first.
	Rank int
	// About is the kinds of subject that it judges.
	About Kind
	// Reads lists the counts of its subject that it looks at, and ReadsOfService those of the subject's service.
	// No others are loaded.
	Reads, ReadsOfService []metrics.Count
	// Present is set if it is about the present alone, so that logs which come late have nothing to tell it.
	Present bool
	Runbook Runbook
}

// Runbook is what the person who gets a rule's alert needs to know. Its text is Markdown.
type Runbook struct {
	Meaning string
	// Steps say what to do, in order.
	Steps []string
	// IfExpected says how to keep it from alerting again.
	IfExpected string
}

// Conditions say in words when a rule gives each severity. One that it never gives is empty.
type Conditions struct{ Notice, Warning, Critical string }

// Common holds the settings that every rule has.
type Common struct {
	Enabled     bool     `yaml:"enabled" json:"enabled"`
	MaxSeverity Severity `yaml:"max_severity" json:"max_severity"`
}

func (c *Common) common() *Common { return c }

// A checker is a rule's settings, which embed Common, and its methods.
type checker interface {
	describe() Description
	setDefaults()
	// validate names the first key whose value cannot work.
	validate() error
	conditions(*Policy) Conditions
	check(*Observation) Result
	common() *Common
}

// Rule is one rule under one policy.
type Rule struct {
	Description
	checker checker
}

// Enabled reports whether the policy leaves the rule on.
func (r *Rule) Enabled() bool { return r.checker.common().Enabled }

// MaxSeverity returns the worst that the policy lets the rule's flags be.
func (r *Rule) MaxSeverity() Severity { return r.checker.common().MaxSeverity }

// Conditions words the rule's thresholds under the policy whose Rules it is from.
func (r *Rule) Conditions(p *Policy) Conditions { return r.checker.conditions(p) }

// Judge applies the rule, unless it is turned off or about another kind of subject.
func (r *Rule) Judge(o *Observation) Result {
	settings := r.checker.common()
	if !settings.Enabled || r.About&o.Kind() == 0 {
		return Result{}
	}
	result := r.checker.check(o)
	result.Severity = min(result.Severity, settings.MaxSeverity)
	result.KeepsOpen = min(result.KeepsOpen, settings.MaxSeverity)
	return result
}

// List returns the rules in order of rank. They point into s.
func (s *Set) List() []Rule {
	var list []Rule
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		c := field.Addr().Interface().(checker)
		list = append(list, Rule{c.describe(), c})
	}
	slices.SortFunc(list, func(a, b Rule) int { return cmp.Compare(a.Rank, b.Rank) })
	return list
}

func defaultSet() (s Set) {
	for _, rule := range s.List() {
		*rule.checker.common() = Common{Enabled: true, MaxSeverity: Critical}
		rule.checker.setDefaults()
	}
	return s
}

func (s *Set) validate() error {
	for _, rule := range s.List() {
		if err := rule.checker.validate(); err != nil {
			return fmt.Errorf("rules.%s.%w", rule.Name, err)
		}
	}
	return nil
}

var descriptions = sync.OnceValue(func() (all []Description) {
	for _, rule := range new(Set).List() {
		all = append(all, rule.Description)
	}
	return all
})

// All describes every rule, in order of rank.
func All() []Description { return slices.Clone(descriptions()) }

// Describe returns what a rule says of itself. For a name that is no rule's, that is only the name.
func Describe(name Name) Description {
	if i := slices.IndexFunc(descriptions(), func(d Description) bool { return d.Name == name }); i >= 0 {
		return descriptions()[i]
	}
	return Description{Name: name, Title: string(name)}
}

// Names returns the name of every rule, in order of rank.
func Names() []Name {
	var names []Name
	for _, d := range All() {
		names = append(names, d.Name)
	}
	return names
}

// CountsRead returns the counts that the rules read of one kind of subject.
func CountsRead(kind Kind) []metrics.Count {
	counts := []metrics.Count{metrics.Requests}
	if kind == AboutAgent {
		counts = append(counts, metrics.CountsThatHide()...)
	}
	for _, d := range All() {
		if d.About&kind != 0 {
			counts = append(counts, d.Reads...)
		}
		if kind == AboutService {
			counts = append(counts, d.ReadsOfService...)
		}
	}
	slices.Sort(counts)
	return slices.Compact(counts)
}
