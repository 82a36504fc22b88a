package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server/api"
)

type phaseCommand struct {
	serverFlags
	Phase    string `arg:"" optional:"" help:"exploration, settling or steady, or auto to remove pins. Without it, the pins are listed."`
	Service  string `placeholder:"PATTERN" help:"The services, where * stands for any text (default: all)."`
	Agent    string `placeholder:"PATTERN" help:"The agents, future ones included."`
	Existing bool   `help:"The agents that are known now, and no future ones."`
	Comment  string `placeholder:"TEXT" help:"Why, for the change log."`
	JSON     bool   `help:"Print JSON."`
}

func (*phaseCommand) Help() string {
	return `An agent's phase follows from its age unless it is pinned. On a new installation every agent looks new, which the first example mends.

Examples:

  agentvitals phase --existing steady
  agentvitals phase --agent 'trial-*' exploration --comment "rebuilt every week"
  agentvitals phase --agent 'trial-*' auto
  agentvitals phase`
}

func (cmd *phaseCommand) Run(ctx context.Context, c *console) error {
	switch scoped := cmd.Existing || cmd.Service+cmd.Agent != ""; {
	case cmd.Phase == "" && scoped:
		return errors.New("name a phase: exploration, settling or steady, or auto to remove pins")
	case cmd.Phase == "":
		var list api.PinList
		return cmd.call(ctx, c, apiCall{http.MethodGet, "/v1/phases", nil, nil}, &list, cmd.JSON, func() {
			printPins(c.stdout, list.Pins)
		})
	case !scoped:
		return errors.New("say which agents with --existing, --agent or --service; for all of them, future ones " +
			"included, give --agent '*'")
	}
	pin := alerts.Pin{Scope: alerts.Scope{Service: cmd.Service, AgentID: cmd.Agent}, Phase: rules.Phase(cmd.Phase)}
	body := api.PhaseRequest{Pin: pin, Existing: cmd.Existing, Comment: cmd.Comment}
	var change alerts.Change
	err := cmd.call(ctx, c, apiCall{http.MethodPut, "/v1/phases", nil, body}, &change, cmd.JSON, func() {
		fmt.Fprintln(c.stdout, terminal.Text(pinOutcome(change)))
	})
	if change.Action == alerts.PhasePinned {
		cmd.noteUnknownAgent(ctx, c, cmd.Service, cmd.Agent)
	}
	return err
}

func pinOutcome(change alerts.Change) string {
	switch {
	case change.Action == alerts.PhasePinned:
		return fmt.Sprintf("Pinned %s on %s to %s.", patternText(change.AgentID), patternText(change.Service),
			change.Phase)
	case change.Action == alerts.ExistingPinned && change.Pins == 0:
		return "No known agent matches, so none was pinned. Send the service its logs first."
	case change.Action == alerts.ExistingPinned:
		return fmt.Sprintf("Known agents pinned to %s: %d. Agents that appear later go by their age.", change.Phase,
			change.Pins)
	case change.Pins == 0:
		return "No pin was removed. A wider pattern or the configuration may still pin these agents; `agentvitals " +
			"phase` lists the pins."
	default:
		return fmt.Sprintf("Pins removed: %d.", change.Pins)
	}
}

func printPins(w io.Writer, pins []alerts.PlacedPin) {
	if len(pins) == 0 {
		fmt.Fprintln(w, "No pins: every agent's phase follows from its age.")
		return
	}
	var rows [][]string
	for _, pin := range pins {
		var by, at string
		if pin.Author != nil {
			by, at = pin.By, minuteText(pin.At)
		}
		rows = append(rows, []string{
			patternText(pin.Service), patternText(pin.AgentID), string(pin.Phase), string(pin.Source), by, at,
			pin.Comment,
		})
	}
	terminal.Table(w, []string{"service", "agent", "phase", "source", "by", "set (UTC)", "comment"}, rows)
}
