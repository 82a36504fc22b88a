package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/metrics/retries"
	"github.com/agentvitals/agentvitals/server/api"
)

type unresolvedCommand struct {
	serverFlags
	scopeFlags
	Limit int  `default:"20" placeholder:"N" help:"How many, newest first (default: ${default})."`
	JSON  bool `help:"Print JSON."`
}

func (*unresolvedCommand) Help() string {
	return `Lists the writes that may or may not have been applied, and the jobs that stopped
halfway, each with the step that is safe to take next.

Examples:

  agentvitals unresolved
  agentvitals unresolved --agent checkout-concierge --from 7d --json`
}

func (cmd *unresolvedCommand) Run(ctx context.Context, c *console) error {
	query := cmd.query()
	query.Set("limit", strconv.Itoa(cmd.Limit))
	var page api.UnresolvedPage
	return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/unresolved", query, nil}, &page, cmd.JSON, func() {
		if len(page.Unresolved) == 0 {
			fmt.Fprintln(c.stdout, "No unresolved writes in this range.")
		}
		for _, w := range page.Unresolved {
			printUnresolved(c.stdout, &w)
		}
		if page.Next != nil {
			fmt.Fprintln(c.stdout, "There are more; raise --limit or narrow the range.")
		}
	})
}

func printUnresolved(out io.Writer, w *retries.UnresolvedWrite) {
	line := func(label, text string) { fmt.Fprintf(out, "  %-16s%s\n", label, terminal.Text(text)) }
	fmt.Fprintln(out, terminal.Text(w.AgentID+" on "+w.Service))
	if w.TraceID != "" {
		line("trace", w.TraceID)
	}
	if w.LastConfirmed == nil {
		line("last confirmed", "nothing on this path")
	} else {
		line("last confirmed", attemptLine(w.LastConfirmed))
	}
	line("failed", attemptLine(&w.Failed))
	if w.Attempts > 1 {
		line("attempts", fmt.Sprint(w.Attempts, "  ", strings.Join(w.RequestIDs, " ")))
	}
	if w.SettledBy != nil {
		line("settled late", attemptLine(w.SettledBy))
	}
	line("next", w.Advice)
	fmt.Fprintln(out)
}

func attemptLine(a *metrics.Attempt) string {
	return fmt.Sprintf("%s  %s  %s  (%s)", a.Time.UTC().Format(time.RFC3339), a, attemptOutcome(a),
		cmp.Or(a.RequestID, "no request id"))
}

func attemptOutcome(a *metrics.Attempt) string {
	return strings.TrimSpace(a.Ending() + " " + a.ErrorCode)
}
