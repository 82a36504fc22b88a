package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server"
	"github.com/agentvitals/agentvitals/server/config"
)

// loadedLogs are files that have been counted in a scratch database. Close it when done.
type loadedLogs struct {
	*server.Loader
	accepted, rejected, skipped int
	first, last                 time.Time // of the requests

	// incomplete says which files could not be used at all, or not to their end.
	// The rest is counted, so give the results and then return this.
	incomplete error
}

// loadLogs reads files, where "-" is standard input. It prints progress,
// warnings and rejected lines on standard error.
func loadLogs(
	ctx context.Context, c *console, file config.File, defaults format.Defaults, names []string,
) (*loadedLogs, error) {
	for _, name := range names { // a misspelt name should not have to wait for the engine
		if info, err := os.Stat(name); name != "-" && err != nil {
			return nil, err
		} else if name != "-" && info.IsDir() {
			return nil, fmt.Errorf("%s is a directory; name the logs in it, as in %[1]s/*.log", name)
		}
	}
	// A reader that leaves early, as head does, must not end the program before the scratch database is removed.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	loader, err := server.NewScratchLoader(ctx, file, c.now, c.log())
	if err != nil {
		return nil, err
	}
	logs := &loadedLogs{Loader: loader}
	for _, name := range names {
		result, err := logs.load(ctx, c, name, defaults)
		printProblems(c.stderr, name, result)
		logs.accepted, logs.rejected, logs.skipped = logs.accepted+result.Accepted, logs.rejected+result.Rejected,
			logs.skipped+result.Skipped
		if err == nil && result.Unusable() {
			err = errors.New("no line could be used")
		}
		if err != nil {
			logs.incomplete = errors.Join(logs.incomplete, fmt.Errorf("%s: %w", name, err))
		}
	}
	if logs.accepted > 1_000_000 {
		fmt.Fprintf(c.stderr, "counting %d requests\n", logs.accepted)
	}
	if logs.first, logs.last, err = loader.Count(ctx); err != nil {
		loader.Close()
		if errors.Is(err, server.ErrNoRequests) && logs.skipped == 0 {
			err = cmp.Or(logs.incomplete, errors.New("the input is empty"))
		} else if errors.Is(err, server.ErrNoRequests) {
			err = cmp.Or(logs.incomplete,
				fmt.Errorf("%w (%d lines have none); docs/sources.md says how to log X-Agent-ID", err, logs.skipped))
		}
		return nil, err
	}
	return logs, nil
}

func (l *loadedLogs) load(ctx context.Context, c *console, name string, d format.Defaults) (ingest.Result, error) {
	log, size := c.stdin, int64(-1)
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return ingest.Result{}, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		log = file
	}
	if d.IdentifyBy == nil {
		again, hasAgents, err := l.probe(ctx, log, d)
		if err != nil {
			return ingest.Result{}, err
		}
		defer again.Close()
		log, d.FallBack = again, !hasAgents
	}
	progress := newProgress(c.stderr, name, size)
	defer progress.Close()
	return l.Load(io.TeeReader(log, interruptible{ctx, progress}), d)
}

// interruptible fails once ctx ends, and with that the read that feeds it.
type interruptible struct {
	ctx context.Context
	io.Writer
}

func (i interruptible) Write(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.Writer.Write(p)
}

// newProgress counts bytes: as a bar on a terminal, and elsewhere as a line now and then.
func newProgress(stderr io.Writer, name string, size int64) io.WriteCloser {
	if !isTerminal(stderr) {
		return &progressLines{out: stderr, name: terminal.Text(name)}
	}
	return progressbar.NewOptions64(cmp.Or(size, -1),
		progressbar.OptionSetWriter(stderr), progressbar.OptionSetDescription(terminal.Text(name)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

type progressLines struct {
	out  io.Writer
	name string
	read int
}

func (p *progressLines) Write(data []byte) (int, error) {
	const every = 256 << 20
	if p.read += len(data); p.read%every < len(data) {
		fmt.Fprintf(p.out, "%s: %d MiB read\n", p.name, p.read>>20)
	}
	return len(data), nil
}

func (*progressLines) Close() error { return nil }

func printProblems(w io.Writer, name string, result ingest.Result) {
	say := func(format string, args ...any) { fmt.Fprintln(w, terminal.Text(fmt.Sprintf(format, args...))) }
	for _, problem := range result.Errors {
		say("%s:%d: %s", name, problem.Line, problem.Message)
	}
	if more := result.Rejected - len(result.Errors); more > 0 {
		say("%s: %d more lines were rejected", name, more)
	}
	for _, warning := range result.Warnings {
		say("%s: warning: %s", name, warning)
	}
}
