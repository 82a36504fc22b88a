package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/internal/wording"
	"github.com/agentvitals/agentvitals/server/api"
)

type holdCommand struct {
	List    holdListCommand    `cmd:"" default:"withargs" help:"List the holds and budgets in force (the default)."`
	Add     holdAddCommand     `cmd:"" help:"Refuse an agent's destructive requests, in either mode."`
	Allow   holdAllowCommand   `cmd:"" help:"Grant a planned job a larger budget for a while."`
	Release holdReleaseCommand `cmd:"" help:"Release a hold, or end a budget early."`
}

func (*holdCommand) Help() string {
	return `A hold refuses only real destructive requests, and only at a gateway or middleware that asks for verdicts.

Examples:

  agentvitals hold add --agent cleanup-bot --until 4h --comment "deleting live projects"
  agentvitals hold allow --agent migrator --budget 5000 --until 3h --comment "planned purge"
  agentvitals hold release --agent cleanup-bot
  agentvitals hold --from 7d`
}

// holdFlags are embedded in each of the commands.
type holdFlags struct {
	serverFlags
	Service   string `placeholder:"NAME" help:"The service. It can be left out for an agent that calls only one."`
	Agent     string `placeholder:"ID" xor:"subject" help:"The agent."`
	Principal string `placeholder:"NAME" xor:"subject" help:"The principal, under all its agent ids."`
	JSON      bool   `help:"Print JSON."`
}

func (f *holdFlags) query() url.Values {
	return url.Values{"service": {f.Service}, "agent_id": {f.Agent}, "principal": {f.Principal}}
}

type holdListCommand struct {
	holdFlags
	From string `placeholder:"TIME" help:"Also those that ended since an RFC 3339 time, or since so long ago, such as 7d."`
}

func (cmd *holdListCommand) Run(ctx context.Context, c *console) error {
	var list api.HoldList
	query := cmd.query()
	query.Set("from", cmd.From)
	return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/holds", query, nil}, &list, cmd.JSON, func() {
		printHolds(c.stdout, list.Holds...)
	})
}

type holdAddCommand struct {
	holdFlags
	Until   string `default:"24h" aliases:"for" placeholder:"TIME" help:"When it ends: an RFC 3339 time, or how long from now (default: ${default})."`
	Comment string `placeholder:"TEXT" help:"Why, for the change log. The agent is not told."`
}

func (cmd *holdAddCommand) Run(ctx context.Context, c *console) error {
	return cmd.order(ctx, c, brake.Order{Until: cmd.Until, Comment: cmd.Comment})
}

type holdAllowCommand struct {
	holdFlags
	Budget  uint64 `required:"" placeholder:"N" help:"How many destructive requests it may make in an hour."`
	Until   string `required:"" aliases:"for" placeholder:"TIME" help:"When that ends: an RFC 3339 time, or how long from now, such as 3h."`
	Comment string `placeholder:"TEXT" help:"Why, for the change log."`
}

func (cmd *holdAllowCommand) Run(ctx context.Context, c *console) error {
	return cmd.order(ctx, c, brake.Order{Budget: &cmd.Budget, Until: cmd.Until, Comment: cmd.Comment})
}

func (f *holdFlags) order(ctx context.Context, c *console, order brake.Order) (err error) {
	order.Service, order.AgentID, order.Principal = f.Service, f.Agent, f.Principal
	if f.Service == "" && f.Agent != "" {
		if order.Service, err = f.onlyService(ctx); err != nil {
			return err
		}
	}
	var hold rules.Hold
	err = f.call(ctx, c, apiCall{http.MethodPost, "/v1/holds", nil, order}, &hold, f.JSON, func() {
		printHolds(c.stdout, hold)
	})
	if err == nil && f.Service != "" && f.Agent != "" {
		f.noteUnknownAgent(ctx, c, f.Service, f.Agent)
	}
	return err
}

