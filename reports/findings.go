package reports

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/metrics"
)

// Finding is a rule that held for an agent, a principal or a service at some time in the week.
type Finding struct {
	Rank int `json:"rank"`
	rules.Subject
	Ownership
	// Flag is the worst that it was, which was at WorstAt.
	alerts.Flag
	WorstAt time.Time `json:"worst_at"`
	State   State     `json:"state"`
	// Episodes are the times for which an alert was open, in order.
	Episodes []Episode `json:"episodes"`
	// Silenced means that a silence covered some of them. SilenceIDs are in Method.Silences.
	Silenced   bool     `json:"silenced"`
	SilenceIDs []string `json:"silence_ids"`
	// Operations hold most of the requests behind the summary, if its count is kept by operation.
	Operations []notify.OperationCount `json:"operations"`
	// Evidence is the latest requests behind the summary, newest first, as far as they are still stored.
	Evidence []Evidence `json:"evidence"`
}

// State says what became of a finding.
type State string

// The states.
const (
	New        State = "new"        // it began in the week, and was open at its end
	Continuing State = "continuing" // it was open at both ends of the week
	Resolved   State = "resolved"   // it was over by the end of the week
)

// Episode is the life of one alert.
type Episode struct {
	Severity rules.Severity `json:"severity"`
	// FiredAt is nil if it was open when the week began, and ResolvedAt if it still was at the end.
	FiredAt    *time.Time        `json:"fired_at"`
	ResolvedAt *time.Time        `json:"resolved_at"`
	Resolution alerts.Resolution `json:"resolution,omitempty"`
}

// within returns the part of a range for which the episode lasted.
func (e Episode) within(over metrics.Range) metrics.Range {
	return metrics.Range{From: *cmp.Or(e.FiredAt, &over.From), To: *cmp.Or(e.ResolvedAt, &over.To)}
}

// A subject is what a finding or an alert is about.
type subject struct {
	rules.Subject
	rule rules.Name
}

func (d *draft) readFindings(ctx context.Context) error {
	if err := d.readCoverage(ctx); err != nil {
		return err
	}
	// The last minute before the week tells what was already wrong when it began.
	minutes := metrics.Range{From: d.over.From.Add(-time.Minute), To: d.over.To}
	replayed, err := d.Monitor.Backtest(ctx, alerts.BacktestQuery{Filter: d.Filter, Range: minutes})
	if err != nil {
		return fmt.Errorf("replaying the week: %w", err)
	}
	silences, err := d.Monitor.Silences(ctx, d.over)
	if err != nil {
		return err
	}
	bySubject := map[subject][]alerts.Alert{}
	for _, a := range replayed {
		if s := (subject{a.Subject, a.Rule}); d.covers(a.AgentKey) {
			bySubject[s] = append(bySubject[s], a)
		}
	}
	d.report.Findings = []Finding{}
	for _, episodes := range bySubject {
		d.report.Findings = append(d.report.Findings, d.newFinding(episodes, silences))
	}
	d.rankFindings()
	if err := d.readUnreproduced(ctx, bySubject); err != nil {
		return err
	}
	return d.readEvidence(ctx)
}

// newFinding sums up one subject's alerts, which are in order.
func (d *draft) newFinding(episodes []alerts.Alert, silences []alerts.Silence) Finding {
	worst := slices.MinFunc(episodes, alerts.CompareWorst)
	f := Finding{
		Subject: worst.Subject, Ownership: d.ownership(worst.AgentKey), Flag: worst.Flag, WorstAt: worst.WorstAt,
		State: New, SilenceIDs: []string{}, Operations: []notify.OperationCount{}, Evidence: []Evidence{},
	}
	for _, a := range episodes {
		e := Episode{Severity: a.Severity, FiredAt: &a.FiredAt, ResolvedAt: a.ResolvedAt, Resolution: a.Resolution}
		if a.FiredAt.Before(d.over.From) {
			e.FiredAt, f.State = nil, Continuing
		}
		f.Episodes = append(f.Episodes, e)
	}
	if f.last().ResolvedAt != nil {
		f.State = Resolved
	}
	for _, s := range silences {
		if s.Covers(f.Subject, f.Rule) && slices.ContainsFunc(f.Episodes, func(e Episode) bool {
			open := e.within(d.over)
			start := moment.Later(open.From, s.CreatedAt)
			return start.Before(open.To) && s.ActiveAt(start)
		}) {
			f.Silenced = true
			if !d.report.forVendor() {
				f.SilenceIDs = append(f.SilenceIDs, s.ID)
			}
		}
	}
	return f
}

func (f *Finding) last() Episode { return f.Episodes[len(f.Episodes)-1] }

// openFor returns for how long in a range the finding was open.
func (f *Finding) openFor(over metrics.Range) (total time.Duration) {
	for _, e := range f.Episodes {
		open := e.within(over)
		total += open.To.Sub(open.From)
	}
	return total
}

// rankFindings orders by severity, then open before resolved, then by how alarming the rule is, then longest first.
func (d *draft) rankFindings() {
	place := map[State]int{New: 0, Continuing: 0, Resolved: 1}
	slices.SortFunc(d.report.Findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(b.Severity, a.Severity),
			place[a.State]-place[b.State],
			rules.Describe(a.Rule).Rank-rules.Describe(b.Rule).Rank,
			cmp.Compare(b.openFor(d.over), a.openFor(d.over)),
			a.Compare(b.AgentKey), cmp.Compare(a.Principal, b.Principal))
	})
	for i := range d.report.Findings {
		d.report.Findings[i].Rank = i + 1
	}
}

// findingsByAgent returns each agent's findings, worst first.
func (r *Report) findingsByAgent() map[metrics.AgentKey][]*Finding {
	byAgent := map[metrics.AgentKey][]*Finding{}
	for i := range r.Findings {
		f := &r.Findings[i]
		byAgent[f.AgentKey] = append(byAgent[f.AgentKey], f)
	}
	return byAgent
}
