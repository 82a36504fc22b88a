package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server/api"
)

type requestsCommand struct {
	serverFlags
	scopeFlags
	Only  string `placeholder:"COUNT" help:"Only the requests in this count, such as retries or failed_expired."`
	Limit int    `default:"50" placeholder:"N" help:"How many, newest first (default: ${default})."`
	JSON  bool   `help:"Print JSON."`
}

func (*requestsCommand) Help() string {
	return `Examples:

  agentvitals requests --agent cleanup-bot --only confirmation_failures
  agentvitals requests --service projects-api --only destructive_writes --from 7d --json`
}

func (cmd *requestsCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	query := cmd.query()
	query.Set("only", cmd.Only)
	query.Set("limit", strconv.Itoa(cmd.Limit))
	var page api.RequestsPage
	if err := remote.JSON(ctx, http.MethodGet, "/v1/requests", query, nil, &page); err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c.stdout, page)
	}
	if len(page.Requests) == 0 {
		fmt.Fprintln(c.stdout, "No such requests in this range.")
		return nil
	}
	var rows [][]string
	for _, r := range page.Requests {
		rows = append(rows, []string{
			r.Time.Format("2006-01-02 15:04:05.000"), r.Service, r.AgentID, r.RequestID, r.String(), r.Effect,
			attemptOutcome(&r.Attempt),
			strings.Join(slices.DeleteFunc(r.CountedAs, func(name string) bool { return name == "requests" }), " "),
		})
	}
	header := []string{"time (UTC)", "service", "agent", "request id", "request", "effect", "ended with", "counted as"}
	terminal.Table(c.stdout, header, rows)
	if page.Next != nil {
		fmt.Fprintln(c.stdout, "\nThere are more; raise --limit or narrow the range.")
	}
	return nil
}
