package send

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/ingest/request"
)

const (
	// batchBytes also fixes where a long line is cut, so records in such a line
	// would count twice if it were sent again after a change to this.
	batchBytes = 4 << 20
	readBytes  = 256 << 10
	// maxPieces is more than Docker or CRI can split the largest record into.
	maxPieces = 64
	// maxRepeats keeps a header within what proxies allow. Only a second that two bodies share has any that matter.
	maxRepeats = 400
)

var lineFeed = []byte{'\n'}

// A batcher gathers a log's entries into bodies in which each stands on the
// line that it has in the log, and posts them.
//
// A body can end between any two lines. A line too long for one body, such as
// a large array, is cut into parts at places that depend on that line alone.
// Since the service numbers a line's entries from 0 in each body, every part
// after the first has a key and a body of its own.
type batcher struct {
	ctx    context.Context
	sender *Sender
	report *report
	// sent is told that everything up to the end of a line has been sent. It may be nil.
	sent func(line int, fp fingerprint) error
	err  error // of posting, after which nothing more is sent

	heading           []byte // of the table that the log is, if it is one
	body              []byte
	firstLine         int      // of body
	bodyLine          int      // on which body ends
	refused           receipt  // entries that are not worth sending
	lineKeys, repeats []string // LINE=VALUE, for the headers of those names

	occurrences *request.Occurrences // of the lines that were posted
	inBody      map[uint64]int       // and of those in body
	mayOverlap  bool

	fingerprint        fingerprint
	startLine, endLine int // of the last entry
	part, partBytes    int // of startLine
	pieces             int // entries since Docker or CRI left a line unfinished
	linesRead          int
}

func (s *Sender) newBatcher(ctx context.Context, report *report, fp fingerprint, seen *request.Occurrences) *batcher {
	return &batcher{ctx: ctx, sender: s, report: report, fingerprint: fp, occurrences: seen, inBody: map[uint64]int{}}
}

// readText gathers UTF-8 text that comes after so many lines of its log.
func (b *batcher) readText(text io.Reader, after int) error {
	b.linesRead = after
	return format.Split(io.TeeReader(text, (*lineCounter)(&b.linesRead)),
		func(entry format.Entry) error {
			entry.Line += after
			return b.add(entry)
		},
		func(problem format.Problem) {
			problem.Line += after
			b.refuse(problem)
		})
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, lineFeed))
	return len(p), nil
}

func (b *batcher) add(entry format.Entry) error {
	if entry.Line > b.startLine {
		b.beginLine(entry.Line, entry.Text)
		b.countRepeats(entry)
	} else if b.partBytes+len(entry.Text) > batchBytes && !b.unfinished() {
		b.post()
		b.part, b.partBytes = b.part+1, 0
	}
	if b.fingerprint.Lines == 0 { // the line began with an entry that was refused
		b.takeIntoKey(entry.Line, entry.Text)
	}

	if len(b.body) == 0 {
		b.firstLine, b.bodyLine = entry.Line, entry.Line
		if !bytes.HasPrefix(entry.Text, []byte("{")) {
			b.body = append(b.body, ' ') // lest a line of junk be taken for a byte-order mark
		}
		if b.heading != nil { // on the line before, where it counts as nothing
			b.firstLine, b.bodyLine, b.body = entry.Line-1, entry.Line-1, append(b.body, b.heading...)
		}
	}
	if entry.Heading {
		b.heading = bytes.Clone(entry.Text)
	}
	for ; b.bodyLine < entry.Line; b.bodyLine++ {
		b.body = append(b.body, '\n')
	}
	b.body = append(b.body, entry.Text...)
	b.bodyLine += bytes.Count(entry.Text, lineFeed)
	b.endLine = b.bodyLine
	b.partBytes += len(entry.Text)
	if b.pieces++; !entry.Continued {
		b.pieces = 0
	}
	return b.err
}

func (b *batcher) refuse(problem format.Problem) {
	if problem.Line > b.startLine {
		b.beginLine(problem.Line, nil)
	}
	b.endLine = problem.Line
	if b.refused.Rejected++; b.refused.Rejected <= maxProblems {
		b.refused.Errors = append(b.refused.Errors, problem)
	}
}

// beginLine posts the body if the line whose first entry this is cannot join it.
func (b *batcher) beginLine(line int, entry []byte) {
	if !b.unfinished() {
		full := len(b.body)+(line-b.endLine)+len(entry) > batchBytes
		if full || b.part > 0 {
			if b.post(); line > b.endLine {
				b.confirm()
			}
		}
		b.part = 0
	}
	if entry != nil {
		b.takeIntoKey(line, entry)
	}
	b.startLine, b.partBytes = line, 0
}

func (b *batcher) takeIntoKey(line int, entry []byte) {
	if b.fingerprint.Lines < keyedLines {
		b.fingerprint = b.fingerprint.with(entry)
		b.lineKeys = append(b.lineKeys, fmt.Sprint(line, "=", b.fingerprint.key()))
	}
}

// countRepeats notes how many lines of earlier bodies equal this one, so that the service can go on counting them.
func (b *batcher) countRepeats(entry format.Entry) {
	line := xxhash.Sum64(bytes.TrimSpace(entry.Text))
	if before := b.occurrences.Count(line); before > 0 && b.inBody[line] == 0 && len(b.repeats) < maxRepeats {
		b.repeats = append(b.repeats, fmt.Sprint(entry.Line, "=", before))
	}
	b.inBody[line]++
}

// unfinished reports whether the body must wait for the rest of a line that Docker or CRI split.
func (b *batcher) unfinished() bool { return b.pieces > 0 && b.pieces <= maxPieces }

// flushWholeLines posts what has gathered, unless more of its last line is to come.
func (b *batcher) flushWholeLines() error {
	if b.unfinished() || b.linesRead < b.endLine {
		return b.err
	}
	return b.flush()
}

// flush posts what has gathered.
func (b *batcher) flush() error {
	b.post()
	b.confirm()
	return b.err
}

func (b *batcher) post() {
	var got receipt
	if b.err == nil && len(b.body) > 0 {
		got, b.err = b.sender.post(b.ctx, b.header(), b.body)
	}
	if b.err == nil {
		got.add(b.refused.Totals)
		got.Errors = append(got.Errors, b.refused.Errors...)
		b.report.add(got)
	}
	b.body, b.refused, b.lineKeys, b.repeats = b.body[:0], receipt{}, nil, nil
	for line, count := range b.inBody {
		b.occurrences.Set(line, b.occurrences.Count(line)+count)
	}
	clear(b.inBody)
}

// header says where in which log the body lies.
func (b *batcher) header() http.Header {
	key := b.fingerprint.key()
	if b.part > 0 {
		key += "-" + strconv.Itoa(b.part)
	}
	return http.Header{
		"Idempotency-Key": {key},
		"X-First-Line":    {strconv.Itoa(b.firstLine)},
		"X-Log-Head":      {b.fingerprint.Head},
		"X-Line-Keys":     {strings.Join(b.lineKeys, ",")},
		"X-Repeats":       {strings.Join(b.repeats, ",")},
		"X-May-Overlap":   {strconv.FormatBool(b.mayOverlap)},
	}
}

func (b *batcher) confirm() {
	if b.err == nil && b.sent != nil {
		b.err = b.sent(b.endLine, b.fingerprint)
	}
}
