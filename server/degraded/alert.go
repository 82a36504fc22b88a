package degraded

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/wording"
)

const (
	criticalRepeat = 4 * time.Hour
	warningRepeat  = 24 * time.Hour
	// worsenedAfter keeps one fault, whose effects show one by one, from being announced for each.
	worsenedAfter = 5 * time.Minute
	// mostNamed is how many problems the text names.
	mostNamed = 10
)

// Alert is one life of monitor_degraded. It is stored as JSON under its fields' names.
type Alert struct {
	ID                                 string
	FiredAt, CriticalAt                time.Time
	ClearSince, ResolvedAt             time.Time
	Resolution                         string
	Severity                           string // of the problems when there last were any
	Text, SuggestedFix                 string // likewise
	WorstText, WorstSuggestedFix       string
	WorstAt                            time.Time
	Silenced, SilencedSinceLastMessage bool

	// Notification is the latest, and Announced the causes that any has named. Its Sequence is 0 if there was none.
	Notification notify.Notification
	Announced    []health.Cause
}

// Open reports whether the alert is firing. The zero Alert is not.
func (a Alert) Open() bool { return a.ID != "" && a.ResolvedAt.IsZero() }

// Next returns the alert that follows from the lasting problems. A new notification shows in its Sequence.
func (a Alert) Next(problems []health.Problem, silenced bool, config Config, now time.Time) Alert {
	switch {
	case len(problems) > 0 && config.Enabled:
		if !a.Open() {
			a = Alert{ID: uuid.NewString(), FiredAt: now}
		}
		a.describe(problems, now)
	case !a.Open():
		return a
	case !config.Enabled:
		a.ResolvedAt, a.Resolution = now, "rule_disabled"
	default:
		if a.ClearSince = cmp.Or(a.ClearSince, now); now.Sub(a.ClearSince) >= time.Duration(config.ResolveAfter) {
			a.ResolvedAt, a.Resolution = now, "recovered"
		}
	}
	a.Silenced, a.SilencedSinceLastMessage = silenced, a.SilencedSinceLastMessage || silenced
	if kind := a.due(problems, now); kind != "" {
		a.announce(kind, problems, now)
	}
	return a
}

func (a *Alert) describe(problems []health.Problem, now time.Time) {
	var summaries, fixes []string
	for _, p := range problems[:min(len(problems), mostNamed)] {
		if summaries = append(summaries, p.Summary); !slices.Contains(fixes, p.SuggestedFix) {
			fixes = append(fixes, p.SuggestedFix)
		}
	}
	if more := len(problems) - mostNamed; more > 0 {
		summaries = append(summaries, "/v1/health lists "+wording.Plural(more, "more problem")+".")
	}
	a.ClearSince, a.Severity = time.Time{}, health.Severity(problems)
	a.Text, a.SuggestedFix = strings.Join(summaries, " "), strings.Join(fixes, " ")
	if a.Severity == "critical" {
		a.CriticalAt = cmp.Or(a.CriticalAt, now)
	}
	// The figures in the text move all the time, and the stored alert need not follow each step.
	if a.Severity == a.WorstSeverity() && (a.CriticalAt.Equal(now) || now.Sub(a.WorstAt) >= time.Minute) {
		a.WorstText, a.WorstSuggestedFix, a.WorstAt = a.Text, a.SuggestedFix, now
	}
}

// WorstSeverity is the highest that the alert has had.
func (a Alert) WorstSeverity() string {
	if a.CriticalAt.IsZero() {
		return "warning"
	}
	return "critical"
}

// due says what receivers must be told now, or "" for nothing.
func (a *Alert) due(problems []health.Problem, now time.Time) notify.Kind {
	last, repeat := a.Notification, warningRepeat
	if a.Severity == "critical" {
		repeat = criticalRepeat
	}
	isNew := func(p health.Problem) bool {
		return !slices.Contains(a.Announced, p.Cause) && (p.Critical || a.Severity != "critical")
	}
	switch since := now.Sub(last.At); {
	case !a.Open() && last.Sequence > 0:
		return notify.Resolved
	case !a.Open() || a.Silenced || len(problems) == 0:
		return ""
	case last.Sequence == 0:
		return notify.Fired
	case a.Severity == "critical" && last.Severity != "critical":
		return notify.Escalated
	case since >= worsenedAfter && slices.ContainsFunc(problems, isNew):
		return notify.Worsened
	case since >= repeat || a.SilencedSinceLastMessage:
		return notify.Repeated
	}
	return ""
}

func (a *Alert) announce(kind notify.Kind, problems []health.Problem, now time.Time) {
	severity := a.Severity
	if a.Notification.Severity == "critical" {
		severity = "critical" // or the receivers of critical alerts alone would lose sight of it
	}
	a.Notification = notify.Notification{
		AlertID: a.ID, Sequence: a.Notification.Sequence + 1, Kind: kind, At: now, FiredAt: a.FiredAt,
		Rule: Rule, Severity: severity, Resolution: a.Resolution, Text: a.Text, SuggestedFix: a.SuggestedFix,
		Runbook: alerts.RunbookPath(Rule),
	}
	a.SilencedSinceLastMessage = false
	for _, p := range problems {
		if !slices.Contains(a.Announced, p.Cause) {
			a.Announced = append(slices.Clip(a.Announced), p.Cause)
		}
	}
}
