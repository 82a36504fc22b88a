package reports

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
)

const noReason = "no reason given"

func (r *Report) wordCoverage(s *section) {
	s.paragraph("Agent ids are self-declared. Any caller can send any X-Agent-ID, or none, so an id says who a "+
		"caller claims to be, not who it is.",
		"Check the principal before you hold anyone to a finding.")
	if !r.forVendor() {
		r.wordLogs(s)
	}

	hidden, missing := foldingTable("Service", "Field", "Not visible", "What to log"), r.notVisible()
	for _, service := range r.services() {
		for _, field := range missing[service].Each() {
			log, hides := field.Advice()
			hidden.addText(service, field.String(), hides, log)
		}
	}
	s.heading("Checks that were not visible")
	if len(r.Agents) == 0 {
		s.paragraph("Without requests, nothing could be checked.")
	} else {
		s.table(hidden, "None: the logs hold every field that the checks need.")
	}

	few := foldingTable("Agent", r.words("#Writes in the week"), "#On its busiest day", "#Needed")
	for i := range r.Agents {
		if a := &r.Agents[i]; a.tooLittleData() {
			few.add(r.nameCell(a.AgentKey, a.Ownership), figure(a.Counts[metrics.Writes], ""),
				figure(a.busiestDay(), ""), figure(a.MinWrites, ""))
		}
	}
	s.heading("Too little data to judge the dry-run share")
	s.table(few, "None.")
	if r.forVendor() {
		s.note("Gaps in the logs, lines that were not stored, notifications, pins and silences concern the whole " +
			"API, and are left out.")
		return
	}

	failed := foldingTable("Queued", "Receiver", "Message", "#Attempts", "Error")
	for _, d := range r.Coverage.FailedDeliveries {
		failed.addText(r.clock(d.CreatedAt), d.Receiver, d.Title, wording.Number(d.Attempts), d.Error)
	}
	s.heading("Failed deliveries")
	s.table(failed, "None is on record. Deliveries are kept for 90 days.")
}

func (r *Report) wordLogs(s *section) {
	t := foldingTable("Service", "#Hours with no logs", "Gaps", "#Rejected lines", "#Skipped lines",
		"#Writes with no agent id")
	for _, c := range r.Coverage.Services {
		var gaps []string
		for _, gap := range c.Gaps {
			gaps = append(gaps, r.clock(gap.From)+" to "+r.clock(gap.To))
		}
		hours := figure(uint64(c.HoursWithoutLogs), "warning")
		hours.Text += " of " + wording.Number(c.Hours)
		when := cell{
			Chart: r.gapChart(c.Gaps), Notes: keep([]string{wording.List(gaps, 3)}, func(text string) bool {
				return text != ""
			}),
		}
		t.add(cell{Text: c.Service, Class: "name"}, hours, when, figure(c.RejectedLines, "warning"),
			figure(c.SkippedLines, ""), figure(c.SkippedWrites, "warning"))
	}
	s.heading("The logs")
	s.table(t, r.words("No service has logs from this week or the one before."))
	s.note("An hour with no logs is either a quiet hour or a broken log. A rejected line could not be read. A " +
		"skipped line has no agent id, like people's traffic.")
}

func (r *Report) wordMethod(s *section) {
	if !r.forVendor() {
		r.wordChanges(s)
	}
	for _, thresholds := range r.Method.Thresholds {
		s.heading(strings.TrimSuffix("Thresholds in force on "+thresholds.Service, " on "))
		s.paragraph(sayPhases(&thresholds.Policy))
		s.table(ruleTable(&thresholds.Policy), "")
	}
	if len(r.Method.Overrides) > 0 {
		overrides := newTable("Overridden for", "Settings")
		for _, o := range r.Method.Overrides {
			settings, _ := json.Marshal(o.Settings) // it was read from YAML
			overrides.add(cell{Text: sayScope(o.Scope)}, cell{Text: string(settings), Class: "code"})
		}
		s.table(overrides, "")
	}

	n := r.Method.Numbers
	s.heading("Method")
	s.paragraph(r.words("Counts are exact, and nothing is sampled. Findings come from applying the alerting rules "+
		"to each minute of the week's counts,"),
		"under the thresholds in force when the report was generated and the pins of that minute. So they do not "+
			"depend on when the logs arrived.",
		r.words("The rules look back, so a finding early on Monday can rest on Sunday's requests."),
		fmt.Sprintf("Tokens and keys are followed for %s, and a token is taken to last %s.", n.LookBack,
			n.TokenLifetime),
		fmt.Sprintf("A repeat within %s of a failure is a retry, and one within %s of a success a duplicate. A "+
			"write is unresolved after %s.",
			n.RetryGap, n.DuplicateWindow, n.UnresolvedAfter))
	s.paragraph(fmt.Sprintf("The report covers %s in %s, from %s up to %s. Generated at %s by agentvitals %s.",
		r.within(), r.TimeZone,
		r.From.Format(time.RFC3339), r.To.Format(time.RFC3339), r.GeneratedAt.Format(time.RFC3339), r.Version))
}

