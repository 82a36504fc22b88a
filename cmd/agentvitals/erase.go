package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/erasure"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/server/api"
)

// No flag that says what to erase is read from the environment, where another command's may linger.
type eraseCommand struct {
	serverFlags
	Service   string `env:"-" placeholder:"NAME" help:"This service; with --agent or --principal, only there."`
	Agent     string `env:"-" placeholder:"ID" help:"This agent."`
	Principal string `env:"-" placeholder:"NAME" help:"This principal, under whatever agent id."`
	Reports   bool   `env:"-" help:"Also remove the stored weekly reports that name it."`
	Yes       bool   `env:"-" help:"Erase it. Without this, nothing is changed."`
	Comment   string `placeholder:"TEXT" help:"Why, for the change log."`
}

func (*eraseCommand) Help() string {
	return `Names are exact, and not patterns. An erasure cannot be undone.

Examples:

  agentvitals erase --principal user-4711
  agentvitals erase --principal user-4711 --reports --yes --comment "request 2027-014"
  agentvitals erase --service projcts-api --yes`
}

func (cmd *eraseCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	var plan erasure.Plan
	query := url.Values{"service": {cmd.Service}, "agent_id": {cmd.Agent}, "principal": {cmd.Principal}}
	if err := remote.JSON(ctx, http.MethodGet, "/v1/erasure", query, nil, &plan); err != nil {
		return err
	}
	cmd.printPlan(c.stdout, plan)
	if !cmd.Yes {
		fmt.Fprintln(c.stdout, "Nothing was changed. Add --yes to erase it.")
		return nil
	}
	var request alerts.Change
	body := api.ErasureRequest{Subject: plan.Subject, RemoveReports: cmd.Reports, Comment: cmd.Comment}
	if err := remote.JSON(ctx, http.MethodPost, "/v1/erasure", nil, body, &request); err != nil {
		return err
	}
	fmt.Fprintln(c.stdout, "Erasing, once every spool is empty. The service goes on if you stop waiting.")
	return followErasure(ctx, c.stdout, remote, request)
}

func (cmd *eraseCommand) printPlan(w io.Writer, plan erasure.Plan) {
	var rows [][]string
	for _, t := range plan.Tables {
		rows = append(rows, []string{t.Table, wording.Number(t.Rows)})
	}
	if plan.Holds > 0 {
		rows = append(rows, []string{"holds in force", wording.Number(plan.Holds)})
	}
	if rows == nil {
		fmt.Fprintln(w, "No row is stored under that exact name.")
	} else {
		terminal.Table(w, []string{"to erase", "rows"}, rows)
	}
	list := func(heading string, items []string) {
		if len(items) > 0 {
			fmt.Fprintf(w, "%s: %s.\n", heading, terminal.Text(wording.List(items, len(items))))
		}
	}
	if cmd.Reports {
		list("Stored reports to remove", plan.Reports)
	} else {
		list("Stored reports that name it, and stay without --reports", plan.Reports)
	}
	var backups []string
	for _, at := range plan.Backups {
		backups = append(backups, minuteText(at)+" UTC")
	}
	list("Backups that may hold it, which you must delete", backups)
	list("Not searched", plan.Unsearched)
}

// deliveryPatience is how long the command waits for receivers, one of which may be down for days.
const deliveryPatience = time.Minute

func followErasure(ctx context.Context, w io.Writer, remote *client.Client, request alerts.Change) error {
	var appliedAt time.Time
	for poll := time.Tick(time.Second); ; {
		var log api.ChangeList
		since := url.Values{"from": {request.At.Format(time.RFC3339)}}
		if err := remote.JSON(ctx, http.MethodGet, "/v1/changes", since, nil, &log); err != nil {
			return err
		}
		for _, step := range log.Changes { // newest first
			if step.ID == request.ID {
				break
			}
			switch same := step.Scope == request.Scope && step.Principal == request.Principal; {
			case same && step.Action == alerts.ErasureFinished:
				fmt.Fprintln(w, "Erased. Only the change log, and what is listed above as staying, still names it.")
				return nil
			case same && step.Action == alerts.ErasureApplied && appliedAt.IsZero():
				appliedAt = time.Now()
			}
		}
		if !appliedAt.IsZero() && time.Since(appliedAt) > deliveryPatience {
			fmt.Fprintln(w, "Erased, but for messages that wait for a receiver. They are emptied once they have gone; "+
				"see `agentvitals alerts deliveries --status pending`.")
			return nil
		}
		select {
		case <-poll:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
