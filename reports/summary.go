package reports

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

// Summary is the week in a few sentences and numbers.
type Summary struct {
	// Cautions say why the report is not the whole truth about a real week.
	Cautions  []string   `json:"cautions"`
	Sentences []string   `json:"sentences"`
	Headlines []Headline `json:"headlines"`
}

// Headline is a total over the agents for which it is visible. It is nil where there are none.
type Headline struct {
	Name     string  `json:"name"`
	Value    *uint64 `json:"value"`
	Previous *uint64 `json:"previous_week"`
	// Partial means that some service's log does not show it.
	Partial bool `json:"partial"`
}

func (s Summary) text() string { return strings.Join(slices.Concat(s.Cautions, s.Sentences), " ") }

func (d *draft) summarize() {
	r := d.report
	r.Summary = Summary{Cautions: r.cautions(), Headlines: d.headlines()}
	r.Summary.Sentences = keep([]string{d.sayTraffic(), r.sayAttention(), r.sayStates(), r.sayTokenless(), r.sayGaps()},
		func(sentence string) bool { return sentence != "" })
}

func (r *Report) cautions() []string {
	cautions := []string{}
	say := func(applies bool, text string) {
		if applies {
			cautions = append(cautions, text)
		}
	}
	c := &r.Coverage
	say(r.Simulated, "This report shows simulated traffic.")
	say(r.InProgress, r.words("This week is still in progress. The report covers it up to ")+r.clock(r.GeneratedAt)+".")
	say(c.UncountedAgents > 0, "Requests of "+wording.Plural(c.UncountedAgents, "agent")+
		" are still being counted, so figures may be too low. Ask again shortly.")
	if c.countsExpired(r.From) {
		say(true, "Counts from before "+r.date(*c.CountsKeptFrom)+
			" are no longer kept, so figures and findings leave that time out.")
	}
	say(c.RequestsExpired,
		r.words("The week's requests are no longer all kept. Routes, writes without a token, unresolved writes, ")+
			"keys with different bodies and principals cannot be shown, and evidence may be missing.")
	return cautions
}

// headlines are left out where retention has taken the whole week, since zeros would say that nothing happened.
func (d *draft) headlines() []Headline {
	if d.report.Coverage.countsExpired(d.over.To.Add(-time.Minute)) {
		return []Headline{}
	}
	var headlines []Headline
	agents := &measure{name: "agents", count: func(*metrics.Counts) uint64 { return 1 }}
	for _, m := range []*measure{
		agents, requests, writes, destructiveWrites, failures, misused, retried, unsafeRetries,
	} {
		total, known := m.sum(d.report.Agents)
		h := Headline{Name: m.name, Partial: known < len(d.agents)}
		if known > 0 || m.needs == 0 {
			h.Value = &total
		}
		var before uint64
		for _, numbers := range d.previous {
			if n := m.in(numbers); n != nil {
				before, h.Previous = before+*n, &before
			}
		}
		headlines = append(headlines, h)
	}
	return headlines
}

func (d *draft) sayTraffic() string {
	r := d.report
	switch {
	case len(r.Agents) > 0:
	case r.Coverage.countsExpired(r.From) || r.Coverage.UncountedAgents > 0:
		return "No counts are available for " + r.within() + "."
	case r.forVendor():
		return "No requests of " + r.AgentID + " were logged in " + r.within() + "."
	default:
		return "No requests were logged in " + r.within() + ": either no agent called, or the logs did not arrive."
	}
	who := wording.Plural(len(r.Agents), "agent")
	if r.forVendor() {
		who = r.selection()
	}
	total, _ := requests.sum(r.Agents)
	text := fmt.Sprintf("%s made %s to %s in %s", who, wording.Plural(total, "request"), wording.List(r.services(), 3),
		r.within())
	var before uint64
	for _, numbers := range d.previous {
		before += numbers.Counts[metrics.Requests]
	}
	switch {
	case before == 0:
		return text + "."
	case r.InProgress:
		return text + " so far, against " + wording.Number(before) + r.words(" in the whole week before.")
	case r.Coverage.PreviousWeekPartial:
		return text + ", against " + wording.Number(before) +
			r.words(" in the week before, partway through which the logs begin.")
	default:
		return text + ", against " + wording.Number(before) + r.words(" in the week before.")
	}
}

// selection names the agents of a vendor's report.
func (r *Report) selection() string {
	var ids []string
	for i := range r.Agents {
		ids = append(ids, r.Agents[i].AgentID)
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) > 1 {
		return "Agents " + wording.List(ids, 5)
	}
	return "Agent " + append(ids, r.AgentID)[0]
}

