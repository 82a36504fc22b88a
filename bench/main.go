// Command bench measures agentvitals, and compares it with the OpenTelemetry
// Collector on the same engine and the same simulated requests.
// docs/performance.md describes the method.
package main

import (
	"context"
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
	Ingest      ingestCommand      `cmd:"" default:"withargs" help:"Compare rates and disk use with the Collector and the ceiling."`
	Connections connectionsCommand `cmd:"" help:"Post single records over many connections."`
	Quiet       quietCommand       `cmd:"" help:"Measure the cost of light traffic, and how soon a loop is announced."`
	Fleet       fleetCommand       `cmd:"" help:"Run a large fleet live, on top of a stored day."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	command := kong.Parse(&commands{}, kong.BindTo(ctx, (*context.Context)(nil)))
	fmt.Printf("%s/%s, %d cores; all traffic is simulated\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	command.FatalIfErrorf(command.Run())
}

// quantile returns the value below which a share q of values lie.
func quantile[T ~int64 | ~float64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[min(len(values)-1, int(q*float64(len(values))))]
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func megabytes(bytes int64) string { return fmt.Sprintf("%d MB", bytes/1e6) }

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
