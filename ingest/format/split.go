package format

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentvitals/agentvitals/ingest/request"
)

// Text returns a log as UTF-8. It drops a byte-order mark, and converts UTF-16 that has one.
func Text(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// Entry is one line, array element or object of a log, valid or not, with its wrappers on.
type Entry struct {
	Line int
	Text []byte // valid only during the call
	// Continued means that a line which Docker or CRI split is still unfinished
	// after this entry, so a batch should not end here.
	Continued bool
	// Heading means that it names the columns of the lines after it, so every batch of them needs it.
	Heading bool
}

// Split cuts UTF-8 text into entries exactly where Decode would, in bounded
// memory. It hands each over without waiting for more input. What it cannot hand
// over, such as a record that is too large, goes to reject. It returns only an
// error of r or of visit.
func Split(r io.Reader, visit func(Entry) error, reject func(Problem)) error {
	d, err := New(DefaultConfig())
	if err != nil {
		return err
	}
	s := d.open(Defaults{}, discard{})
	s.splitting = true
	f := framer{stream: s, source: r, buffer: s.buffer, line: 1, visit: visit, refused: reject}
	f.run()
	return s.close()
}

// found tells Split's caller of an entry that has just been read.
func (f *framer) found(text []byte) {
	if f.visit != nil && f.err == nil {
		f.err = f.visit(Entry{Line: f.line, Text: text, Continued: f.hasPartials(), Heading: f.atHeading})
		f.atHeading = false
	}
}

// refuse rejects an entry whose text is not kept.
func (f *framer) refuse(message string) {
	f.reject("", message)
	if f.refused != nil && f.err == nil {
		f.refused(Problem{Line: f.position.Line, Message: message})
	}
}

type discard struct{}

func (discard) Accept(Position, *request.Record) error { return nil }
func (discard) Skip(Position, *request.Record)         {}
func (discard) Reject(Position, string, string)        {}
func (discard) Warn(string)                            {}
