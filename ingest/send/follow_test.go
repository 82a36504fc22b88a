package send

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

// liveLog is access.log, its writer, and a follower that a test polls by hand.
type liveLog struct {
	*service
	writer   *os.File
	follower *follower
	now      time.Time
}

func follow(t *testing.T) *liveLog {
	l := &liveLog{service: newService(t), now: time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)}
	l.reopen()
	l.start()
	t.Cleanup(func() { l.writer.Close(); l.follower.close() })
	return l
}

// start starts the follower, or starts it again.
func (l *liveLog) start() {
	if l.follower != nil {
		l.follower.close()
	}
	var err error
	l.follower, err = l.sender().newFollower(l.path("access.log"), l.path("state"), l.now)
	l.must(err)
}

func (l *liveLog) poll() {
	l.t.Helper()
	for range 2 { // a rotated file is read once it has settled
		l.now = l.now.Add(pollInterval)
		l.must(l.follower.poll(l.t.Context(), l.now))
	}
}

func (l *liveLog) wait(d time.Duration) { l.now = l.now.Add(d) }

// touch dates a file by the test's clock.
func (l *liveLog) touch(path string) {
	l.wait(time.Millisecond)
	l.must(os.Chtimes(path, l.now, l.now))
}

func (l *liveLog) reopen() {
	l.writer.Close()
	var err error
	l.writer, err = os.OpenFile(l.path("access.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	l.must(err)
	l.touch(l.writer.Name())
}

func (l *liveLog) log(text string) { l.logAs("access.log", text) }

// logAs writes to the writer's file, which now has this name.
func (l *liveLog) logAs(name, text string) {
	_, err := l.writer.WriteString(text)
	l.must(err)
	l.touch(l.path(name))
}

func (l *liveLog) rename(to string) { l.must(os.Rename(l.path("access.log"), l.path(to))) }

func (l *liveLog) copyTruncate(to string) {
	l.write(to, l.read("access.log"))
	l.touch(l.path(to))
	l.must(l.writer.Truncate(0))
	l.touch(l.path("access.log"))
}

func (l *liveLog) compress(name string) {
	l.write(name+".gz", gzipped(l.read(name)))
	l.touch(l.path(name + ".gz"))
	l.must(os.Remove(l.path(name)))
}

// wantEachOnce checks that no line was lost, doubled or even sent twice.
func (l *liveLog) wantEachOnce(want int) {
	l.t.Helper()
	l.poll()
	l.wantStored(want)
	if l.received != want {
		l.t.Errorf("%d records were sent, want %d", l.received, want)
	}
}

func TestFollowWaitsForTheRestOfALine(t *testing.T) {
	l := follow(t)
	l.log(lines(3, "/a") + record("/a")[:30])
	l.wantEachOnce(3)
	l.start()
	l.log(record("/a")[30:] + "\n")
	l.wantEachOnce(4)

	for i, runtime := range []string{"cri", "docker"} {
		first, second := inPieces(runtime, record("/a"))
		l.log(first)
		l.wantEachOnce(4 + i)
		l.start()
		l.log(second)
		l.wantEachOnce(5 + i)
	}
	l.wantSaid("")

	l.send(l.read("access.log"))
	l.wantStored(6)
}

func TestFollowNamesARejectedLineOnce(t *testing.T) {
	l := follow(t)
	l.log(lines(2, "/a"))
	l.poll()
	l.log(record("/"+strings.Repeat("x", 1<<20)) + "\n")
	l.poll()
	l.log(lines(1, "/a"))
	l.wantEachOnce(3)
	if got := l.said(); !strings.HasPrefix(got, "access.log:3: the record is larger") || strings.Count(got, "\n") != 1 {
		t.Errorf("send said %q", got)
	}
}

func TestFollowReadsWhatWindowsWrites(t *testing.T) {
	for name, encode := range map[string]func(string) string{
		"UTF-8 with a mark": func(text string) string { return "\uFEFF" + text },
		"UTF-16":            utf16,
	} {
		t.Run(name, func(t *testing.T) {
			l := follow(t)
			log := encode(strings.Repeat(record("/a")+"\r\n", 5))
			l.log(log[:len(log)/2|1])
			l.wantEachOnce(2)
			l.start()
			l.log(log[len(log)/2|1:])
			l.wantEachOnce(5)
			l.wantSaid("")
		})
	}
}

func TestFollowThroughRotation(t *testing.T) {
	for name, rotate := range map[string]func(*liveLog){
		"rename":         func(l *liveLog) { l.rename("access.log.1"); l.reopen() },
		"rename by hand": func(l *liveLog) { l.rename("access.old"); l.reopen() },
		"rename and gzip": func(l *liveLog) {
			l.rename("access-2026-12-01.log")
			l.reopen()
			l.compress("access-2026-12-01.log")
		},
		"copytruncate": func(l *liveLog) { l.copyTruncate("access.log.1") },
		"copy and gzip": func(l *liveLog) {
			l.copyTruncate("access.log-20261201")
			l.compress("access.log-20261201")
		},
	} {
		for _, stopped := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, stopped=%v", name, stopped), func(t *testing.T) {
				l := follow(t)
				l.log(lines(20, "/old"))
				l.wantEachOnce(20)

				l.log(lines(5, "/old"))
				rotate(l)
				l.log(lines(40, "/new")) // and so the file is longer than before
				if stopped {
					l.wait(48 * time.Hour)
					l.start()
				}
				l.wantEachOnce(65)

				l.wait(2 * linger)
				l.wantEachOnce(65)
				if open := len(l.follower.tails); open != 1 {
					t.Errorf("%d files are still open", open)
				}
				l.start()
				l.wantEachOnce(65)
			})
		}
	}
}

