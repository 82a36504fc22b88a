package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/moment"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

const (
	// findingsOnFirstPage are listed in the summary.
	findingsOnFirstPage = 12
	// findingsInFull get a card each. The others get a row, under the fix that they share.
	findingsInFull = 25
)

func (r *Report) wordSummary(s *section) {
	s.Blocks = append(s.Blocks, block{Points: r.Summary.Sentences})
	var tiles []tile
	var partial bool
	for _, h := range r.Summary.Headlines {
		t := tile{
			Label: sentence(strings.ReplaceAll(h.Name, "_", " ")), Value: notVisible,
			Note: r.words("no figure for the week before"),
		}
		if h.Value != nil {
			t.Value = wording.Number(*h.Value)
		}
		if h.Value != nil && h.Partial {
			t.Label, partial = t.Label+" †", true
		}
		if h.Previous != nil {
			t.Note = wording.Number(*h.Previous) + r.words(" the week before")
		}
		if h.Value != nil || len(r.Agents) > 0 {
			tiles = append(tiles, t)
		}
	}
	s.Blocks = append(s.Blocks, block{Tiles: tiles})
	if partial {
		s.note("† Only on the services whose logs show it.")
	}
	if len(r.Findings) < 2 {
		return
	}
	t := newTable("#No.", "Severity", "About", "Finding", "State", "When")
	for i := range r.Findings[:min(len(r.Findings), findingsOnFirstPage)] {
		f := &r.Findings[i]
		t.add(cell{Text: wording.Number(f.Rank)}, cell{Text: f.Severity.String(), Class: f.Severity.String()},
			cell{Text: alerts.SubjectName(f.Subject), Link: r.agentLink(f.AgentKey)},
			cell{Text: ruleTitle(f.Rule)}, cell{Text: strings.Join(f.marks(), ", ")},
			cell{Text: r.sayWhen(f), Chart: r.timeline(f)})
	}
	s.heading("What to look at first")
	s.table(t, "")
}

func (r *Report) wordFindings(s *section) {
	if len(r.Findings) == 0 {
		s.paragraph("There are no findings. Coverage says what could not be checked.")
		return
	}
	s.note("A critical finding is fit to page someone. A warning is unlikely to be chance.",
		"A notice means that a rule's plain condition held, but chance or the agent's habits could explain it.",
		r.words("New findings began this week and are still open, continuing ones were open at both of its ends, "+
			"and resolved ones are over."),
		"The numbers are from when each was at its worst, and the requests are the latest behind those numbers.")
	inFull := min(len(r.Findings), findingsInFull)
	for i := range r.Findings[:inFull] {
		s.Blocks = append(s.Blocks, block{Card: r.card(&r.Findings[i])})
	}

	type kind struct {
		rule     rules.Name
		severity rules.Severity
		fix      string
	}
	var kinds []kind
	tables := map[kind]*table{}
	for _, f := range r.Findings[inFull:] {
		k := kind{f.Rule, f.Severity, f.SuggestedFix}
		if tables[k] == nil {
			kinds, tables[k] = append(kinds, k), newTable("#No.", "Agent", "Numbers and when", "Requests")
			tables[k].Folds = k.severity != rules.Critical
		}
		who := r.nameCell(f.AgentKey, f.Ownership)
		who.Text, who.Notes = callerName(f.Subject), append(who.Notes, strings.Join(f.marks(), ", "))
		var evidence []string
		for _, e := range f.Evidence {
			evidence = append(evidence, strings.Join(r.evidenceTexts(e), " · "))
		}
		requests := cell{Notes: evidence, Class: "code"}
		if r.links.Finding != nil {
			first := r.links.Finding(&f)[0]
			requests.Text, requests.Link = first.Text, first.URL
		}
		numbers := cell{Text: sentence(f.Text), Notes: []string{r.sayWhen(&f)}}
		tables[k].add(cell{Text: wording.Number(f.Rank)}, who, numbers, requests)
	}
	for _, k := range kinds {
		s.heading(fmt.Sprintf("%s (%s): %s", ruleTitle(k.rule), k.severity,
			wording.Plural(len(tables[k].Rows), "more finding")))
		s.note(k.fix)
		s.table(tables[k], "")
	}
}

