package web

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/metrics"
)

// A class is one of metrics.Classes, in words.
type class struct {
	Name, Label, Meaning string
	needs                []metrics.Field // what the log must hold for the count to be known
}

var (
	needsIssued    = []metrics.Field{metrics.TokenIssued}
	needsPresented = []metrics.Field{metrics.ConfirmationToken}
	needsBoth      = []metrics.Field{metrics.TokenIssued, metrics.ConfirmationToken}
	needsKey       = []metrics.Field{metrics.IdempotencyKey}
)

var classes = []class{
	{"requests", "Requests", "Every request, reads included.", nil},
	{"writes", "Writes", "Requests that change something, or preview a change.", nil},
	{"dry_runs", "Dry runs", "Writes that were only a preview.", nil},
	{"destructive_writes", "Destructive writes", "Real DELETEs, and real writes to routes marked as destructive.", nil},
	{"destructive_dry_runs", "Destructive dry runs", "Previews of writes that would be destructive.", nil},
	{"writes_without_key", "Writes without a key", "Real writes with no idempotency key.", needsKey},

	{"tokens_issued", "Tokens issued", "Step 1: responses that handed out a confirmation token.", needsIssued},
	{"confirmations", "Confirmations", "Step 2: requests that presented a token.", needsPresented},
	{"tokens_consumed", "Tokens consumed", "Confirmations that succeeded, with a token neither spent nor another agent's.", needsBoth},
	{"tokens_misused", "Tokens misused", "Confirmations that the API accepted with a spent token, or with another agent's.", needsBoth},
	{"tokens_unverified", "Tokens unverified", "Confirmations that the API accepted with a token that the log shows being issued to nobody.", needsBoth},
	{"confirmation_failures", "Failed confirmations", "Confirmations that failed, for any reason.", needsPresented},
	{"agent_failures", "Failures of the agent's own", "Failed confirmations that were neither interrupted nor retries.", needsPresented},
	{"failed_expired", "Expired tokens", "Confirmations that failed because they came too late.", needsPresented},
	{"failed_reused", "Reused tokens", "Confirmations that failed with a token that the agent had already spent.", needsPresented},
	{"failed_foreign", "Foreign tokens", "Confirmations that failed with another agent's token.", needsBoth},
	{"failed_unknown", "Unknown tokens", "Confirmations that failed with a token that the log shows being issued to nobody.", needsPresented},
	{"failed_rejected", "Rejected confirmations", "Confirmations that failed although the token was fresh and the agent's own.", needsPresented},
	{"failed_interrupted", "Interrupted confirmations", "Confirmations that met a server error, a timeout or a rate limit.", needsPresented},

	{"retries", "Retries", "Requests that repeat an earlier attempt.", nil},
	{"protected_retries", "Protected retries", "Retries that were replayed, or that repeat their idempotency key.", nil},
	{"declared_retries", "Declared retries", "Other retries that the client counted as such.", nil},
	{"inferred_retries", "Inferred retries", "Other requests that repeat an operation soon after it failed.", nil},
	{"unsafe_retries", "Unsafe retries", "Retries of a write that may already have been applied, without its idempotency key.", needsKey},
	{"futile_retries", "Futile retries", "Retries after a permanent error.", nil},
	{"early_retries", "Early retries", "Retries before Retry-After had passed.", nil},
	{"duplicate_writes", "Duplicate writes", "Writes that succeeded soon after the same write had.", []metrics.Field{metrics.BodyHash}},

	{"client_errors", "Client errors", "Status 400 to 499.", nil},
	{"rate_limited", "Rate-limited requests", "Status 429.", nil},
	{"server_errors", "Server errors", "Status 500 to 599.", nil},
}

func classNamed(name string) class {
	return classes[slices.IndexFunc(classes, func(c class) bool { return c.Name == name })]
}

var countFields = reflect.VisibleFields(reflect.TypeFor[metrics.Counts]())

func countOf(counts *metrics.Counts, name string) uint64 {
	field := countFields[slices.IndexFunc(countFields, func(f reflect.StructField) bool { return f.Tag.Get("ch") == name })]
	return reflect.ValueOf(counts).Elem().FieldByIndex(field.Index).Uint()
}

// numbers are some agents' counts over a range. Pages take every count from
// here, so that each has its link and none is a false zero.
type numbers struct {
	filter     metrics.Filter
	over       metrics.Range
	counts     *metrics.Counts
	notVisible []metrics.Field
}

func numbersOf(a *alerts.Agent, over metrics.Range) numbers {
	return numbers{metrics.Filter(a.AgentKey), over, &a.Counts, a.NotVisible}
}

// A figure is one count.
type figure struct {
	class
	Count uint64
	Link  string
	// ToLog is set if the count is not visible, and says what the log lacks.
	ToLog string
}

// Of returns the figure of a class.
func (n numbers) Of(name string) figure {
	f := figure{class: classNamed(name), Count: countOf(n.counts, name), Link: requestsLink(n.filter, name, n.over)}
	for _, field := range f.needs {
		if slices.Contains(n.notVisible, field) {
			f.ToLog, _ = field.Advice()
		}
	}
	return f
}

// Each returns the figures of several classes.
func (n numbers) Each(names ...string) (figures []figure) {
	for _, name := range names {
		figures = append(figures, n.Of(name))
	}
	return figures
}

// A ratio is one figure as a share of another.
type ratio struct {
	Part, Whole figure
	limits      []float64 // that rounding must not cross
}

// Ratio returns one class as a share of another.
func (n numbers) Ratio(part, whole string) ratio { return ratio{Part: n.Of(part), Whole: n.Of(whole)} }

// Value is nil if there is nothing to take a share of.
func (r ratio) Value() *float64 {
	return metrics.Fraction{Part: r.Part.Count, Whole: r.Whole.Count}.Ratio()
}

// Percent writes the value, which must exist.
func (r ratio) Percent() string { return alerts.Percent(*r.Value(), r.limits...) }

// Width is the value as the length of a bar.
func (r ratio) Width() string {
	if r.Value() == nil {
		return "0"
	}
	return width(*r.Value())
}

func width(share float64) string { return fmt.Sprintf("%.1f%%", share*100) }
