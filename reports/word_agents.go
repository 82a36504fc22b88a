package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/internal/chart"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// unknown says why an agent's number is not known.
func (m *measure) unknown(a *Agent) string {
	if m.visible(a.NotVisible) {
		return notKept
	}
	return notVisible
}

// ledger returns a table of measures, with a row for each agent that has something in
// one of `order`, by which they are sorted. It also returns the agents in it.
func (r *Report) ledger(columns, order []*measure) (*table, []*Agent) {
	value := func(m *measure, a *Agent) uint64 { return *cmp.Or(m.of(a), new(uint64)) }
	var agents []*Agent
	for i := range r.Agents {
		if a := &r.Agents[i]; r.forVendor() ||
			slices.ContainsFunc(order, func(m *measure) bool { return value(m, a) > 0 }) {
			agents = append(agents, a)
		}
	}
	slices.SortFunc(agents, func(a, b *Agent) int {
		for _, m := range order {
			if c := cmp.Compare(value(m, b), value(m, a)); c != 0 {
				return c
			}
		}
		return a.Compare(b.AgentKey)
	})

	t := foldingTable("Agent")
	for _, a := range agents {
		t.add(r.nameCell(a.AgentKey, Ownership{}))
	}
	t.Total = []cell{{Text: "All agents, where visible"}}
	classes := map[*measure]string{
		misused: "critical", unverified: "warning", unsafeRetries: "warning", duplicates: "warning",
		conflictingKeys: "warning",
	}
	for _, m := range columns {
		t.Columns = append(t.Columns, column{m.title, "number"})
		for i, a := range agents {
			c := cell{Text: m.unknown(a), Class: "muted"}
			if n := m.of(a); n != nil {
				c = figure(*n, classes[m])
			}
			t.Rows[i] = append(t.Rows[i], c)
		}
		if total, known := m.sum(r.Agents); known > 0 {
			t.Total = append(t.Total, cell{Text: wording.Number(total)})
		} else {
			t.Total = append(t.Total, cell{Text: m.unknown(&r.Agents[0]), Class: "muted"})
		}
	}
	if len(agents) < 2 {
		t.Total = nil
	}
	return t, agents
}

// sayHidden names the services whose logs hide a measure.
func (r *Report) sayHidden(s *section, what string, m *measure) {
	missing := r.notVisible()
	if hidden := keep(r.services(), func(service string) bool { return !m.visible(missing[service]) }); len(
		hidden) > 0 {
		s.paragraph(what, notVisible, "on", wording.List(hidden, 10)+". Coverage says what to log.")
	}
}

func (r *Report) wordTokens(s *section) {
	s.note("The API issues a token in step 1 of a confirmed write, and the agent presents it in step 2.",
		"Misused: the API accepted a token that was spent, or was another agent's. Unverified: it accepted one that "+
			"the log shows being issued to nobody.")
	r.sayHidden(s, "What became of tokens is", consumed)
	t, agents := r.ledger(
		[]*measure{issued, consumed, notConsumed, confirmations, failures, misused, unverified},
		[]*measure{misused, unverified, failures, notConsumed, issued, confirmations})
	t.Columns = append(t.Columns, column{Title: "Failed by reason"})
	if t.Total != nil {
		t.Total = append(t.Total, cell{})
	}
	for i, a := range agents {
		var parts []string
		for _, reason := range metrics.FailureReasons() {
			if n := a.Counts[reason]; n > 0 && a.Visible(reason) {
				parts = append(parts, wording.Number(n)+" "+reason.Reason())
			}
		}
		t.Rows[i] = append(t.Rows[i], cell{Text: strings.Join(parts, ", ")})
	}
	s.table(t, "The logs show no token being issued or presented.")
}