func (r *Report) card(f *Finding) *card {
	c := &card{
		Title:    fmt.Sprintf("%d. %s: %s", f.Rank, ruleTitle(f.Rule), alerts.SubjectName(f.Subject)),
		Severity: f.Severity.String(),
		Marks:    f.marks(), Numbers: sentence(f.Text), Timeline: r.timeline(f),
		Facts: []fact{{"When", r.sayWhen(f)}},
	}
	if r.links.Finding != nil {
		c.Links = r.links.Finding(f)
	}
	c.Facts = append(c.Facts, fact{"How sure", f.Confidence})
	if len(f.Operations) > 0 {
		var counted []string
		for _, operation := range f.Operations {
			counted = append(counted, operation.Name+" ("+wording.Number(operation.Count)+")")
		}
		c.Facts = append(c.Facts, fact{"Operations", strings.Join(counted, ", ")})
	}
	c.Facts = append(c.Facts, fact{"Rule", string(f.Rule) + ", at its worst on " + r.clock(f.WorstAt) + "."})
	if !r.forVendor() {
		c.Facts = append(c.Facts, fact{"Owner", cmp.Or(f.owners(), "not recorded")})
	}
	for _, s := range r.Method.Silences {
		if slices.Contains(f.SilenceIDs, s.ID) {
			c.Facts = append(c.Facts, fact{"Silenced", fmt.Sprintf("by %s from %s to %s: %s",
				s.CreatedBy, r.date(s.CreatedAt), r.date(*cmp.Or(s.EndedAt, &s.Until)), cmp.Or(s.Comment, noReason))})
		}
	}
	c.Facts = append(c.Facts, fact{"Fix", f.SuggestedFix})
	if len(f.Evidence) == 0 {
		if f.Only != "" {
			c.Facts = append(c.Facts, fact{"Requests", notKept})
		}
		return c
	}
	c.Evidence = newTable("Time", "Request id", "Operation", "Ended with")
	for _, e := range f.Evidence {
		c.Evidence.addText(r.evidenceTexts(e)...)
	}
	return c
}

func (r *Report) evidenceTexts(e Evidence) []string {
	ending := metrics.Attempt{Method: e.Method, Status: e.Status, Outcome: e.Outcome}.Ending()
	return []string{
		e.Time.In(r.From.Location()).Format("Mon 2 Jan 15:04:05"), cmp.Or(e.RequestID, "no id"),
		e.Operation, strings.TrimSpace(ending + " " + e.ErrorCode),
	}
}

func (f *Finding) marks() []string {
	if f.Silenced {
		return []string{string(f.State), "silenced"}
	}
	return []string{string(f.State)}
}

// sentence gives a capital to one of the product's own texts.
func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (r *Report) sayWhen(f *Finding) string {
	text, last := r.words("From before the week"), f.last()
	if first := f.Episodes[0].FiredAt; first != nil {
		text = "From " + r.clock(*first)
	}
	if last.ResolvedAt == nil {
		text += ", and still open"
	} else {
		text += " to " + r.clock(*last.ResolvedAt) + map[alerts.Resolution]string{
			alerts.Recovered:    ", when it recovered",
			alerts.Eased:        ", when it eased to a notice",
			alerts.Idle:         ", when there was too little traffic to judge",
			alerts.PhaseChanged: ", when its phase changed",
		}[last.Resolution]
	}
	if len(f.Episodes) > 1 {
		text += fmt.Sprintf(" (%d times, %s in all)", len(f.Episodes), duration(f.openFor(r.elapsed())))
	}
	return text + "."
}

// elapsed returns the week, as far as it had gone.
func (r *Report) elapsed() metrics.Range {
	return metrics.Range{From: r.From.UTC(), To: moment.Earlier(r.To.UTC(), metrics.Window(r.GeneratedAt, 0).To)}
}

// owners writes the labels that are set.
func (o Ownership) owners() string {
	switch {
	case o.Vendor == "":
		return o.Owner
	case o.Owner == "":
		return "made by " + o.Vendor
	default:
		return o.Owner + ", made by " + o.Vendor
	}
}

// nameCell leaves the service out if the report has only one.
func (r *Report) nameCell(agent metrics.AgentKey, o Ownership) cell {
	var notes []string
	if len(r.Coverage.Services) != 1 || agent.AgentID == "" {
		notes = append(notes, agent.Service)
	}
	if o != (Ownership{}) {
		notes = append(notes, o.owners())
	}
	return cell{Text: agent.AgentID, Class: "name", Notes: notes, Link: r.agentLink(agent)}
}

func (r *Report) agentLink(agent metrics.AgentKey) string {
	if r.links.Agent == nil {
		return ""
	}
	return r.links.Agent(agent)
}
