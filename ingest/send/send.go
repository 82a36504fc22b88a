// Package send ships log files to a running service.
//
// The service counts a record with no id once for each key, line and place in
// the line. So all that a resend needs is to give each entry the same three
// again, however the file has been renamed, compressed or added to.
package send

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/internal/terminal"
)

// A Sender ships one log at a time.
type Sender struct {
	Client  *client.Client
	Server  string // the client's address
	Service string // for records that name none
	// IdentifyBy, if set, outranks that of the service's configuration.
	IdentifyBy request.IdentifyBy
	Messages   io.Writer // told of rejected lines, warnings and retries
	Progress   bool      // Messages is a terminal, on which to draw a bar
	Endless    bool      // outlast any outage of the service

	// Totals is what the service has answered so far.
	Totals Totals

	bar     *progressbar.ProgressBar
	warned  []string
	reached bool // the service has answered at least once
}

// Totals counts the entries of logs by what became of them.
type Totals struct {
	Accepted int `json:"accepted"`
	Rejected int `json:"rejected"`
	Skipped  int `json:"skipped"`
}

func (t *Totals) add(more Totals) {
	t.Accepted += more.Accepted
	t.Rejected += more.Rejected
	t.Skipped += more.Skipped
}

// An UnreadableError concerns one input alone, so others can still be sent.
type UnreadableError struct{ error }

func (e UnreadableError) Unwrap() error { return e.error }

// File sends a file or named pipe to its end.
func (s *Sender) File(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return UnreadableError{err}
	}
	defer file.Close()
	return s.Stream(ctx, path, file)
}

// Stream sends r to its end. What comes from a pipe is sent within a second.
func (s *Sender) Stream(ctx context.Context, name string, r io.Reader) error {
	report := s.newReport(name)
	defer report.finish()
	b := s.newBatcher(ctx, report, fingerprint{}, &request.Occurrences{})
	b.mayOverlap = true

	size := regularSize(r)
	if size < 0 {
		// A pipe cannot be read again, so what was taken from it outlives an interrupt for a while.
		var giveUp context.CancelFunc
		b.ctx, giveUp = context.WithCancel(context.WithoutCancel(ctx))
		defer giveUp()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, giveUp) })()

		p := newPipe(ctx, r, b.flushWholeLines)
		defer p.close()
		r = p
	}
	if s.Progress {
		s.bar = newBar(s.Messages, name, size)
		defer func() { _ = s.bar.Finish(); s.bar = nil }()
		r = io.TeeReader(r, progress{s.bar})
	}

	readErr := b.readAll(r)
	if ctx.Err() != nil {
		return cmp.Or(b.flushWholeLines(), ctx.Err())
	}
	// What came before a fault, such as the cut in a truncated gzip file, is sent all the same.
	if err := b.flush(); err != nil || readErr == nil {
		return err
	}
	return UnreadableError{fmt.Errorf("%s: %w", name, readErr)}
}

func (b *batcher) readAll(r io.Reader) error {
	plain, err := format.Decompress(bufio.NewReaderSize(r, readBytes))
	if err != nil {
		return err
	}
	defer plain.Close()
	input := bufio.NewReader(plain)
	// Only as much as has arrived, since a pipe may not bring more for long.
	if _, err := input.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if head, _ := input.Peek(min(input.Buffered(), format.SniffBytes)); format.IsOTLPProtobuf(head) {
		return b.readProtobuf(input)
	}
	return b.readText(format.Text(input), 0)
}

// regularSize returns the size of a regular file, and -1 for anything else.
func regularSize(r io.Reader) int64 {
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return -1
}

// say prints a line that may hold strangers' text.
func (s *Sender) say(layout string, args ...any) {
	if s.bar != nil {
		_ = s.bar.Clear()
	}
	fmt.Fprintln(s.Messages, terminal.Text(fmt.Sprintf(layout, args...)))
}
