package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server/api"
)

type alertsCommand struct {
	List       alertsListCommand       `cmd:"" default:"withargs" help:"List the open alerts, or those of a range (the default)."`
	Ack        alertsAckCommand        `cmd:"" aliases:"acknowledge" help:"Stop an alert's repeats until it gets worse."`
	Test       alertsTestCommand       `cmd:"" help:"Send each receiver a test notification."`
	Deliveries alertsDeliveriesCommand `cmd:"" help:"List the messages to receivers, and what became of them."`
}

func (*alertsCommand) Help() string { return (*alertsListCommand)(nil).Help() }

type alertsListCommand struct {
	serverFlags
	scopeFlags
	Rule     string `placeholder:"RULE" help:"Only this rule."`
	Severity string `placeholder:"SEVERITY" help:"Only those whose highest severity is notice, warning or critical."`
	JSON     bool   `help:"Print JSON."`
}

func (*alertsListCommand) Help() string {
	return `With --from or --to it lists every alert that was open at some time in that range.

Examples:

  agentvitals alerts
  agentvitals alerts --from 7d --agent cleanup-bot
  agentvitals alerts --severity critical --json
  agentvitals alerts ack 5f1c9e2a --comment "stopping it now"`
}

func (cmd *alertsListCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	query := cmd.query()
	query.Set("rule", cmd.Rule)
	query.Set("severity", cmd.Severity)
	switch all, err := listAlerts(ctx, remote, query); {
	case err != nil:
		return err
	case cmd.JSON:
		return printJSON(c.stdout, all)
	case len(all.Alerts) > 0:
		printAlerts(c.stdout, all.Alerts)
	case cmd.From == "" && cmd.To == "":
		fmt.Fprintln(c.stdout, "No open alerts.")
	default:
		fmt.Fprintln(c.stdout, "No alerts in this range.")
	}
	return nil
}

// listAlerts reads every page.
func listAlerts(ctx context.Context, remote *client.Client, query url.Values) (api.AlertsPage, error) {
	all := api.AlertsPage{Alerts: []alerts.Alert{}}
	for {
		var page api.AlertsPage
		err := remote.JSON(ctx, http.MethodGet, "/v1/alerts", query, nil, &page)
		if all.Alerts = append(all.Alerts, page.Alerts...); err != nil || page.Next == nil {
			return all, err
		}
		query.Set("cursor", *page.Next)
	}
}

// shortID is how much of an alert's id is printed. `alerts ack` takes that much.
const shortID = 8

// printAlerts prints a table of alerts, live or from a backtest.
func printAlerts(w io.Writer, list []alerts.Alert) {
	var rows [][]string
	for _, a := range list {
		state := string(a.State)
		switch {
		case a.ResolvedAt != nil:
			state = fmt.Sprintf("resolved %s (%s)", minuteText(*a.ResolvedAt), a.Resolution)
		case a.ClearSince != nil:
			state = "clear since " + minuteText(*a.ClearSince)
		case a.LastSeverity != a.Severity:
			state += ", now as a " + a.LastSeverity.String()
		}
		if a.Acknowledged != nil && a.ResolvedAt == nil {
			state += ", acknowledged by " + a.Acknowledged.By
		}
		if a.Silenced {
			state += ", silenced"
		}
		rows = append(rows, []string{
			a.ID[:min(len(a.ID), shortID)], minuteText(a.FiredAt), a.Severity.String(), string(a.Rule), state,
			a.Summary,
		})
	}
	terminal.Table(w, []string{"id", "fired (UTC)", "severity", "rule", "state", "at its worst"}, rows)
}

func minuteText(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }

// patternText spells out the empty pattern, which matches all.
func patternText(pattern string) string { return cmp.Or(pattern, "*") }