// onlyService returns the one service that the agent has called, or been held on, of late.
func (f *holdFlags) onlyService(ctx context.Context) (string, error) {
	remote, err := f.client()
	if err != nil {
		return "", err
	}
	var agents api.AgentsPage
	var held api.HoldList
	query := url.Values{"agent_id": {f.Agent}, "from": {"7d"}}
	if err := cmp.Or(remote.JSON(ctx, http.MethodGet, "/v1/agents", query, nil, &agents),
		remote.JSON(ctx, http.MethodGet, "/v1/holds", query, nil, &held)); err != nil {
		return "", err
	}
	var services []string
	for i := range agents.Agents {
		services = append(services, agents.Agents[i].Service)
	}
	for i := range held.Holds {
		services = append(services, held.Holds[i].Service)
	}
	switch services = slices.Compact(slices.Sorted(slices.Values(services))); len(services) {
	case 0:
		return "", fmt.Errorf("no agent %q has made a request in 7 days; check the id, or give --service", f.Agent)
	case 1:
		return services[0], nil
	}
	return "", fmt.Errorf("%q calls %s; choose one with --service", f.Agent, wording.List(services, 5))
}

type holdReleaseCommand struct {
	holdFlags
	ID      string `arg:"" optional:"" help:"The id of a hold or a budget, as it is listed. Without it, every hold on the agent or principal."`
	Comment string `placeholder:"TEXT" help:"Why, for the change log."`
}

func (cmd *holdReleaseCommand) Run(ctx context.Context, c *console) error {
	if cmd.ID+cmd.Agent+cmd.Principal == "" {
		return errors.New("say what to release: give its id, --agent or --principal")
	}
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	var list api.HoldList
	if err := remote.JSON(ctx, http.MethodGet, "/v1/holds", cmd.query(), nil, &list); err != nil {
		return err
	}
	list.Holds = slices.DeleteFunc(list.Holds, func(h rules.Hold) bool {
		return !strings.HasPrefix(h.ID, cmd.ID) || cmd.ID == "" && h.Type == rules.HoldBudget
	})
	switch {
	case len(list.Holds) == 0:
		return errors.New("no such hold is in force; `agentvitals hold list` shows those that are")
	case len(list.Holds) > 1 && cmd.ID != "":
		return fmt.Errorf("%d holds have an id that starts with %q; give more of it", len(list.Holds), cmd.ID)
	}
	for i := range list.Holds {
		path, why := "/v1/holds/"+url.PathEscape(list.Holds[i].ID), url.Values{"comment": {cmd.Comment}}
		if err := remote.JSON(ctx, http.MethodDelete, path, why, nil, &list.Holds[i]); err != nil {
			return err
		}
	}
	if cmd.JSON {
		return printJSON(c.stdout, list)
	}
	printHolds(c.stdout, list.Holds...)
	return nil
}

func printHolds(w io.Writer, holds ...rules.Hold) {
	if len(holds) == 0 {
		fmt.Fprintln(w, "No holds.")
		return
	}
	var rows [][]string
	for _, h := range holds {
		until := minuteText(h.Until)
		if h.EndedAt != nil {
			until = "ended " + minuteText(*h.EndedAt)
		}
		rows = append(rows, []string{
			fmt.Sprintf("%.*s", shortID, h.ID), h.Service, heldName(&h), h.Effect(), until, h.CreatedBy, h.Comment,
		})
	}
	terminal.Table(w, []string{"id", "service", "agent", "effect", "until (UTC)", "by", "why"}, rows)
}

func heldName(h *rules.Hold) string { return cmp.Or(h.AgentID, "principal "+h.Principal) }

// printRehearsal is the brake's part of `check --history`.
func printRehearsal(w io.Writer, holds []brake.RehearsedHold) {
	if len(holds) == 0 {
		fmt.Fprintln(w, "\nThe brake would have held nobody.")
		return
	}
	fmt.Fprintf(w, "\nIn enforce mode the brake would have made %s.\n\n", wording.Plural(len(holds), "hold"))
	var rows [][]string
	for _, h := range holds {
		rows = append(rows, []string{
			minuteText(h.CreatedAt), h.Service, heldName(&h.Hold), wording.Number(h.Refused), h.Comment,
		})
	}
	terminal.Table(w, []string{"from (UTC)", "service", "agent", "refused", "why"}, rows)
}
