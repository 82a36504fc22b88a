package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/agentvitals/agentvitals/alerts/notify"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server/api"
)

type alertsTestCommand struct {
	serverFlags
	Receiver string `arg:"" optional:"" help:"Only this receiver."`
	JSON     bool   `help:"Print JSON."`
}

func (*alertsTestCommand) Help() string {
	return `Each receiver gets one notification, whatever its patterns. PagerDuty's incident is resolved at once, but may page.
The exit code is 1 if a receiver did not take it.

Examples:

  agentvitals alerts test
  agentvitals alerts test team-chat`
}

func (cmd *alertsTestCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	var reply api.TestResults
	if err := remote.JSON(ctx, http.MethodPost, "/v1/alerts/test", url.Values{"receiver": {cmd.Receiver}}, nil,
		&reply); err != nil {
		return err
	}
	var rows [][]string
	var verdict error
	for _, r := range reply.Results {
		rows = append(rows, []string{r.Receiver, r.Type, r.Status, r.Error})
		if r.Status != notify.Delivered {
			verdict = exitCode(1)
		}
	}
	if !cmd.JSON {
		terminal.Table(c.stdout, []string{"receiver", "type", "status", "error"}, rows)
	} else if err := printJSON(c.stdout, reply); err != nil {
		return err
	}
	return verdict
}

type alertsDeliveriesCommand struct {
	serverFlags
	Status   string `placeholder:"STATUS" help:"Only those that are pending, delivered, failed or silenced."`
	Receiver string `placeholder:"NAME" help:"Only those to this receiver."`
	Service  string `placeholder:"NAME" help:"Only those about this service."`
	From     string `placeholder:"TIME" help:"Only those queued since an RFC 3339 time, or since so long ago, such as 7d."`
	Limit    int    `default:"50" placeholder:"N" help:"How many, newest first (default: ${default})."`
	JSON     bool   `help:"Print JSON."`
}

func (*alertsDeliveriesCommand) Help() string {
	return `Examples:

  agentvitals alerts deliveries
  agentvitals alerts deliveries --status failed --from 7d`
}

func (cmd *alertsDeliveriesCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	query := url.Values{
		"status": {cmd.Status}, "receiver": {cmd.Receiver}, "service": {cmd.Service}, "from": {cmd.From},
		"limit": {strconv.Itoa(cmd.Limit)},
	}
	var page api.DeliveriesPage
	if err := remote.JSON(ctx, http.MethodGet, "/v1/deliveries", query, nil, &page); err != nil {
		return err
	}
	if cmd.JSON {
		return printJSON(c.stdout, page)
	}
	if len(page.Deliveries) == 0 {
		fmt.Fprintln(c.stdout, "No such deliveries.")
		return nil
	}
	var rows [][]string
	for _, d := range page.Deliveries {
		rows = append(rows, []string{
			d.CreatedAt.Format(time.DateTime), d.Receiver, d.Status, strconv.Itoa(d.Attempts), d.Title, d.Error,
		})
	}
	terminal.Table(c.stdout, []string{"queued (UTC)", "receiver", "status", "attempts", "message", "error"}, rows)
	if page.Next != nil {
		fmt.Fprintln(c.stdout, "\nThere are more; raise --limit or narrow the search.")
	}
	return nil
}