func TestFollowDrainsAFileThatIsWrittenAfterItMovedAway(t *testing.T) {
	l := follow(t)
	l.log(lines(2, "/old"))
	l.poll()
	l.rename("elsewhere")
	l.poll()
	l.logAs("elsewhere", lines(1, "/old")+record("/old"))
	l.reopen()
	l.log(lines(1, "/new"))
	l.wantEachOnce(4)
	l.wait(2 * linger)
	l.wantEachOnce(5) // the last line will get no line feed now
	l.wantSaid("waiting for access.log: file does not exist\n")
}

func TestFollowLeavesOtherLogsAndOldRotationsAlone(t *testing.T) {
	l := follow(t)
	for _, name := range []string{"access-2.log", "access.log.pos", "error.log", "access.log.1"} {
		l.write(name, lines(1, "/"+name))
		l.touch(l.path(name))
	}
	l.must(os.Chtimes(l.path("access.log.1"), time.Time{}, l.now.Add(-time.Hour)))
	l.log(lines(1, "/a"))
	l.wantEachOnce(1)
}

func TestFollowWhenTheLogIsTruncatedWhileABatchWaits(t *testing.T) {
	l := follow(t)
	l.log(lines(10_000, "/old"))
	l.before = func(http.ResponseWriter) (bool, error) {
		if l.posts == 1 {
			l.copyTruncate("access.log.1")
			l.log(lines(11_000, "/new"))
		}
		return false, nil
	}
	l.poll()
	l.poll()
	l.wantStored(21_000)
	l.wantSaid("")
}

func TestFollowAfterTruncationUnderAWriterThatKeepsItsOffset(t *testing.T) {
	l := follow(t)
	l.log(lines(50, "/old"))
	l.poll()
	l.copyTruncate("access.log.1")
	l.log(strings.Repeat("\x00", len(lines(50, "/old"))) + lines(3, "/new"))
	l.wantEachOnce(53)
}

func TestFollowWithADamagedStateResendsAndDoublesNothing(t *testing.T) {
	l := follow(t)
	l.log(lines(20, "/a"))
	l.poll()
	l.must(os.WriteFile(l.follower.stateFile, []byte("{"), 0o600))
	l.start()
	l.log(lines(1, "/a"))
	l.poll()
	l.wantStored(21)
	if !strings.Contains(l.said(), "sending access.log from its start") {
		t.Errorf("send said %q", l.said())
	}
}

func TestFollowLosesAndDoublesNothingWhateverHappens(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			l := follow(t)
			written, rotations := 0, 0
			for range 60 {
				rotated := fmt.Sprint("access.log.", rotations)
				switch step := random.IntN(10); step {
				case 0, 1, 2, 3:
					n := 1 + random.IntN(40)
					text := lines(n, "/"+rotated)
					cut := random.IntN(len(text))
					l.log(text[:cut])
					if step == 0 {
						l.poll()
					}
					l.log(text[cut:])
					written += n
				case 4, 5:
					if rotations++; step == 4 {
						l.copyTruncate(rotated)
					} else {
						l.rename(rotated)
						l.reopen()
					}
					if random.IntN(2) == 0 {
						l.compress(rotated)
					}
				case 6:
					l.wait(time.Duration(random.Int64N(int64(3 * linger))))
				case 7:
					l.start()
				case 8: // killed after a batch was stored, and before its place was saved
					saved, err := os.ReadFile(l.follower.stateFile)
					l.poll()
					l.must(errors.Join(err, os.WriteFile(l.follower.stateFile, saved, 0o600)))
					l.start()
				case 9:
					l.poll()
				}
			}
			l.poll()
			l.wantStored(written)
			l.wantSaid("")
		})
	}
}
