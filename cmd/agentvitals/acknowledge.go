package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/server/api"
)

type alertsAckCommand struct {
	serverFlags
	IDs     []string `arg:"" optional:"" name:"id" help:"Alerts' ids, or their beginnings, as they are listed."`
	Service string   `placeholder:"NAME" help:"The open alerts of this service."`
	Agent   string   `placeholder:"ID" help:"The open alerts of this agent."`
	Rule    string   `placeholder:"RULE" help:"The open alerts of this rule."`
	Comment string   `placeholder:"TEXT" help:"What is being done, for the change log."`
	JSON    bool     `help:"Print JSON."`
}

func (*alertsAckCommand) Help() string {
	return `It is announced again if its severity rises or a loop's damage triples, and when it resolves.

Examples:

  agentvitals alerts ack 5f1c9e2a --comment "stopping it now"
  agentvitals alerts ack --agent cleanup-bot --rule runaway_loop`
}

func (cmd *alertsAckCommand) Run(ctx context.Context, c *console) error {
	if strings.Join(cmd.IDs, "")+cmd.Service+cmd.Agent+cmd.Rule == "" {
		return errors.New("say which alerts by their ids, or with --service, --agent or --rule")
	}
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	query := url.Values{"service": {cmd.Service}, "agent_id": {cmd.Agent}, "rule": {cmd.Rule}}
	open, err := listAlerts(ctx, remote, query)
	if err != nil {
		return err
	}
	chosen, err := cmd.choose(open.Alerts)
	if err != nil {
		return err
	}
	for i := range chosen {
		path := "/v1/alerts/" + chosen[i].ID + "/acknowledge"
		err := remote.JSON(ctx, http.MethodPost, path, url.Values{"comment": {cmd.Comment}}, nil, &chosen[i])
		if err != nil {
			return err
		}
	}
	if cmd.JSON {
		return printJSON(c.stdout, api.AlertsPage{Alerts: chosen})
	}
	printAlerts(c.stdout, chosen)
	return nil
}

// choose returns the open alerts that the ids name or, with none, all of them.
func (cmd *alertsAckCommand) choose(open []alerts.Alert) (chosen []alerts.Alert, err error) {
	for _, id := range cmd.IDs {
		found := slices.DeleteFunc(slices.Clone(open), func(a alerts.Alert) bool {
			return !strings.HasPrefix(a.ID, id)
		})
		if len(found) == 0 {
			return nil, fmt.Errorf("no open alert has the id %q; `agentvitals alerts` lists them", id)
		} else if len(found) > 1 {
			return nil, fmt.Errorf("the ids of %d open alerts begin with %q; give more of it", len(found), id)
		}
		chosen = append(chosen, found[0])
	}
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case len(open) == 0:
		return nil, errors.New("no open alert matches; `agentvitals alerts` lists them")
	}
	return open, nil
}
