package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server/api"
)

type silenceCommand struct {
	List silenceListCommand `cmd:"" default:"withargs" help:"List the silences in force (the default)."`
	Add  silenceAddCommand  `cmd:"" help:"Start a silence."`
	End  silenceEndCommand  `cmd:"" help:"End a silence early."`
	Log  changeLogCommand   `cmd:"" help:"Show who silenced, pinned or acknowledged what, when and why."`
}

func (*silenceCommand) Help() string {
	return `A silenced alert is still tracked and listed, and is announced when the silence ends if it is still open.

Examples:

  agentvitals silence add --agent cleanup-bot --until 2h --comment "planned purge"
  agentvitals silence
  agentvitals silence end ID
  agentvitals silence log`
}

type silenceListCommand struct {
	serverFlags
	From string `placeholder:"TIME" help:"Also those that ended since an RFC 3339 time, or since so long ago, such as 7d."`
	JSON bool   `help:"Print JSON."`
}

func (cmd *silenceListCommand) Run(ctx context.Context, c *console) error {
	var list api.SilenceList
	return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/silences", url.Values{"from": {cmd.From}}, nil}, &list,
		cmd.JSON, func() {
			printSilences(c.stdout, list.Silences...)
		})
}

type silenceAddCommand struct {
	serverFlags
	Service string `placeholder:"PATTERN" help:"The services, where * stands for any text (default: all)."`
	Agent   string `placeholder:"PATTERN" help:"The agents (default: all)."`
	Rule    string `placeholder:"PATTERN" help:"The rules (default: all)."`
	Until   string `required:"" aliases:"for" placeholder:"TIME" help:"When it ends: an RFC 3339 time, or how long from now, such as 2h or 7d."`
	Comment string `placeholder:"TEXT" help:"Why, for the change log."`
	JSON    bool   `help:"Print JSON."`
}

func (*silenceAddCommand) Help() string {
	return `Examples:

  agentvitals silence add --agent cleanup-bot --rule runaway_loop --until 2h --comment "planned purge"
  agentvitals silence add --service 'staging-*' --until 2027-01-04T09:00:00Z`
}

func (cmd *silenceAddCommand) Run(ctx context.Context, c *console) error {
	if cmd.Service+cmd.Agent+cmd.Rule == "" {
		return errors.New("say what to silence with --service, --agent or --rule; to silence everything, give " +
			"--agent '*'")
	}
	body := api.SilenceRequest{
		Scope: alerts.Scope{Service: cmd.Service, AgentID: cmd.Agent}, Rule: cmd.Rule, Until: cmd.Until,
		Comment: cmd.Comment,
	}
	var silence alerts.Silence
	err := cmd.call(ctx, c, apiCall{http.MethodPost, "/v1/silences", nil, body}, &silence, cmd.JSON, func() {
		printSilences(c.stdout, silence)
	})
	if err == nil {
		cmd.noteUnknownAgent(ctx, c, cmd.Service, cmd.Agent)
	}
	return err
}

type silenceEndCommand struct {
	serverFlags
	ID      string `arg:"" help:"The silence's id, as it is listed."`
	Comment string `placeholder:"TEXT" help:"Why, for the change log."`
	JSON    bool   `help:"Print JSON."`
}

func (cmd *silenceEndCommand) Run(ctx context.Context, c *console) error {
	var silence alerts.Silence
	call := apiCall{
		http.MethodDelete, "/v1/silences/" + url.PathEscape(cmd.ID), url.Values{"comment": {cmd.Comment}}, nil,
	}
	return cmd.call(ctx, c, call, &silence, cmd.JSON, func() { printSilences(c.stdout, silence) })
}

func printSilences(w io.Writer, silences ...alerts.Silence) {
	if len(silences) == 0 {
		fmt.Fprintln(w, "No silences.")
		return
	}
	var rows [][]string
	for _, s := range silences {
		until := minuteText(s.Until)
		if s.EndedAt != nil {
			until = "ended " + minuteText(*s.EndedAt)
		}
		rows = append(rows, []string{
			s.ID, patternText(s.Service), patternText(s.AgentID), patternText(s.Rule), until, s.CreatedBy, s.Comment,
		})
	}
	terminal.Table(w, []string{"id", "service", "agent", "rule", "until (UTC)", "by", "comment"}, rows)
}

type changeLogCommand struct {
	serverFlags
	From string `default:"30d" placeholder:"TIME" help:"Since an RFC 3339 time, or since so long ago (default: ${default})."`
	JSON bool   `help:"Print JSON."`
}

func (cmd *changeLogCommand) Run(ctx context.Context, c *console) error {
	var list api.ChangeList
	return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/changes", url.Values{"from": {cmd.From}}, nil}, &list,
		cmd.JSON, func() {
			if len(list.Changes) == 0 {
				fmt.Fprintln(c.stdout, "No changes in this range.")
				return
			}
			var rows [][]string
			for _, change := range list.Changes {
				what := cmp.Or(string(change.Phase), change.Rule)
				if change.Until != nil {
					what = cmp.Or(change.Rule, "every rule") + " until " + minuteText(*change.Until)
				}
				agent := patternText(change.AgentID)
				if h, ok := change.Hold(); ok {
					agent, what = heldName(&h), h.Effect()+" until "+minuteText(h.Until)
				}
				if change.Principal != "" {
					what = strings.TrimSpace("principal " + change.Principal + " " + what)
				}
				rows = append(rows, []string{
					minuteText(change.At), change.By, string(change.Action), patternText(change.Service), agent,
					what, change.Comment,
				})
			}
			terminal.Table(c.stdout, []string{"time (UTC)", "by", "action", "service", "agent", "what", "comment"},
				rows)
		})
}
