package format

import (
	"bytes"
	"regexp"
	"strconv"
)

const (
	lastRepeated = "last message repeated "
	// maxRepeatedBytes bounds the work that a few short lines can ask for. Each repeat takes at least minRepeatBytes.
	maxRepeatedBytes = 128 << 20
	minRepeatBytes   = 256
)

var repeatedMessage = regexp.MustCompile(`^(?:last )?message repeated (\d{1,9}) times?(?:$|: \[ ?(.*)\]$)`)

// syslogMessage reads what follows a syslog header. A syslog server folds a run of equal lines, which is
// just what a loop writes, into "message repeated 7 times: [ … ]" or "last message repeated 7 times".
func (s *stream) syslogMessage(message []byte, w wrapping) {
	var folded [][]byte
	if bytes.HasPrefix(message, []byte(lastRepeated)) || bytes.HasPrefix(message, []byte("message repeated ")) {
		folded = repeatedMessage.FindSubmatch(message)
	}
	if folded == nil {
		s.lastMessage = append(s.lastMessage[:0], message...)
		s.unwrapped(message, w)
		return
	}
	times, _ := strconv.Atoi(string(folded[1]))
	if message = folded[2]; message == nil {
		message = bytes.Clone(s.lastMessage)
	}
	const remedy = "; have the syslog server keep equal lines (rsyslog: $RepeatedMsgReduction off)"
	switch cost := times * max(len(message), minRepeatBytes); {
	case s.splitting:
	case len(message) == 0:
		s.reject("", "the line repeats one that did not come with it"+remedy)
	case s.repeatedBytes+cost > maxRepeatedBytes:
		s.reject("", "the log's repeated messages unfold to over 128 MiB"+remedy)
	default:
		s.repeatedBytes += cost
		for i := 0; i < times && s.err == nil; i++ {
			s.unwrapped(message, w)
		}
	}
}