func (r *Report) wordDestructive(s *section) {
	s.note("These are writes that delete or destroy, other than dry runs. Both steps of a confirmed write count.",
		r.words("An operation asks for a token if one was issued or presented on it this week."))
	const none = "No agent made a destructive write."
	if r.Coverage.RequestsExpired {
		s.paragraph("Operations and tokens are", notKept, r.words("for this week."))
		t, _ := r.ledger([]*measure{destructiveWrites}, []*measure{destructiveWrites})
		s.table(t, none)
		return
	}
	tokenless := foldingTable("Agent", "Operation", "#Succeeded", "#Without a token", "The last of those")
	all := foldingTable("Agent", "Operation", "#Writes", "#Succeeded", "#Issued a token", "#Presented one", "#Neither")
	routes := slices.Clone(r.Destructive)
	slices.SortStableFunc(routes, func(a, b DestructiveRoute) int { return cmp.Compare(b.Writes, a.Writes) })
	for _, d := range routes {
		row := []cell{r.nameCell(d.AgentKey, Ownership{}), d.routeCell(), figure(d.Writes, ""), figure(d.Succeeded, "")}
		if t := d.Tokens; t == nil {
			hidden := cell{Text: notVisible, Class: "muted"}
			all.add(append(row, hidden, hidden, hidden)...)
		} else {
			all.add(append(row, figure(t.Issued, ""), figure(t.Presented, ""),
				figure(d.Succeeded-t.Issued-t.Presented, ""))...)
		}
	}
	for _, d := range r.Destructive {
		if t := d.Tokens; t != nil && t.Tokenless > 0 {
			tokenless.add(r.nameCell(d.AgentKey, Ownership{}), d.routeCell(), figure(d.Succeeded, ""),
				figure(t.Tokenless, "critical"), cell{Text: r.clock(*t.LastTokenless)})
		}
	}
	s.heading("Succeeded without a token, on an operation that asks for one")
	r.sayHidden(s, "This is", tokenlessWrites)
	if _, known := tokenlessWrites.sum(r.Agents); known > 0 {
		s.table(tokenless, "None where tokens are visible.")
	}
	s.heading("By agent and operation")
	s.table(all, none)
}

func (d *DestructiveRoute) routeCell() cell {
	if d.Operation == "" {
		return cell{Text: "its other operations", Class: "muted"}
	}
	return cell{Text: d.Operation, Class: "code"}
}

func (r *Report) wordRetries(s *section) {
	s.note("An unsafe retry repeats a write that may have been applied, without its idempotency key. A futile one "+
		"repeats what failed for good,",
		"and an early one comes before Retry-After. A duplicate write succeeded twice. An unresolved write was left "+
			"in doubt or half done.")
	r.sayHidden(s, "Idempotency keys are", unsafeRetries)
	r.sayHidden(s, "Request bodies are", duplicates)
	t, _ := r.ledger(
		[]*measure{
			retried, unsafeRetries, futileRetries, earlyRetries, duplicates, unresolved, conflictingKeys, withoutKey,
		},
		[]*measure{
			unsafeRetries, duplicates, conflictingKeys, unresolved, futileRetries, earlyRetries, retried, withoutKey,
		})
	s.table(t, "The logs show no retries, and none of these writes.")
}

func (r *Report) wordAgents(s *section) {
	if len(r.Agents) > 0 {
		r.wordAgentTable(s)
	}
	newcomers := foldingTable("Agent", "#Requests", "#Writes", "First write")
	shared := foldingTable("Agent", "#Principals", "Which")
	for i := range r.Agents {
		a := &r.Agents[i]
		if firstWrite := "none"; a.New {
			if a.FirstWrite != nil && a.FirstWrite.Before(r.To) {
				firstWrite = r.clock(*a.FirstWrite)
			}
			newcomers.add(r.nameCell(a.AgentKey, a.Ownership), figure(a.Counts[metrics.Requests], ""),
				figure(a.Counts[metrics.Writes], ""), cell{Text: firstWrite})
		}
		if a.PrincipalCount != nil && *a.PrincipalCount > 1 {
			names := strings.Join(a.Principals, ", ")
			if more := int(*a.PrincipalCount) - len(a.Principals); more > 0 {
				names += " and " + wording.Number(more) + " more"
			}
			shared.add(r.nameCell(a.AgentKey, a.Ownership), figure(*a.PrincipalCount, ""), cell{Text: names})
		}
	}
	s.heading("New agents")
	if len(r.Agents) > 0 && len(newcomers.Rows) == len(r.Agents) && len(r.Vanished) == 0 {
		s.paragraph(r.words("Every agent was first seen this week."))
	} else {
		s.table(newcomers, r.words("No agent was first seen this week."))
	}

	vanished := foldingTable("Agent", r.words("#Requests the week before"))
	for _, a := range r.Vanished {
		vanished.add(r.nameCell(a.AgentKey, a.Ownership), figure(a.PreviousRequests, ""))
	}
	s.heading("Vanished agents")
	if r.Coverage.CountsKeptFrom != nil {
		s.paragraph(r.words("The week before is"), notKept+".")
	} else {
		s.table(vanished, r.words("No agent of the week before is missing."))
	}

	s.heading("Agent ids seen under several principals")
	if seen, known := principals.sum(r.Agents); known < len(r.Agents) {
		s.paragraph("Principals are", notKept+".")
	} else if seen == 0 {
		s.paragraph("Principals are", notVisible+": no request names its authenticated account.")
	} else {
		s.table(shared, "None, among the requests that name their principal.")
	}
}

