package send

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/agentvitals/agentvitals/ingest/format"
)

const sampleBytes = 1024

// A cursor says how much of a log has been sent. It knows the log by its
// contents and not by name or inode, so it fits a copy or a compressed one too,
// and no longer fits a file that was truncated and written again.
type cursor struct {
	Lines       int         `json:"lines"`
	First       line        `json:"first"`
	Last        line        `json:"last"`
	Fingerprint fingerprint `json:"fingerprint"`
}

// A line is known by its place in the log's text and a hash of how it starts.
type line struct {
	Start int64  `json:"start"`
	End   int64  `json:"end"`
	Hash  uint64 `json:"hash"`
}

// A logFile reads an open file as UTF-8 text from any offset. That is quick if
// the file is plain, and means decoding all that comes before if it is not.
type logFile struct {
	file  *os.File
	plain bool
	skip  int64 // a plain file's byte-order mark
}

func newLogFile(file *os.File) (logFile, error) {
	f := logFile{file: file}
	decoded, err := f.from(0)
	if err != nil {
		return f, err
	}
	defer decoded.Close()
	text, raw := make([]byte, 8), make([]byte, 16)
	n, _ := io.ReadFull(decoded, text) // a fault shows again when the file is read
	_, _ = file.ReadAt(raw, 0)
	rest := bytes.TrimPrefix(raw, []byte("\uFEFF"))
	f.plain, f.skip = n > 0 && bytes.HasPrefix(rest, text[:n]), int64(len(raw)-len(rest))
	return f, nil
}

func (f logFile) from(offset int64) (io.ReadCloser, error) {
	if f.plain {
		return io.NopCloser(io.NewSectionReader(f.file, f.skip+offset, math.MaxInt64)), nil
	}
	decompressed, err := format.Decompress(io.NewSectionReader(f.file, 0, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	text := format.Text(decompressed)
	if _, err := io.CopyN(io.Discard, text, offset); err != nil {
		decompressed.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{text, decompressed}, nil
}

func (f logFile) has(l line) bool {
	text, err := f.from(l.Start)
	if err != nil {
		return false
	}
	defer text.Close()
	sample := make([]byte, min(l.End-l.Start, sampleBytes))
	_, err = io.ReadFull(text, sample)
	return err == nil && xxhash.Sum64(sample) == l.Hash
}

func (f logFile) fits(c cursor) bool { return c.Lines > 0 && f.has(c.First) && f.has(c.Last) }

// errCaughtUp stands in for the end of a file that may grow, so that a
// half-written last line is left for later.
var errCaughtUp = errors.New("caught up with the log")

// A lineReader reads a log on from a cursor, and notes the lines that it passes.
type lineReader struct {
	file  logFile
	text  io.Reader
	final bool // the file will not grow

	cursor  cursor
	pending []line // whole lines after the cursor
	last    line   // the last whole line
	offset  int64
	sample  []byte // of the line after last
}

func newLineReader(file logFile, text io.Reader, from cursor, final bool) *lineReader {
	return &lineReader{file: file, text: text, final: final, cursor: from, last: from.Last, offset: from.Last.End}
}

func (r *lineReader) Read(p []byte) (int, error) {
	n, err := r.text.Read(p)
	// While a batch waited for the service, the file may have been truncated and
	// have grown back. What was just read then belongs to another log.
	if r.file.plain && r.last.End > 0 && !r.file.has(r.last) {
		return 0, errCaughtUp
	}
	for piece := range bytes.Lines(p[:n]) {
		r.offset += int64(len(piece))
		r.sample = append(r.sample, piece[:min(len(piece), sampleBytes-len(r.sample))]...)
		if bytes.HasSuffix(piece, lineFeed) {
			r.last = line{Start: r.last.End, End: r.offset, Hash: xxhash.Sum64(r.sample)}
			r.pending, r.sample = append(r.pending, r.last), r.sample[:0]
		}
	}
	if err == io.EOF && !r.final {
		err = errCaughtUp
	}
	return n, err
}

// advance moves the cursor to the end of a line, if that end has been read.
func (r *lineReader) advance(lines int, fp fingerprint) bool {
	passed := lines - r.cursor.Lines
	if passed <= 0 || passed > len(r.pending) {
		return false
	}
	if r.cursor.Lines == 0 {
		r.cursor.First = r.pending[0]
	}
	r.cursor.Lines, r.cursor.Last, r.cursor.Fingerprint = lines, r.pending[passed-1], fp
	r.pending = r.pending[passed:]
	return true
}
