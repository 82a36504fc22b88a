package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A bench is what the commands share: a scratch directory, the programs, and the headline figures.
type bench struct {
	dir       string
	programs  map[string]string // the path of each that has been built or given
	headlines [][]string
}

// The programs. The first two are named by their packages.
const (
	productProgram      = "../cmd/agentvitals"
	collectorProgram    = "collector"
	victoriaLogsProgram = "victoria-logs"
)

func withBench(given *commands, do func(*bench) error) error {
	dir, err := os.MkdirTemp("", "agentvitals-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{
		dir: dir, programs: map[string]string{productProgram: given.Program, victoriaLogsProgram: given.VictoriaLogs},
	}
	err = do(b)
	if len(b.headlines) > 0 {
		table([]string{"In short", ""}, b.headlines)
	}
	return err
}

func (b *bench) headline(what, figure string) {
	b.headlines = append(b.headlines, []string{what, figure})
}

// program returns a program's path. It is built on first use, with its own module's versions.
func (b *bench) program(ctx context.Context, name string) (string, error) {
	if b.programs[name] == "" {
		path := filepath.Join(b.dir, filepath.Base(name))
		build := exec.CommandContext(ctx, "go", "build", "-C", name, "-o", path, ".")
		if out, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", name, err, out)
		}
		b.programs[name] = path
	}
	return b.programs[name], nil
}
