package brake

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"
	"unsafe"

	"github.com/agentvitals/agentvitals/alerts/rules"
)

// A minute is a time, in whole minutes since 1970.
type minute int32

func minuteOf(t time.Time) minute { return minute(t.Unix() / 60) }

// A tally is what one caller, or one principal under all its ids, has been allowed in the short window.
type tally struct {
	steps      []step // oldest first; minutes with no write are left out
	operations []operationStep
	// since is when its last hold or granted budget ended, in microseconds since 1970. Nothing before that counts.
	since  int64
	window minute
	// borrowed is a principal's: the largest limit among its ids, as of the minute borrowedAt.
	borrowedAt minute
	borrowed   uint64
}

type step struct {
	start minute
	// attempted counts the destructive requests, and begun those that were a new call.
	attempted, begun uint32
	// destroyed is begun, as corrected by the log.
	destroyed, others uint32
}

type operationStep struct {
	start       minute
	name, begun uint32 // the name is hashed
}

// mostOperationSteps bounds a tally whose every request has a route of its own. Its total still counts them all.
const mostOperationSteps = 512

func hashOperation(name string) uint32 { return uint32(maphash.String(seed, name)) }

// size returns about how many bytes the tally takes, with its place in a map.
func (t *tally) size() int {
	const mapSlot = 100
	return mapSlot + int(unsafe.Sizeof(*t)) +
		cap(t.steps)*int(unsafe.Sizeof(step{})) + cap(t.operations)*int(unsafe.Sizeof(operationStep{}))
}

// at returns the step of a minute, which it adds if need be. The pointer is good until the next call.
func (t *tally) at(start minute) *step {
	i, found := slices.BinarySearchFunc(t.steps, start, func(s step, m minute) int { return cmp.Compare(s.start, m) })
	if !found {
		t.steps = slices.Insert(t.steps, i, step{start: start})
	}
	return &t.steps[i]
}

// advance drops what has left the window.
func (t *tally) advance(now minute) {
	if len(t.steps) > 0 && t.steps[0].start <= now-t.window {
		t.steps = slices.DeleteFunc(t.steps, func(s step) bool { return s.start <= now-t.window })
		t.operations = slices.DeleteFunc(t.operations, func(s operationStep) bool { return s.start <= now-t.window })
	}
}

// begin counts a new destructive call. The empty operation counts only in the total.
func (t *tally) begin(now minute, operation string) {
	s := t.at(now)
	s.attempted, s.begun, s.destroyed = s.attempted+1, s.begun+1, s.destroyed+1
	if operation == "" {
		return
	}
	name := hashOperation(operation)
	for i := len(t.operations) - 1; i >= 0 && t.operations[i].start == now; i-- {
		if t.operations[i].name == name {
			t.operations[i].begun++
			return
		}
	}
	if len(t.operations) == mostOperationSteps {
		t.operations = slices.Delete(t.operations, 0, 1)
	}
	t.operations = append(t.operations, operationStep{now, name, 1})
}

func (t *tally) destroyed() (total uint64) {
	for i := range t.steps {
		total += uint64(t.steps[i].destroyed)
	}
	return total
}

// recent sums the tally's last minutes for one operation, or for all.
func (t *tally) recent(now minute, operation string) rules.Recent {
	name := hashOperation(operation)
	return func(minutes int) (destroyed, others uint64) {
		after := now - minute(minutes)
		for i := len(t.steps) - 1; i >= 0 && t.steps[i].start > after; i-- {
			destroyed, others = destroyed+uint64(t.steps[i].destroyed), others+uint64(t.steps[i].others)
		}
		if operation == "" {
			return destroyed, others
		}
		var begun uint64
		for _, s := range t.operations {
			if s.name == name && s.start > after {
				begun += uint64(s.begun)
			}
		}
		return min(begun, destroyed), others
	}
}

// correct takes in what the log shows, which a verdict cannot know. Requests that failed, or only got a token,
// stop counting. If the log is of this tally's subject alone, what it has beyond the tally is added:
// that passed another instance, or came before a restart.
func (t *tally) correct(now minute, logged []rules.LoggedMinute, alone bool) {
	first := max(now-t.window, minuteOf(time.UnixMicro(t.since))) + 1
	logged = slices.DeleteFunc(slices.Clone(logged), func(l rules.LoggedMinute) bool {
		return minuteOf(l.Start) < first || minuteOf(l.Start) > now
	})
	var inLog uint64
	for _, l := range logged {
		s := t.at(minuteOf(l.Start))
		harmless := min(uint64(s.attempted), l.Attempted-min(l.Attempted, l.Destroyed))
		s.destroyed = uint32(min(uint64(s.begun), max(l.Destroyed, uint64(s.attempted)-harmless)))
		if inLog += l.Destroyed; alone {
			s.others = max(s.others, uint32(l.Others))
		}
	}
	if !alone {
		return
	}
	// Totals are compared, and not minutes, or a request that the log stamps a moment later could count twice.
	own, _ := t.recent(now, "")(int(now - first + 1))
	missing := inLog - min(inLog, own)
	for _, l := range slices.Backward(logged) {
		s := t.at(minuteOf(l.Start))
		more := min(missing, l.Destroyed-min(l.Destroyed, uint64(s.destroyed)))
		s.destroyed, missing = s.destroyed+uint32(more), missing-more
	}
}
