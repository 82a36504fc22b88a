package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/contract"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/api"
)

type operationsCommand struct {
	serverFlags
	Service string `placeholder:"NAME" help:"Only this service."`
	From    string `placeholder:"TIME" help:"Start of the range (default: 24 hours before its end)."`
	To      string `placeholder:"TIME" help:"End of the range (default: now)."`
	Limit   int    `default:"10" placeholder:"N" help:"How many operations of each service (default: ${default})."`
	JSON    bool   `help:"Print JSON."`
}

func (*operationsCommand) Help() string {
	return `Ranks each API's operations by the trouble that they cause its agents, with the evidence and the remedy.

Examples:

  agentvitals operations
  agentvitals operations --service projects-api --from 7d --json`
}

func (cmd *operationsCommand) Run(ctx context.Context, c *console) error {
	query := url.Values{
		"service": {cmd.Service}, "from": {cmd.From}, "to": {cmd.To}, "limit": {strconv.Itoa(cmd.Limit)},
	}
	var list api.AdviceList
	return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/operations", query, nil}, &list, cmd.JSON, func() {
		if len(list.Services) == 0 {
			fmt.Fprintln(c.stdout, "No request was made in this range.")
		}
		for _, advice := range list.Services {
			if printAdvice(c.stdout, advice, len(advice.Operations)); len(advice.Operations) == 0 {
				fmt.Fprintf(c.stdout, "\nThe log of %s shows nothing to change.\n", terminal.Text(advice.Service))
			}
			for _, gap := range advice.NotChecked {
				fmt.Fprintln(c.stdout, "  Not checked.", gap)
			}
		}
	})
}

// printAdvice prints the first operations of a service, if it has any. It gives each remedy once.
func printAdvice(w io.Writer, advice contract.Advice, most int) {
	if len(advice.Operations) == 0 {
		return
	}
	fmt.Fprintf(w, "\nWhat to change in %s, worst first:\n", terminal.Text(advice.Service))
	given := map[string]bool{}
	for i, op := range advice.Operations[:min(len(advice.Operations), most)] {
		fmt.Fprintf(w, "  %d. %s\n", i+1, terminal.Text(op.Name))
		for _, t := range op.Troubles {
			fmt.Fprintf(w, "     %s\n", terminal.Text(fmt.Sprintf("%s (%s). %s", t.Title, t.Who(), t.Evidence)))
			if !given[t.Remedy] {
				fmt.Fprintf(w, "       %s\n", terminal.Text(t.Remedy))
			}
			given[t.Remedy] = true
		}
	}
	if advice.More || len(advice.Operations) > most {
		fmt.Fprintln(w, "  There are more.")
	}
}

type conductCommand struct {
	serverFlags
	scopeFlags
	JSON bool `help:"Print JSON."`
}

func (*conductCommand) Help() string {
	return `Shows an agent's errors by code, the shapes of the ids that it did not find, its lowest
rate-limit headroom, and whether it read the API's capabilities before it began to write.

Examples:

  agentvitals conduct --agent issue-linker
  agentvitals conduct --agent issue-linker --from 7d --json`
}

func (cmd *conductCommand) Run(ctx context.Context, c *console) error {
	if cmd.Agent == "" {
		return errors.New("name the agent with --agent")
	}
	var list api.ConductList
	return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/conduct", cmd.query(), nil}, &list, cmd.JSON, func() {
		if len(list.Agents) == 0 {
			fmt.Fprintln(c.stdout, "No such agent made a request in this range.")
		}
		for i := range list.Agents {
			printConduct(c.stdout, &list.Agents[i])
		}
	})
}

func printConduct(w io.Writer, c *contract.Conduct) {
	line := func(label, text string) { fmt.Fprintf(w, "  %-14s%s\n", label, terminal.Text(text)) }
	fmt.Fprintln(w, terminal.Text(c.AgentID+" on "+c.Service))
	for _, e := range c.Errors {
		line("error", e.String())
	}
	for _, guesses := range c.UnknownIDs {
		line("unknown ids", guesses.Text)
	}
	if h := c.Headroom; h != nil {
		line("headroom", fmt.Sprintf("down to %s, last at %s on %s",
			wording.Number(h.Remaining), h.Time.UTC().Format(time.RFC3339), h.Operation))
	}
	line("capabilities", c.Capabilities.Route+": "+c.Capabilities.String())
}

// contractResult is the part of `check` that goes beyond the flags.
type contractResult struct {
	Advice  []contract.Advice  `json:"advice"`
	Conduct []contract.Conduct `json:"conduct"`
}

func readContract(ctx context.Context, reader contract.Reader, over metrics.Range) (r contractResult, err error) {
	const operations = 50
	if r.Advice, err = reader.Advice(ctx, "", over, operations); err == nil {
		r.Conduct, err = reader.Conduct(ctx, metrics.Filter{}, over)
	}
	return r, err
}

// printContract keeps to the agents that guess, and to the worst operations.
func (r contractResult) printContract(w io.Writer, agents []alerts.Agent) {
	const operations = 3
	for _, a := range agents {
		if !slices.ContainsFunc(a.Flags, func(f alerts.Flag) bool { return f.Rule == rules.InventedIDs }) {
			continue
		}
		if i := slices.IndexFunc(r.Conduct, func(c contract.Conduct) bool { return c.AgentKey == a.AgentKey }); i >= 0 {
			fmt.Fprintln(w)
			printConduct(w, &r.Conduct[i])
		}
	}
	for _, advice := range r.Advice {
		printAdvice(w, advice, operations)
	}
}
