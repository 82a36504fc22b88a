// Command detection measures how often the default rules alert about healthy agents, and how
// surely and how soon they flag faulty ones. docs/detection.md explains the model and the tables.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/internal/terminal"
)

func main() {
	s := study{out: os.Stdout}
	flag.Uint64Var(&s.seed, "seed", 1, "the seed of the simulated traffic")
	flag.IntVar(&s.agents, "agents", 150, "how many healthy agents of each habit to follow")
	flag.IntVar(&s.faulty, "faulty", 100, "how many agents to plant each fault in")
	flag.StringVar(&s.rules, "rules", "", "plant only the faults whose rules match this pattern")
	flag.BoolVar(&s.brake, "brake", false, "only tell how many healthy agents the brake would hold")
	flag.BoolVar(&s.verbose, "v", false, "list the false alarms")
	flag.Parse()
	if min(s.agents, s.faulty) < 0 {
		log.Fatal("-agents and -faulty cannot be negative")
	}
	s.run()
}

type study struct {
	out            io.Writer
	seed           uint64
	agents, faulty int
	rules          string
	brake, verbose bool
}

func (s study) run() {
	if s.brake {
		s.holds()
		return
	}
	if s.agents > 0 {
		s.healthy()
	}
	if s.faulty > 0 {
		s.faults()
	}
	if s.faulty > 0 && s.rules == "" {
		s.jump()
	}
}

func (s study) table(title string, header []string, rows [][]string) {
	fmt.Fprintf(s.out, "%s\n\n", title)
	terminal.Table(s.out, header, rows)
	fmt.Fprintln(s.out)
}

// A band is a range of writes an hour.
type band struct{ low, high float64 }

func bands() []band { return []band{{2, 10}, {10, 100}, {100, 1000}} }

func (b band) String() string { return fmt.Sprintf("%v to %v writes an hour", b.low, b.high) }

func (b band) holds(rate float64) bool { return b.low <= rate && rate < b.high }

// share returns in how many of the trials the thing happened at all.
func share(delays []time.Duration) string {
	if len(delays) == 0 {
		return "-"
	}
	happened := slices.DeleteFunc(slices.Clone(delays), func(d time.Duration) bool { return d == never })
	return fmt.Sprintf("%.2f%%", 100*float64(len(happened))/float64(len(delays)))
}

// quantile is over all trials, so those in which nothing happened count as the slowest.
func quantile(delays []time.Duration, q float64) string {
	d := slices.Sorted(slices.Values(delays))[int(q*float64(len(delays)))]
	if d == never {
		return "never"
	}
	return fmt.Sprintf("%.0f min", d.Minutes())
}
