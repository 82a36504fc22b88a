package brake

import (
	"strings"

	"github.com/agentvitals/agentvitals/alerts/rules"
)

// tallyBytes bounds the memory of all tallies together.
const tallyBytes = 96 << 20

// tallies keeps a tally for each caller and principal that has written in its window, in bounded memory.
type tallies struct {
	bySubject map[rules.Subject]*tally
	bytes     int
	evicted   uint64
}

func keySize(s rules.Subject) int { return len(s.Service) + len(s.AgentID) + len(s.Principal) }

// owned returns a subject whose strings are its own.
func owned(s rules.Subject) rules.Subject {
	s.Service, s.AgentID, s.Principal = strings.Clone(s.Service), strings.Clone(s.AgentID), strings.Clone(s.Principal)
	return s
}

// of returns a subject's tally, which it adds if need be. Whoever makes a tally grow must account for that in bytes.
func (all *tallies) of(subject rules.Subject) *tally {
	t := all.bySubject[subject]
	if t == nil {
		t = &tally{}
		all.bySubject[owned(subject)] = t
		all.bytes += keySize(subject) + t.size()
	}
	return t
}

func (all *tallies) drop(subject rules.Subject) {
	all.bytes -= keySize(subject) + all.bySubject[subject].size()
	delete(all.bySubject, subject)
}

func (t *tally) idle(now minute) bool {
	return len(t.steps) == 0 || t.steps[len(t.steps)-1].start <= now-t.window
}

// makeRoom drops tallies until they fit. Of a few taken at random it drops the one
// that has destroyed least, so that a flood of ids does not make it forget a loop.
func (all *tallies) makeRoom(now minute) {
	const sample = 8
	for all.bytes > tallyBytes {
		var victim rules.Subject
		least, seen := uint64(rules.Unlimited), 0
		for subject, t := range all.bySubject {
			if t.advance(now); t.destroyed() < least {
				victim, least = subject, t.destroyed()
			}
			if seen++; seen == sample || least == 0 {
				break
			}
		}
		all.drop(victim)
		all.evicted++
	}
}

// sweep drops the tallies that have nothing in their windows. It calls pause after every few, and allows
// for the tallies being changed meanwhile.
func (all *tallies) sweep(now minute, pause func()) {
	const between = 200
	seen := 0
	for subject, t := range all.bySubject {
		if t.idle(now) {
			all.drop(subject)
		}
		if seen++; seen%between == 0 {
			pause()
		}
	}
}