func (r *Report) wordChanges(s *section) {
	m := &r.Method
	changes := newTable("When", "Who", "What", "Why")
	for _, c := range m.Changes {
		what := sentence(strings.ReplaceAll(string(c.Action), "_", " ")) + ": " + sayScope(c.Scope)
		if c.Principal != "" {
			what += ", under the principal " + c.Principal
		}
		if c.SilenceID != "" || c.AlertID != "" {
			what += ", " + cmp.Or(c.Rule, "every rule")
		} else if c.Phase != "" && c.Phase != alerts.Auto {
			what += ", to " + string(c.Phase)
		}
		changes.addText(r.clock(c.At), c.By, what, cmp.Or(c.Comment, noReason))
	}
	s.heading(r.words("Changes made in the week"))
	s.table(changes, "No pin, silence or hold was changed, and no alert acknowledged.")

	silences := newTable("Silenced", "Rule", "From", "To", "Who", "Why")
	for _, c := range m.Silences {
		silences.addText(sayScope(c.Scope), cmp.Or(c.Rule, "every rule"), r.date(c.CreatedAt),
			r.date(*cmp.Or(c.EndedAt, &c.Until)), c.CreatedBy, cmp.Or(c.Comment, noReason))
	}
	pins := newTable("Pinned", "Phase", "When", "Who", "Why")
	for _, p := range m.Pins {
		scope := sayScope(p.Scope)
		if p.ExistingAgents > 0 {
			scope = wording.Plural(p.ExistingAgents, "agent") + " known at the time"
		}
		if p.Author == nil {
			pins.addText(scope, string(p.Phase), "", "the configuration", "")
		} else {
			pins.addText(scope, string(p.Phase), r.date(p.At), p.By, cmp.Or(p.Comment, noReason))
		}
	}
	s.heading("Silences and pins in force")
	s.table(silences, r.words("No silence was in force during the week."))
	s.table(pins, "No agent's phase is pinned.")

	if len(m.Unreproduced) > 0 {
		live := foldingTable("Fired", "Severity", "Rule", "Alert")
		for _, a := range m.Unreproduced {
			live.addText(r.clock(a.FiredAt), a.Severity.String(), string(a.Rule), a.Summary)
		}
		s.heading("Alerts that the findings do not bear out")
		s.note("These fired at the time. Since then late logs have corrected the counts, or a threshold has " +
			"changed, or they held for less than a minute.")
		s.table(live, "")
	}
}

func sayScope(s alerts.Scope) string {
	return cmp.Or(s.AgentID, "every agent") + " on " + cmp.Or(s.Service, "every service")
}

func sayPhases(p *rules.Policy) string {
	return fmt.Sprintf("The healthy dry-run share (basis: %s) is %s in exploration, %s when settling, from %s after "+
		"the first write, and %s when steady, from %s. "+
		"A share is almost certainly beyond a limit when its score, allowing for bursts and habits, is %v over %s "+
		"or %v over %s. An alert resolves %s after its rule last held.",
		p.DryRunBasis, p.Bands.Exploration, p.Bands.Settling, p.SettlingAt, p.Bands.Steady, p.SteadyAt,
		p.Windows.LongZ, p.Windows.Long, p.Windows.ShortZ, p.Windows.Short, p.ResolveAfter)
}

func ruleTable(p *rules.Policy) *table {
	t := newTable("Rule", "Notice", "Warning", "Critical")
	for _, rule := range p.Rules.List() {
		c, name := rule.Conditions(p), cell{Text: string(rule.Name), Class: "code whole"}
		if !rule.Enabled() {
			c = rules.Conditions{Notice: "turned off"}
		} else if most := rule.MaxSeverity(); most < rules.Critical {
			name.Notes = []string{"at most a " + most.String()}
		}
		t.add(name, cell{Text: c.Notice}, cell{Text: c.Warning}, cell{Text: c.Critical})
	}
	return t
}