func (r *Report) wordAgentTable(s *section) {
	s.note(r.words("Each share is given with what it is a share of, above the figure of the week before. Mon to Sun "+
		"is the dry-run share of each day"),
		"against the healthy band for the agent's phase. In a chart the band is green, a day outside it a red "+
			"square, and one with too few writes to judge hollow.")
	findings := r.findingsByAgent()
	agents := make([]*Agent, len(r.Agents))
	for i := range r.Agents {
		agents[i] = &r.Agents[i]
	}
	rank := func(a *Agent) int {
		if found := findings[a.AgentKey]; len(found) > 0 {
			return found[0].Rank
		}
		return len(r.Findings) + 1
	}
	slices.SortFunc(agents, func(a, b *Agent) int { return cmp.Or(rank(a)-rank(b), a.Compare(b.AgentKey)) })

	t := newTable("Agent", "Worst finding", "#Requests", "#Dry runs", r.words("Mon to Sun"), "#Tokens consumed",
		"#Confirmations failed", "#Retries")
	for _, a := range agents {
		t.add(r.nameCell(a.AgentKey, Ownership{}), r.worstFinding(a, findings[a.AgentKey]),
			a.compared(requests, func(c *metrics.Counts) string { return wording.Number(c[metrics.Requests]) }),
			a.compared(dryRuns, func(c *metrics.Counts) string {
				return share(a.DryRunBasis.DryRunShare().Of(c), a.Band.Low, a.Band.High)
			}),
			cell{Text: a.sayDays(), Chart: r.chart(a, chart.Sparkline), Class: "spark"},
			a.compared(consumed, func(c *metrics.Counts) string { return share(metrics.TokenConsumption.Of(c)) }),
			a.compared(failures, func(c *metrics.Counts) string {
				return share(metrics.ConfirmationFailureShare.Of(c))
			}),
			a.compared(retried, func(c *metrics.Counts) string { return wording.Number(c[metrics.Retries]) }))
	}
	s.table(t, "")
	if r.forVendor() && len(r.days()) > 2 {
		for _, a := range agents[:min(len(agents), findingsInFull)] {
			caption := "Dry-run share by day of " + a.AgentID + " on " + a.Service
			s.Blocks = append(s.Blocks, block{Figure: &picture{caption, r.chart(a, chart.Share)}})
		}
	}
}

// worstFinding says how the agent's week went, and in which phase it ended.
func (r *Report) worstFinding(a *Agent, findings []*Finding) cell {
	c := cell{Text: "none", Class: "whole", Notes: []string{string(a.Phase)}}
	if a.Pinned {
		c.Notes[0] += ", pinned"
	}
	switch {
	case len(findings) > 0:
		c.Text, c.Class = fmt.Sprintf("%s, no. %d", findings[0].Severity, findings[0].Rank),
			"whole "+findings[0].Severity.String()
	case a.tooLittleData():
		c.Text, c.Class = "too little data", "whole muted"
	}
	return c
}

// compared writes a figure of this week above that of the week before.
func (a *Agent) compared(m *measure, write func(*metrics.Counts) string) cell {
	c := cell{Text: notVisible, Class: "muted"}
	if m.visible(a.NotVisible) {
		c = cell{Text: write(&a.Counts)}
	}
	if a.Previous != nil && m.visible(a.Previous.NotVisible) {
		c.Notes = []string{"was " + write(&a.Previous.Counts)}
	}
	return c
}

// share rounds without crossing a limit.
func share(f metrics.Fraction, limits ...float64) string {
	if f.Whole == 0 {
		return "none"
	}
	return wording.Percent(*f.Ratio(), limits...) + " of " + wording.Number(f.Whole)
}

// sayDays is the chart in words.
func (a *Agent) sayDays() string {
	var days []string
	for _, day := range a.Days {
		text := "–"
		if ratio := day.share(); ratio != nil {
			text = wording.Percent(*ratio, day.Band.Low, day.Band.High)
		}
		if day.outside() && day.Writes >= a.MinWrites {
			text += " (outside " + day.Band.String() + ")"
		}
		days = append(days, text)
	}
	return strings.Join(days, ", ")
}

func (d Day) share() *float64 { return metrics.Fraction{Part: d.DryRuns, Whole: d.OutOf}.Ratio() }

func (d Day) outside() bool {
	share := d.share()
	return share != nil && (*share < d.Band.Low || *share > d.Band.High)
}
