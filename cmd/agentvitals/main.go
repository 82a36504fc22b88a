// Command agentvitals tells the owner of an API which of the AI agents that
// call it are heading for an incident.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/agentvitals/agentvitals/internal/terminal"
)

type commands struct {
	Serve   serveCommand   `cmd:"" group:"Run" help:"Run the service."`
	Demo    demoCommand    `cmd:"" group:"Run" help:"Run the service on scratch data, with a simulated fleet."`
	Check   checkCommand   `cmd:"" group:"Run" help:"Judge the agents in log files, with no service."`
	Send    sendCommand    `cmd:"" group:"Run" help:"Ship log files to the service."`
	Proxy   proxyCommand   `cmd:"" group:"Run" help:"Stand before an MCP, GraphQL or HTTP server, and report its requests."`
	Version versionCommand `cmd:"" group:"Run" help:"Print the version."`

	Agents     agentsCommand     `cmd:"" group:"Look" help:"List agents, worst first."`
	Requests   requestsCommand   `cmd:"" group:"Look" help:"List the requests behind a number."`
	Alerts     alertsCommand     `cmd:"" group:"Look" help:"List or acknowledge alerts, or test the receivers."`
	Unresolved unresolvedCommand `cmd:"" group:"Look" help:"List writes whose outcome nobody knows."`
	Retries    retriesCommand    `cmd:"" group:"Look" help:"Show how an agent retries."`
	Conduct    conductCommand    `cmd:"" group:"Look" help:"Show an agent's errors, unknown ids and rate-limit headroom."`
	Operations operationsCommand `cmd:"" group:"Look" help:"Say what the API's owner should change."`
	Report     reportCommand     `cmd:"" group:"Look" help:"Write the weekly report."`

	Hold    holdCommand    `cmd:"" group:"Manage" help:"Stop an agent's destructive requests, or grant a job a larger budget."`
	Silence silenceCommand `cmd:"" group:"Manage" help:"Silence alerts for a while."`
	Phase   phaseCommand   `cmd:"" group:"Manage" help:"Pin agents to a phase."`
	Erase   eraseCommand   `cmd:"" group:"Manage" help:"Remove all that is stored of a service, an agent or a principal."`
	Grafana grafanaCommand `cmd:"" group:"Manage" help:"Export or push the Grafana dashboards."`
	Backup  backupCommand  `cmd:"" group:"Manage" help:"Back up a running service's embedded database."`
	Restore restoreCommand `cmd:"" group:"Manage" help:"Restore a backup into an empty data directory."`
}

const description = `agentvitals reads an API's request logs, keyed by X-Agent-ID, and tells which AI agents are heading for an incident.

  agentvitals check access.log     judge a log, with nothing to set up
  agentvitals demo                 look around a simulated fleet
  agentvitals serve --webhook URL  watch live traffic and send alerts`

// console is what a command has of the outside world.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	now            func() time.Time
}

func (c *console) log() *slog.Logger { return slog.New(slog.NewTextHandler(c.stderr, nil)) }

// An exitCode ends the program without a message. Any other error is printed, and exits with 2.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(180 << 20) // soft: it only makes the collector keener
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], &console{os.Stdin, os.Stdout, os.Stderr, time.Now}))
}

func run(ctx context.Context, args []string, c *console) int {
	err := dispatch(ctx, args, c)
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(c.stderr, "agentvitals:", terminal.Text(line))
	}
	return 2
}

func dispatch(ctx context.Context, args []string, c *console) error {
	helped := false
	parser, err := kong.New(&commands{},
		kong.Name("agentvitals"), kong.Description(description), kong.DefaultEnvars("AGENTVITALS"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 110}),
		kong.Writers(c.stdout, c.stderr), kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(c))
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = slices.Concat(args[1:], []string{"--help"})
	}
	command, err := parser.Parse(args)
	switch {
	case helped:
		return nil
	case err != nil:
		return fmt.Errorf("%w; see --help", err)
	default:
		return command.Run()
	}
}
