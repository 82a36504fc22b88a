package format

import (
	"bytes"
	"cmp"
	"regexp"
)

// knownPrefix captures the time of those prefixes that give a whole one.
var knownPrefix = regexp.MustCompile(`^(?:` +
	`(?:\d+ )?<\d+>1 (\S+)(?: \S+){4} (?:-|(?:\[(?:[^\\\]]|\\.)*\])+) ?` + // RFC 5424
	`|(?:<\d+>)?[A-Z][a-z]{2} [ \d]\d [\d:.]{8,} (?:[\w.-]+ )?[\w./\[\]-]+: ` + // RFC 3164, journalctl
	`|(?:<\d+>)?(\d{4}-\d\d-\d\dT\S+) (?:[\w.-]+ [\w./\[\]-]+: )?` + // rsyslog, --timestamps
	`|<\d+>|[\w.-]+ +\| |\[pod/\S+\] )`) // a bare priority, docker compose, kubectl --prefix

// text reads a line that does not start with JSON: it has a prefix, or is no record.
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
	if stamp, rest, ok := cutPrefix(line); ok {
		if stamp != "-" {
			w.stamp = cmp.Or(stamp, w.stamp)
		}
		if s.descend(&w) {
			s.unwrapped(rest, w)
		}
		return
	}
	s.notJSON(line, w)
}

// cutCRI splits "2026-03-02T09:15:04.2Z stdout F text".
func cutCRI(line []byte) (stamp, stream, tag, rest []byte, ok bool) {
	space := []byte{' '}
	stamp, rest, _ = bytes.Cut(line, space)
	stream, rest, _ = bytes.Cut(rest, space)
	tag, rest, _ = bytes.Cut(rest, space)
	ok = (string(stream) == "stdout" || string(stream) == "stderr") && (string(tag) == "F" || string(tag) == "P")
	return stamp, stream, tag, rest, ok
}

// cutPrefix takes off a known prefix. JSON after any other words is no record:
// a program's message may be quoting what a stranger sent it.
func cutPrefix(line []byte) (stamp string, rest []byte, ok bool) {
	m := knownPrefix.FindSubmatchIndex(line[:min(len(line), 1024)])
	if m == nil {
		return "", nil, false
	}
	if from, to := max(m[2], m[4]), max(m[3], m[5]); from >= 0 {
		stamp = borrow(line[from:to])
	}
	return stamp, line[m[1]:], true
}
