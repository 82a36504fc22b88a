package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/metrics/retries"
)

type retriesCommand struct {
	serverFlags
	scopeFlags
	Limit int  `default:"5" placeholder:"N" help:"How many of the longest calls to show (default: ${default})."`
	JSON  bool `help:"Print JSON."`
}

func (*retriesCommand) Help() string {
	return `Shows one agent's attempts per call and the gaps between them. Gaps that do not
grow mean no backoff. Gaps that repeat in groups mean one retry loop inside another.

Examples:

  agentvitals retries --agent ledger-reconciler
  agentvitals retries --agent ledger-reconciler --service billing-api --from 1h --json`
}

func (cmd *retriesCommand) Run(ctx context.Context, c *console) error {
	if cmd.Agent == "" {
		return errors.New("name an agent with --agent; `agentvitals agents` lists them")
	}
	query := cmd.query()
	query.Set("limit", strconv.Itoa(cmd.Limit))
	var pattern retries.Pattern
	return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/retries", query, nil}, &pattern, cmd.JSON, func() {
		if pattern.Retries == 0 {
			fmt.Fprintln(c.stdout, "No retries by this agent in this range.")
			return
		}
		printRetries(c.stdout, &pattern)
	})
}

func printRetries(out io.Writer, p *retries.Pattern) {
	fmt.Fprintf(out, "Retries: %d. Calls that were retried: %d.\n", p.Retries, p.Calls)
	var sizes, gaps, longest [][]string
	for _, size := range p.Attempts {
		sizes = append(sizes, []string{strconv.Itoa(size.Attempts), strconv.Itoa(size.Calls)})
	}
	for _, g := range p.Gaps {
		gaps = append(gaps, []string{
			strconv.Itoa(g.Attempt), strconv.Itoa(g.Retries), gapText(g.Min), gapText(g.Median), gapText(g.Max),
		})
	}
	for _, o := range p.Longest {
		longest = append(longest, callRow(&o))
	}
	fmt.Fprintln(out)
	terminal.Table(out, []string{"attempts", "calls"}, sizes)
	fmt.Fprintln(out)
	terminal.Table(out, []string{"gap before attempt", "retries", "shortest", "median", "longest"}, gaps)
	fmt.Fprintln(out)
	terminal.Table(out, []string{"first request id", "call", "attempts", "ended with", "gaps"}, longest)
}

func callRow(o *retries.Call) []string {
	var gaps []string
	for _, r := range o.Requests {
		if r.Gap != nil {
			gaps = append(gaps, gapText(*r.Gap))
		}
	}
	if len(gaps) < o.Attempts-1 {
		gaps = append(gaps, "…")
	}
	if o.Restarts > 0 {
		gaps = append(gaps, fmt.Sprintf("(its retry count started over %d×)", o.Restarts))
	}
	return []string{
		o.Requests[0].RequestID, o.Last.String(), strconv.Itoa(o.Attempts), attemptOutcome(&o.Last),
		strings.Join(gaps, " "),
	}
}

func gapText(seconds float64) string {
	gap := time.Duration(seconds * float64(time.Second))
	if gap < time.Second {
		return gap.Round(time.Millisecond).String()
	}
	return gap.Round(100 * time.Millisecond).String()
}
