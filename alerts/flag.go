package alerts

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/metrics"
)

// Flag is a rule that holds.
type Flag struct {
	Rule     rules.Name     `json:"rule"`
	Severity rules.Severity `json:"severity"`
	// Text is one sentence with the numbers, and Summary the same with its subject in front.
	Summary string `json:"summary"`
	Text    string `json:"text"`
	// Confidence says how sure the rule is.
	Confidence string `json:"confidence"`
	// SuggestedFix says who must act, and how.
	SuggestedFix string `json:"suggested_fix"`

	// The requests behind the flag are those of the count Only, as GET /v1/requests takes it,
	// in a window of this length that ends with the minute of At.
	Only   string         `json:"only,omitempty"`
	Window model.Duration `json:"window,omitzero"`
	At     time.Time      `json:"at"`
}

// SubjectFlag is a flag about a principal or a whole service.
type SubjectFlag struct {
	rules.Subject
	Flag
}

func newFlag(rule *rules.Rule, o *rules.Observation, result *rules.Result) Flag {
	e := result.Explain()
	f := Flag{Rule: rule.Name, Severity: result.Severity, Confidence: e.Confidence, SuggestedFix: e.Fix, At: o.At}
	if e.Window > 0 {
		f.Only, f.Window = e.Only.String(), model.Duration(e.Window)
	}
	f.setText(o.Subject, e.Text+".")
	return f
}

func (f *Flag) setText(subject rules.Subject, text string) {
	f.Text, f.Summary = text, SubjectName(subject)+": "+text
}

// Requests returns the range that holds the requests behind the flag.
func (f *Flag) Requests() metrics.Range { return metrics.Window(f.At, time.Duration(f.Window)) }

// SubjectName is such as "sync-bot on projects-api".
func SubjectName(s rules.Subject) string { return notifySubject(s).Name() }

func notifySubject(s rules.Subject) notify.Subject {
	return notify.Subject{Service: s.Service, AgentID: s.AgentID, Principal: s.Principal}
}

func compareSubjects(a, b rules.Subject) int {
	return cmp.Or(a.Compare(b.AgentKey), cmp.Compare(a.Principal, b.Principal))
}

// worstFirst orders flags, which are in their rules' order, by severity.
func worstFirst(flags []Flag) []Flag {
	slices.SortStableFunc(flags, func(a, b Flag) int { return cmp.Compare(b.Severity, a.Severity) })
	return flags
}
