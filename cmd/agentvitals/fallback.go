package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/agentvitals/agentvitals/ingest/format"
)

// probe finds out whether a log has agent ids, and returns it from its start again. Of a
// pipe, what had to be read for that waits in a temporary file. Close the result when done.
func (l *loadedLogs) probe(ctx context.Context, log io.Reader, d format.Defaults) (io.ReadCloser, bool, error) {
	if file, ok := log.(io.Seeker); ok {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			hasAgents := l.HasAgents(io.TeeReader(log, interruptible{ctx, io.Discard}), d)
			_, err = file.Seek(start, io.SeekStart)
			return io.NopCloser(log), hasAgents, err
		}
	}
	kept, err := os.CreateTemp("", "agentvitals-")
	if err != nil {
		return nil, false, err
	}
	os.Remove(kept.Name()) // it lasts while it is open
	copied := &stickyWriter{Writer: interruptible{ctx, kept}}
	hasAgents := l.HasAgents(io.TeeReader(log, copied), d)
	if copied.err != nil {
		kept.Close()
		return nil, false, fmt.Errorf("looking ahead for an agent id, which --identify-by spares: %w", copied.err)
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(io.NewSectionReader(kept, 0, copied.size), log), kept}, hasAgents, nil
}

// A stickyWriter remembers how much it wrote, and whether that failed.
type stickyWriter struct {
	io.Writer
	size int64
	err  error
}

func (w *stickyWriter) Write(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.Writer.Write(p)
	}
	w.size += int64(n)
	return n, w.err
}
