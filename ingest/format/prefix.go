package format

import (
	"bytes"
	"regexp"
	"strings"
)

// A prefix is what a program that passes a line on has put before it.
type prefix struct {
	length int
	stamp  string // only if it gives a whole time
	syslog bool
}

// cutCRI splits "2026-03-02T09:15:04.2Z stdout F text".
func cutCRI(line []byte) (stamp, stream, tag, rest []byte, ok bool) {
	space := []byte{' '}
	stamp, rest, _ = bytes.Cut(line, space)
	if !bytes.HasPrefix(rest, []byte("std")) {
		return nil, nil, nil, nil, false
	}
	stream, rest, _ = bytes.Cut(rest, space)
	tag, rest, _ = bytes.Cut(rest, space)
	ok = (string(stream) == "stdout" || string(stream) == "stderr") && (string(tag) == "F" || string(tag) == "P")
	return stamp, stream, tag, rest, ok
}

var (
	// Heroku's drains leave out the structured data.
	rfc5424 = regexp.MustCompile(`^(?:\d+ )?<\d+>1 (\S+)(?: \S+){4}(?: (?:-|(?:\[[A-Za-z](?:[^\\\]]|\\.)*\])+))? ?`)
	// Grafana's download and Lambda put a time among a few other fields.
	tabbed = regexp.MustCompile(`^(?:[\w\[\]-]+\t){0,2}(\d{4}-\d\d-\d\d[T ]\d[\w:.,+-]+|\d{10,19})\t` +
		`(?:[\da-f-]{32,36}\t|undefined\t)?(?:[A-Za-z]+\t)?`)
	// docker compose logs, and kubectl logs --prefix.
	containerName = regexp.MustCompile(`^(?:[\w.-]+ +\| |\[pod/\S+\] )`)
	// stern: perhaps a namespace, a pod as a Deployment or a StatefulSet names it, and a container.
	podName = regexp.MustCompile(`^(?:(?:[a-z\d-]+ )?[a-z\d.-]+-[b-df-hj-np-tv-xz24-9]{5}|[a-z\d.-]+-\d+) [a-z\d-]+ `)
)

// cutPrefix finds a known prefix. A record after any other words is none: a program's message may be
// quoting what a stranger sent it. A pod's name is so like words that it counts only outermost.
func cutPrefix(line string, outermost bool) (p prefix, ok bool) {
	head := line[:min(len(line), 256)]
	if strings.Contains(head[:min(len(head), 16)], ">1 ") {
		if m := rfc5424.FindStringSubmatch(line[:min(len(line), 1024)]); m != nil {
			return prefix{length: len(m[0]), stamp: strings.TrimPrefix(m[1], "-"), syslog: true}, true
		}
	}
	if p, ok = cutSyslogHeader(line); ok {
		return p, true
	}
	if strings.IndexByte(head, '\t') > 0 {
		if m := tabbed.FindStringSubmatch(head); m != nil {
			return prefix{length: len(m[0]), stamp: m[1]}, true
		}
	}
	if p.length = len(containerName.FindString(head)); p.length == 0 && outermost {
		p.length = len(podName.FindString(head))
	}
	return p, p.length > 0
}

// cutSyslogHeader reads a priority, a time, a host and a program, as RFC 3164, rsyslog, journalctl and Heroku
// write them. A priority or an RFC 3339 time will do alone.
func cutSyslogHeader(line string) (p prefix, ok bool) {
	rest := line
	if end := strings.IndexByte(line[:min(len(line), len("<191>"))], '>'); end > 0 && line[0] == '<' {
		if isDigits(line[1:end]) {
			rest = line[end+1:]
		}
	}
	w := words{rest: rest}
	first := w.word()
	if startsWithISOTime(first) && strings.IndexByte(first, '\t') < 0 && len(first) < len(rest) {
		p.stamp, rest = first, w.rest
	} else { // the month, in the user's language
		w.rest = strings.TrimPrefix(w.rest, " ")
		day, clock := w.word(), w.word()
		w.need(len(first) <= 24 && !strings.ContainsAny(first, `:"{[`) && len(day) <= 2 && isDigits(day))
		w.need(len(clock) >= len("15:04:05") && clock[2] == ':' && consistsOf(clock, false, ":."))
	}
	if message, tagged := cutTag(w.rest, p.stamp == ""); tagged && !w.failed {
		rest, p.syslog = message, true
	}
	p.length = len(line) - len(rest)
	return p, p.length > 0
}

// cutTag takes off "host program[pid]: ". Without the host, it could be any message's first word.
func cutTag(text string, hostOptional bool) (message string, ok bool) {
	isTag := func(word string) bool {
		name, ok := strings.CutSuffix(word, ":")
		return ok && consistsOf(name, true, "_./[]-")
	}
	w := words{rest: text}
	first := w.word()
	if isTag(first) {
		return w.rest, hostOptional || strings.HasSuffix(first, "]:")
	}
	if !consistsOf(first, true, "_.-") {
		return "", false
	}
	ok = strings.HasPrefix(w.rest, lastRepeated) || isTag(w.word())
	return w.rest, ok
}
