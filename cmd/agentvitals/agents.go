package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/api"
)

type agentsCommand struct {
	serverFlags
	scopeFlags
	Status string `placeholder:"STATUS" help:"Only agents that are critical, warning, notice, too_little_data or healthy."`
	JSON   bool   `help:"Print JSON."`
}

func (*agentsCommand) Help() string {
	return `Examples:

  agentvitals agents
  agentvitals agents --service projects-api --status critical
  agentvitals agents --agent cleanup-bot --from 7d --json`
}

func (cmd *agentsCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	query := cmd.query()
	query.Set("status", cmd.Status)
	all := api.AgentsPage{Agents: []alerts.Agent{}}
	for {
		var page api.AgentsPage
		if err := remote.JSON(ctx, http.MethodGet, "/v1/agents", query, nil, &page); err != nil {
			return err
		}
		all.Agents, all.Flags, all.Range, all.Total = append(all.Agents, page.Agents...), page.Flags, page.Range,
			page.Total
		if page.Next == nil {
			break
		}
		query.Set("cursor", *page.Next)
	}
	if cmd.JSON {
		return printJSON(c.stdout, all)
	}
	if len(all.Agents) == 0 {
		fmt.Fprintln(c.stdout, "No such agent made a request in this range.")
		if len(all.Flags) > 0 {
			printFlags(c.stdout, nil, all.Flags)
		}
		return nil
	}
	printAgents(c.stdout, all.Agents, all.Flags)
	return nil
}

// printAgents prints a row for each agent, a sentence for each flag, and what the logs cannot show.
func printAgents(w io.Writer, agents []alerts.Agent, others []alerts.SubjectFlag) {
	var rows [][]string
	blind := map[string]metrics.Fields{}
	for _, a := range agents {
		failed := "not visible"
		if a.Visible(metrics.ConfirmationFailures) {
			failed = fmt.Sprintf("%d of %d", a.Counts[metrics.ConfirmationFailures], a.Counts[metrics.Confirmations])
		}
		rows = append(rows, []string{
			a.StatusText(), a.Service, a.AgentID, string(a.Phase),
			share(&a.Numbers, a.DryRunBasis.DryRunShare(), a.Band.Low, a.Band.High), a.Band.String(),
			share(&a.Numbers, metrics.TokenConsumption), failed, share(&a.Numbers, metrics.RetryShare),
		})
		blind[a.Service] |= a.NotVisible
	}
	terminal.Table(w, []string{
		"status", "service", "agent", "phase", "dry runs", "band", "tokens consumed", "confirms failed", "retries",
	}, rows)

	printFlags(w, agents, others)
	for _, service := range slices.Sorted(maps.Keys(blind)) {
		if blind[service] != 0 {
			fmt.Fprintf(w, "\nNot visible in the log of %s:\n", terminal.Text(service))
		}
		for _, field := range blind[service].Each() {
			log, hides := field.Advice()
			fmt.Fprintf(w, "  To see %s, log %s.\n", hides, log)
		}
	}
}

// printFlags prints each flag's sentence, and each different fix once.
func printFlags(w io.Writer, agents []alerts.Agent, others []alerts.SubjectFlag) {
	var flags []alerts.Flag
	for _, other := range others {
		flags = append(flags, other.Flag)
	}
	for _, a := range agents {
		flags = append(flags, a.Flags...)
	}
	slices.SortStableFunc(flags, func(a, b alerts.Flag) int { return cmp.Compare(b.Severity, a.Severity) })
	var rows [][]string
	var fixes []string
	for _, flag := range flags {
		if !slices.Contains(fixes, flag.SuggestedFix) {
			fixes = append(fixes, flag.SuggestedFix)
		}
		fix := fmt.Sprintf("[%d]", slices.Index(fixes, flag.SuggestedFix)+1)
		rows = append(rows, []string{flag.Severity.String(), string(flag.Rule), fix, flag.Summary})
	}
	if len(rows) == 0 {
		fmt.Fprintln(w, "\nNo agent is flagged.")
		return
	}
	fmt.Fprintln(w)
	terminal.Table(w, []string{"severity", "rule", "fix", "finding"}, rows)
	fmt.Fprintln(w)
	for i, fix := range fixes {
		fmt.Fprintf(w, "[%d] %s\n", i+1, terminal.Text(fix))
	}
}

// share writes a ratio as "40% (40/100)". Rounding never carries it across one of limits.
func share(n *metrics.Numbers, ratio metrics.Ratio, limits ...float64) string {
	if !ratio.Visible(n.NotVisible) {
		return "not visible"
	}
	f := ratio.Of(&n.Counts)
	if f.Whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%s (%d/%d)", wording.Percent(*f.Ratio(), limits...), f.Part, f.Whole)
}
