package format

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
)

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// text reads a line that does not start with JSON: a request in a text format, a row
// of a table, a record behind a prefix, or none of these.
func (s *stream) text(line []byte, w wrapping) {
	line = bytes.TrimSuffix(line, []byte("\r"))
	if w.depth == 0 {
		s.written = line
	}
	if stamp, stream, tag, rest, ok := cutCRI(line); ok {
		if w.stamp = borrow(stamp); s.descend(&w) {
			s.piece(s.partialOf(borrow(stream), w), rest, tag[0] == 'P', w)
		}
		return
	}
	// No format has one inside a line, and most would take the first request and ignore the rest.
	if w.depth == 0 && bytes.IndexByte(bytes.TrimRight(line, "\r"), '\r') >= 0 && bytes.IndexByte(line, '\n') < 0 {
		s.reject("", "the line holds a carriage return; if the log's lines end in that alone, save it with LF or CRLF")
		return
	}
	if bytes.HasPrefix(line, []byte("\x1b[")) {
		line = colours.ReplaceAll(line, nil)
	}
	if l := s.scanText(borrow(line), w); l != nil {
		s.read(l, w)
		return
	}
	if s.tabular(line, w) {
		return
	}
	p, ok := cutPrefix(borrow(line), w.depth == 0)
	if !ok && !bytes.HasPrefix(line, []byte("{")) { // as it may, now that its colours are off
		s.notJSON(line, w)
		return
	}
	w.stamp, w.yearless = cmp.Or(p.stamp, w.stamp), w.yearless || p.syslog && p.stamp == ""
	switch {
	case !s.descend(&w):
	case p.syslog:
		s.syslogMessage(line[p.length:], w)
	default:
		s.unwrapped(line[p.length:], w)
	}
}

// scanText makes a line of text the entry at hand, and returns its layout. It returns nil if the line is in no
// known format. A scanner fills the draft only once it is sure of the line.
func (s *stream) scanText(line string, w wrapping) *layout {
	e := &s.entry
	line = strings.TrimRight(line, " \r\n")
	if s.scanLogFormats(line, w) {
		return e.nginx
	}
	e.reset(&s.levels[w.depth].numbers)
	for _, l := range e.scanned {
		if l.scan(e, &s.builder.Draft, line) {
			return l
		}
	}
	if e.scanAgentgateway(line) || s.scanCloudFront(line) {
		return s.recognise()
	}
	return nil
}

// isWhole reports whether a line is a whole record, perhaps after a prefix. It may replace the entry at hand.
func (s *stream) isWhole(line []byte, w wrapping) bool {
	if s.levels[w.depth].holdsObject(line) || s.scanText(borrow(line), w) != nil {
		return true
	}
	p, ok := cutPrefix(borrow(line), false)
	return ok && s.scanText(borrow(line[p.length:]), w) != nil
}

// defaultLog is the advice for a format that holds no header but User-Agent.
func defaultLog(page string) advice {
	return advice{instead: "docs/sources/" + page + ".md shows a log that holds them"}
}
