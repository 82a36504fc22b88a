package send

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// A tail is an open file of the log.
type tail struct {
	file   *os.File
	seen   os.FileInfo // at the last poll
	unread bool        // it has changed since it was read
	active time.Time   // when it last changed, or was the file at the path
	cursor cursor
	lines  request.Occurrences // those before the cursor, as far as this process read them
}

// refresh reports whether the file has changed since the last poll.
func (t *tail) refresh() bool {
	info, err := t.file.Stat()
	if err != nil {
		return false
	}
	changed := info.Size() != t.seen.Size() || !info.ModTime().Equal(t.seen.ModTime())
	t.seen, t.unread = info, t.unread || changed
	return changed
}

// read sends a file's new lines and, if it is final, a last one with no line feed too.
func (f *follower) read(ctx context.Context, t *tail, final bool) error {
	unreadable := func(err error) error { return UnreadableError{fmt.Errorf("%s: %w", t.file.Name(), err)} }
	file, err := newLogFile(t.file)
	if err != nil {
		return unreadable(err)
	}
	if !file.fits(t.cursor) {
		f.remember(t.cursor) // for the copy, if the file was copied and truncated
		t.cursor, t.lines = f.furthest(file), request.Occurrences{}
	}
	text, err := file.from(t.cursor.Last.End)
	if err != nil {
		return unreadable(err)
	}
	defer text.Close()

	lines := newLineReader(file, text, t.cursor, final)
	f.report.name = t.file.Name()
	b := f.sender.newBatcher(ctx, f.report, t.cursor.Fingerprint, &t.lines)
	b.sent = func(line int, fp fingerprint) error {
		if !lines.advance(line, fp) {
			return nil
		}
		t.cursor = lines.cursor
		return f.save()
	}
	flush := b.flushWholeLines
	if final {
		flush = b.flush
	}
	readErr := b.readText(lines, t.cursor.Lines)
	if err := flush(); err != nil {
		return err
	}
	if readErr != nil && !errors.Is(readErr, errCaughtUp) {
		return unreadable(readErr)
	}
	t.unread = false
	return nil
}

// furthest returns the furthest cursor that fits a file, or the one at its start.
func (f *follower) furthest(file logFile) cursor {
	var best cursor
	for _, c := range slices.Backward(f.cursors()) {
		if c.Lines > best.Lines && file.fits(c) {
			best = c
		}
	}
	return best
}
