package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/term"

	"github.com/agentvitals/agentvitals/ingest/send"
)

type sendCommand struct {
	Files []string `arg:"" optional:"" name:"file" help:"Logs in any supported format, plain, compressed or archived. With none, or -, standard input."`
	serverFlags
	Service  string `placeholder:"NAME" help:"The API that the logs are of, for records that do not say."`
	Follow   bool   `short:"f" help:"Keep sending as the files grow, through rotation."`
	StateDir string `placeholder:"DIR" type:"path" help:"Where --follow keeps its place (default: ~/.local/state/agentvitals)."`
	JSON     bool   `help:"Print the totals as JSON."`
	identifyFlag
}

func (*sendCommand) Help() string {
	return `Sending a file again, even renamed, compressed or grown, counts nothing twice.

Examples:

  agentvitals send --service projects-api access.log access.log.*.gz
  agentvitals send --follow /var/log/nginx/agents.log
  kubectl logs deploy/gateway | agentvitals send`
}

func (cmd *sendCommand) Run(ctx context.Context, c *console) error {
	remote, err := cmd.client()
	if err != nil {
		return err
	}
	if len(cmd.Files) == 0 {
		if isTerminal(c.stdin) {
			return errors.New("name a log to send, or pipe one in; see --help")
		}
		cmd.Files = []string{"-"}
	}
	sender := &send.Sender{
		Client: remote, Server: cmd.Server, Service: cmd.Service, IdentifyBy: cmd.IdentifyBy,
		Messages: c.stderr, Progress: isTerminal(c.stderr), Endless: cmd.Follow,
	}
	if cmd.Follow && !slices.Equal(cmd.Files, []string{"-"}) {
		err = cmd.follow(ctx, sender)
	} else {
		err = cmd.sendEach(ctx, sender, c)
	}
	if cmd.Follow && errors.Is(err, context.Canceled) {
		err = nil // that is how following ends
	}

	totals := sender.Totals
	switch {
	case err != nil && totals == (send.Totals{}):
		return err
	case err == nil && !cmd.Follow && totals.Rejected > 0 && totals.Accepted+totals.Skipped == 0:
		err = errors.New("no line could be used")
	}
	if cmd.JSON {
		return errors.Join(err, printJSON(c.stdout, totals))
	}
	fmt.Fprintf(c.stdout, "%d accepted, %d rejected, %d skipped (no agent id)\n", totals.Accepted, totals.Rejected,
		totals.Skipped)
	return err
}

// sendEach goes on past a file that cannot be read, but not past a service that takes no more.
func (cmd *sendCommand) sendEach(ctx context.Context, sender *send.Sender, c *console) (failures error) {
	for _, name := range cmd.Files {
		var err error
		if name == "-" {
			err = sender.Stream(ctx, "stdin", c.stdin)
		} else {
			err = sender.File(ctx, name)
		}
		failures = errors.Join(failures, err)
		if _, unreadable := errors.AsType[send.UnreadableError](err); err != nil && !unreadable {
			break
		}
	}
	return failures
}

func (cmd *sendCommand) follow(ctx context.Context, sender *send.Sender) error {
	if slices.Contains(cmd.Files, "-") {
		return errors.New("--follow takes files or standard input, but not both")
	}
	if cmd.StateDir == "" {
		home, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_STATE_HOME") == "" {
			return fmt.Errorf("--follow needs --state-dir to keep its place in: %w", err)
		}
		cmd.StateDir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")),
			"agentvitals")
	}
	return sender.Follow(ctx, cmd.Files, cmd.StateDir)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