// services returns the names of the services that the agents called.
func (r *Report) services() []string {
	var names []string
	for i := range r.Agents {
		names = append(names, r.Agents[i].Service)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// sayAttention names those with the worst findings, and counts the others.
func (r *Report) sayAttention() string {
	worst := map[rules.Severity][]string{}
	seen := map[rules.Subject]bool{}
	var ofServices []string
	for _, f := range r.Findings {
		rule := " (" + strings.ToLower(ruleTitle(f.Rule)) + ")"
		switch {
		case f.Kind() == rules.AboutService && f.Severity > rules.Notice:
			ofServices = append(ofServices, f.Service+rule)
		case f.Kind() != rules.AboutService && !seen[f.Subject]:
			seen[f.Subject], worst[f.Severity] = true, append(worst[f.Severity], callerName(f.Subject)+rule)
		}
	}
	critical, warned, noticed := worst[rules.Critical], worst[rules.Warning], worst[rules.Notice]
	var text string
	switch {
	case len(r.Findings) == 0 && len(r.Agents) == 0:
		return ""
	case r.forVendor() && len(seen) == 0:
		return "There are no findings."
	case r.forVendor():
		f := &r.Findings[0]
		return fmt.Sprintf("The worst finding is %s: %s.", f.Severity, strings.ToLower(ruleTitle(f.Rule)))
	case len(seen) == 0:
		text = "No agent has a finding."
	case len(critical) > 0:
		text = wording.Plural(len(critical), "agent") + " had a critical finding: " + wording.List(critical, 3) + "."
		if len(warned) > 0 {
			text += " Another " + wording.Number(len(warned)) + " had warnings."
		}
	case len(warned) > 0:
		text = fmt.Sprintf("No agent had a critical finding, and %s had warnings: %s.",
			wording.Number(len(warned)), wording.List(warned, 3))
	default:
		text = "No agent had a warning or a critical finding."
	}
	if len(noticed) > 0 {
		text += " " + wording.Plural(len(noticed), "agent") + " had only notices."
	}
	if len(ofServices) > 0 {
		text += " About whole services: " + wording.List(ofServices, 3) + "."
	}
	return text
}

// callerName names a subject within its service. It is empty for a whole service.
func callerName(s rules.Subject) string {
	if s.Kind() == rules.AboutPrincipal {
		return "principal " + s.Principal
	}
	return s.AgentID
}

func (r *Report) sayStates() string {
	if len(r.Findings) == 0 {
		return ""
	}
	states, silenced := map[State]int{}, ""
	for _, f := range r.Findings {
		states[f.State]++
	}
	if n := len(keep(r.Findings, func(f Finding) bool { return f.Silenced })); n > 0 {
		silenced = ", with " + wording.Number(n) + " silenced"
	}
	return fmt.Sprintf("The report lists %s: %s new, %s continuing and %s resolved%s.",
		wording.Plural(len(r.Findings), "finding"), wording.Number(states[New]), wording.Number(states[Continuing]),
		wording.Number(states[Resolved]), silenced)
}

func (r *Report) sayTokenless() string {
	if total, _ := tokenlessWrites.sum(r.Agents); total > 0 {
		return wording.Plural(total, "destructive write") +
			" succeeded without a token where the API otherwise asks for one."
	}
	return ""
}

func (r *Report) sayGaps() string {
	var gaps []string
	var hours int
	var rejected, anonymous uint64
	for _, s := range r.Coverage.Services {
		hours, rejected, anonymous = max(hours, s.HoursWithoutLogs), rejected+s.RejectedLines, anonymous+s.SkippedWrites
	}
	say := func(applies bool, text string) {
		if applies {
			gaps = append(gaps, text)
		}
	}
	say(hours > 0 && len(r.Coverage.Services) == 1, wording.Plural(hours, "hour")+" without logs")
	say(hours > 0 && len(r.Coverage.Services) > 1, "up to "+wording.Plural(hours, "hour")+" without logs on a service")
	say(rejected > 0, wording.Plural(rejected, "rejected line"))
	say(anonymous > 0, wording.Plural(anonymous, "write")+" with no agent id")
	say(len(r.notVisible()) > 0, "checks that are not visible on "+wording.Plural(len(r.notVisible()), "service"))
	say(len(r.Coverage.FailedDeliveries) > 0, wording.Plural(len(r.Coverage.FailedDeliveries), "failed notification"))
	if len(gaps) == 0 {
		return ""
	}
	return "Coverage is limited by " + wording.List(gaps, len(gaps)) + "."
}

// notVisible returns the fields that each service's log lacks, for those that lack any.
func (r *Report) notVisible() map[string]metrics.Fields {
	missing := map[string]metrics.Fields{}
	for i := range r.Agents {
		if a := &r.Agents[i]; a.NotVisible != 0 {
			missing[a.Service] |= a.NotVisible
		}
	}
	return missing
}

func ruleTitle(rule rules.Name) string { return rules.Describe(rule).Title }
