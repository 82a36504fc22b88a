package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server/api"
)

type requestsCommand struct {
	serverFlags
	scopeFlags
	Only      string `placeholder:"COUNT" help:"Only the requests in this count, such as retries or failed_expired."`
	Operation string `placeholder:"NAME" help:"Only this operation, such as 'DELETE /projects/{id}'."`
	Target    string `placeholder:"TARGET" help:"Only those that acted on this."`
	Outcome   string `placeholder:"OUTCOME" help:"Only those that succeeded, failed or are uncertain."`
	Status    string `placeholder:"STATUS" help:"Only a status such as 404, or a class such as 5xx."`
	Principal string `placeholder:"NAME" help:"Only this authenticated account."`

	Limit  int    `default:"50" placeholder:"N" help:"How many, newest first (default: ${default})."`
	All    bool   `help:"All of them, however many, as CSV unless --format says otherwise."`
	Format string `enum:",csv,json" default:"" placeholder:"csv|json" help:"Write a file's text in place of a table."`
	JSON   bool   `help:"Print JSON."`
}

func (*requestsCommand) Help() string {
	return `Examples:

  agentvitals requests --agent cleanup-bot --only confirmation_failures
  agentvitals requests --service projects-api --status 5xx --from 7d --json
  agentvitals requests --agent cleanup-bot --only destructive_applied --all --format csv > removed.csv`
}

func (cmd *requestsCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	query := cmd.query()
	maps.Copy(query, url.Values{
		"only": {cmd.Only}, "operation": {cmd.Operation}, "target": {cmd.Target},
		"outcome": {cmd.Outcome}, "status": {cmd.Status}, "principal": {cmd.Principal},
	})
	if !cmd.All {
		query.Set("limit", strconv.Itoa(cmd.Limit))
	}
	if cmd.All || cmd.Format != "" {
		if query.Set("format", cmd.Format); cmd.JSON {
			query.Set("format", "json")
		}
		return exportRequests(ctx, remote, query, c.stdout)
	}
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
		fmt.Fprintln(c.stdout, "\nThere are more; raise --limit, narrow the range, or give --all.")
	}
	return nil
}

func exportRequests(ctx context.Context, remote *client.Client, query url.Values, to io.Writer) error {
	request := client.Request{Method: http.MethodGet, Path: "/v1/requests/export", Query: query}
	reply, err := remote.Patient().Do(ctx, request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := client.Failure(reply); err != nil {
		return err
	}
	if _, err := io.Copy(to, reply.Body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}
