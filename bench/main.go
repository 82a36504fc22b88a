// Command bench measures agentvitals, and compares it with other tools on the same simulated requests.
// docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/agentvitals/agentvitals/internal/terminal"
)

type commands struct {
	VictoriaLogs string `name:"victorialogs" type:"existingfile" help:"A victoria-logs binary to compare ingest with."`
	Program      string `type:"existingfile" help:"Measure this build of agentvitals, and not the checkout's."`

	All         allCommand         `cmd:"" default:"1" help:"Run all the others with their defaults."`
	Quiet       quietCommand       `cmd:"" help:"Measure the cost of light traffic, and how soon a loop is announced."`
	Ingest      ingestCommand      `cmd:"" help:"Compare rates and disk use with the Collector and VictoriaLogs."`
	Tenfold     tenfoldCommand     `cmd:"" help:"Compare some input with ten times as much."`
	Connections connectionsCommand `cmd:"" help:"Post single records over many connections."`
	Decode      decodeCommand      `cmd:"" help:"Time the decoding of each encoding."`
	Check       checkCommand       `cmd:"" help:"Compare check with GoAccess."`
	Idle        idleCommand        `cmd:"" help:"Measure the cost of agents that have fallen silent."`
	Fleet       fleetCommand       `cmd:"" help:"Run a large fleet live, on top of a stored day."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var given commands
	command := kong.Parse(&given, kong.BindTo(ctx, (*context.Context)(nil)))
	fmt.Printf("%s/%s, %d cores; all traffic is simulated\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	command.FatalIfErrorf(withBench(&given, func(b *bench) error { return command.Run(b) }))
}

type allCommand struct{}

// Run goes on after a failure, so that one does not cost the other figures.
func (allCommand) Run(ctx context.Context, b *bench) (err error) {
	for _, cmd := range []interface {
		Run(context.Context, *bench) error
	}{
		&quietCommand{}, &ingestCommand{}, &tenfoldCommand{}, &connectionsCommand{},
		&decodeCommand{}, &checkCommand{}, &idleCommand{}, &fleetCommand{},
	} {
		err = errors.Join(err, kong.ApplyDefaults(cmd), cmd.Run(ctx, b))
	}
	return err
}

// quantile returns the value below which a share q of values lie.
func quantile[T ~int64 | ~float64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[min(len(values)-1, int(q*float64(len(values))))]
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func megabytes(bytes int64) string { return fmt.Sprintf("%d MB", bytes/1e6) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func times(a, b float64) string { return fmt.Sprintf("%.2f times", a/b) }

func table(header []string, rows [][]string) {
	terminal.Table(os.Stdout, header, rows)
	fmt.Println()
}

// await polls until done says so, or fails.
func await(ctx context.Context, what string, every time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	for poll := time.Tick(every); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-poll:
		case <-ctx.Done():
			return fmt.Errorf("waiting until %s: %w", what, ctx.Err())
		}
	}
}
