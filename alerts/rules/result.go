package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
)

// Severity says whom a flag should disturb. A greater one is worse, and zero means that there is no flag.
type Severity int8

// The severities.
const (
	// Notice means that the rule's plain condition holds, but chance or habit could explain it.
	Notice Severity = 1 + iota
	// Warning means that it is unlikely to be chance.
	Warning
	// Critical means that it is fit to wake someone.
	Critical
)

var severityNames = [...]string{Notice: "notice", Warning: "warning", Critical: "critical"}

// Severities returns every severity, worst first.
func Severities() []Severity { return []Severity{Critical, Warning, Notice} }

func (s Severity) String() string { return severityNames[s] }

// MarshalText writes the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	i := slices.Index(severityNames[:], string(text))
	if i < int(Notice) {
		return fmt.Errorf("%.20q is not notice, warning or critical", text)
	}
	*s = Severity(i)
	return nil
}

// Result is what one rule makes of an observation.
type Result struct {
	Severity Severity
	// KeepsOpen keeps an alert of this severity or worse open, although the flag has gone or eased.
	KeepsOpen Severity
	// Idle means that there was too little to judge.
	Idle bool
	// Excess is how far beyond its limit the subject is, in requests. It orders the results of one rule.
	Excess float64
	// Damage is how much a loop has destroyed since it began.
	Damage uint64
	// Explain is set along with Severity. Call it before the observation moves on.
	Explain func() Explanation
}

// Compare puts the worse result last.
func (r Result) Compare(other Result) int {
	return cmp.Or(cmp.Compare(r.Severity, other.Severity), cmp.Compare(r.Excess, other.Excess))
}

// Explanation is a result in words.
type Explanation struct {
	// Text says what happened, in a sentence that lacks its subject and its full stop.
	Text string
	// Confidence says how sure the rule is, and Fix who must act and how.
	Confidence, Fix string
	// The requests behind it are those of the count Only, in a window of this length. A zero Window means none.
	Only   metrics.Count
	Window time.Duration
}

// certain is the confidence of a flag that rests on a count and not on a share.
const certain = "Certain: each of these requests is in the log."

// worse returns the worse of two results, which keeps open whatever either does.
func worse(a, b Result) Result {
	keepsOpen := max(a.KeepsOpen, b.KeepsOpen)
	if b.Compare(a) > 0 {
		a = b
	}
	a.KeepsOpen = keepsOpen
	return a
}

// counted returns the result of a rule that looks at a count.
func counted(severity Severity, count uint64, explain func() Explanation) Result {
	return Result{Severity: severity, Excess: float64(count), Explain: explain}
}
