package send

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/agentvitals/agentvitals/ingest/format"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestALogCountsOnceHoweverItComesAgain(t *testing.T) {
	s := newService(t)
	log := lines(300, "/a")
	for _, grownTo := range []int{1, 15, 16, 17, 255, 256, 300} {
		s.send(lines(grownTo, "/a") + `{"time":"2026-`)
		s.wantStored(grownTo)
	}
	windows := strings.ReplaceAll(log, "\n", "\r\n")
	for _, again := range []string{
		log, gzipped(log), "\uFEFF" + windows, utf16(windows), gzipped(utf16(log)), strings.TrimSpace(log),
	} {
		if got := s.send(again); got != (Totals{Accepted: 300}) {
			t.Errorf("totals are %+v", got)
		}
	}
	s.must(s.sender().Stream(t.Context(), "stdin", strings.NewReader(log)))
	s.wantStored(300)
}

func TestTwoServersLogsThatStartAlikeAreKeptApart(t *testing.T) {
	s := newService(t)
	start := func(pid string) string {
		return strings.Repeat(`{"level":"info","msg":"configuring"}`+"\n", 14) + `{"level":"info","msg":"started ` +
			pid + `"}` + "\n"
	}
	s.send(start("31") + lines(400, "/storm"))
	s.send(start("32") + lines(400, "/storm"))
	s.wantStored(800)
	s.wantSaid("") // though the first batches held no request
}

func TestLogsLargerThanABatch(t *testing.T) {
	pretty := strings.NewReplacer("{", "{\n  ", `",`, "\",\n  ", "}", "\n}").Replace(padded)
	cri1, cri2 := inPieces("cri", padded)
	docker1, docker2 := inPieces("docker", padded)
	for name, tc := range map[string]struct {
		open, entry, between, end string
		count                     int
	}{
		"one-line array over the service's limit": {"[", padded, ",", "]", 700},
		"lines":          {"", padded, "\n", "\n", 300},
		"joined objects": {"", padded, "", "", 200},
		"pretty array":   {"[\n", pretty, ",\n", "\n]\n", 200},
		"cuddled array":  {"[", pretty, ", ", "]", 200},
		"CRI pieces":     {"", cri1 + cri2, "", "", 200},
		"CSV rows":       {"Host,Message\n", `gw1,"` + strings.ReplaceAll(padded, `"`, `""`) + "\n\"", "\n", "\n", 300},
		"a list":         {`{"Records":[`, padded, ",", `],"next":"a"}`, 300},
		"Docker pieces":  {"", docker1 + docker2, "", "", 200},
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(t)
			log := func(n int) string { return tc.open + strings.Repeat(tc.entry+tc.between, n-1) + tc.entry + tc.end }
			s.send(log(100))
			if got := s.send(log(tc.count)); got != (Totals{Accepted: tc.count}) {
				t.Errorf("totals are %+v", got)
			}
			s.wantStored(tc.count)
		})
	}
}

func TestJoinedOTLPPayloadsLargerThanABatch(t *testing.T) {
	for _, name := range []string{"batch-1.pb.gz", "batch-1.json.gz"} {
		s := newService(t)
		payload := servertest.Gunzip(t, "../../testdata/logs/otlp/http-0.302-default/"+name)
		once := s.send(payload)
		copies := batchBytes/len(payload) + 2
		if got := s.send(strings.Repeat(payload, copies)); once.Accepted == 0 || got.Accepted != copies*once.Accepted ||
			got.Rejected > 0 {
			t.Errorf("%s gives %+v, and %d copies give %+v", name, once, copies, got)
		}
		s.wantStored(once.Accepted)
	}
}

// FuzzSend checks that batches give what the service would make of the log in one piece.
func FuzzSend(f *testing.F) {
	for _, pattern := range []string{"awkward/*.log.gz", "logs/oddities/*.log.gz"} {
		paths, _ := filepath.Glob("../../testdata/" + pattern)
		if len(paths) == 0 {
			f.Fatalf("no file is named %s", pattern)
		}
		for _, path := range paths {
			f.Add(servertest.Gunzip(f, path))
		}
	}
	f.Add("{\n \"a\": [\n  oops\n" + lines(2, "/a"))
	f.Add(lines(1, "/a") + "{\"a\": [\n  \"cut\n" + lines(2, "/a"))
	f.Add("[" + record("/a") + ",7," + record("/a") + "]\n\n\xff\xfe junk\n" + record("/a"))
	f.Fuzz(func(t *testing.T, log string) {
		log = " " + log // which is then neither compressed nor protobuf
		s := newService(t)
		whole := &post{service: s}
		s.must(s.decoder.Decode(strings.NewReader(log), format.Defaults{}, whole))
		want := len(s.stored)
		clear(s.stored)

		if got := s.send(log); got.Accepted != whole.Accepted {
			t.Errorf("in batches the log gives %+v, and whole %+v", got, whole.Totals)
		}
		s.send(log)
		s.wantStored(want)
	})
}

func TestRejectedLinesAreNamedAndCostNothingElse(t *testing.T) {
	s := newService(t)
	bad := strings.Replace(record("/a"), "200", `"\u001b[2J"`, 1) + "\n"
	got := s.send(bad + lines(20, "/a") + record("/"+strings.Repeat("x", 40<<20)) + "\n\n" + bad + lines(1, "/a"))
	if got != (Totals{Accepted: 21, Rejected: 3}) {
		t.Errorf("totals are %+v", got)
	}
	said := strings.Split(strings.TrimSpace(s.said()), "\n")
	for i, want := range []string{
		"access.log:1: status", "access.log:22: the record is larger", "access.log:24: status",
	} {
		if len(said) != 3 || !strings.HasPrefix(said[i], want) || strings.Contains(said[i], "\x1b") {
			t.Fatalf("send said %q, want %q", said, want)
		}
	}
}

func TestALogWithNoRequestGetsItsWarning(t *testing.T) {
	s := newService(t)
	s.send(strings.Repeat(`{"level":"info","msg":"POST /a"}`+"\n", 20))
	if got := s.said(); strings.Count(got, "access.log: warning: no entry is a request") != 1 {
		t.Errorf("send said %q", got)
	}
}

func TestWhatPrecedesTheCutInAGzipFileIsSent(t *testing.T) {
	s := newService(t)
	s.write("cut.gz", gzipped(lines(20, "/a"))+gzipped(lines(20, "/b"))[:15])
	err := s.sender().File(t.Context(), s.path("cut.gz"))
	if _, ok := errors.AsType[UnreadableError](err); !ok ||
		!strings.Contains(err.Error(), "cut.gz: the gzip data is truncated") {
		t.Errorf("got %v", err)
	}
	s.wantStored(20)
}

func TestProgressIsDrawnWhenAskedFor(t *testing.T) {
	s := newService(t)
	s.write("access.log", lines(3, "/a"))
	sender := s.sender()
	sender.Progress = true
	s.must(sender.File(t.Context(), s.path("access.log")))
	if !strings.Contains(s.said(), "access.log") || !strings.Contains(s.said(), "%") {
		t.Errorf("send drew %q", s.said())
	}
}

// The tests below run on synctest's clock, on which sleeping takes no time.

func TestAPipeIsSentAsItTrickles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t)
		r, w := io.Pipe()
		defer w.Close()
		ctx, interrupt := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- s.sender().Stream(ctx, "stdin", r) }()

		var log string
		write := func(text string, want int) {
			t.Helper()
			log += text
			_, _ = io.WriteString(w, text)
			time.Sleep(1500 * time.Millisecond)
			s.wantStored(want)
		}
		first, second := inPieces("cri", record("/a"))
		write(lines(3, "/a"), 3)
		write(first, 3)
		write(second+record("/a")[:20], 4)
		write(record("/a")[20:]+"\n["+record("/a")+",", 4)
		write(record("/a")+"]\n", 7)

		log += lines(1, "/last")
		_, _ = io.WriteString(w, lines(1, "/last"))
		synctest.Wait()
		interrupt()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		s.wantStored(8)
		s.send(log)
		s.wantStored(8)
	})
}

func TestRetries(t *testing.T) {
	refuse := func(failure *apierror.Error) func(http.ResponseWriter) (bool, error) {
		return func(w http.ResponseWriter) (bool, error) { failure.Write(w); return true, nil }
	}
	down := func(http.ResponseWriter) (bool, error) { return false, errors.New("connection refused") }
	webPage := func(w http.ResponseWriter) (bool, error) { _, err := io.WriteString(w, "<html>"); return true, err }
	for name, tc := range map[string]struct {
		fault           func(http.ResponseWriter) (bool, error)
		times           int
		wantErr         string
		atLeast, atMost time.Duration
	}{
		"busy": {refuse(apierror.Unavailable()), 10, "", 20 * time.Second, 20 * time.Second},
		"busy for good": {
			refuse(apierror.Unavailable()), 1000, "ClickHouse is not answering", patience, patience + 2*time.Second,
		},
		"starting":      {down, 2, "", time.Millisecond, firstPatience},
		"wrong address": {down, 1000, "no answer from", firstPatience, 3 * firstPatience},
		"wrong token": {
			refuse(apierror.New(401, "unauthorized", "no such token", "give --token")), 1, "no such token", 0, 0,
		},
		"not a service": {webPage, 1, "names an agentvitals service", 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newService(t)
				s.before = func(w http.ResponseWriter) (bool, error) {
					if s.posts > tc.times {
						return false, nil
					}
					return tc.fault(w)
				}
				s.write("access.log", lines(20, "/a"))
				start := time.Now()
				err := s.sender().File(t.Context(), s.path("access.log"))
				if took := time.Since(start); took < tc.atLeast || took > tc.atMost {
					t.Errorf("it took %v, want %v to %v", took, tc.atLeast, tc.atMost)
				}
				if tc.wantErr == "" {
					s.must(err)
					s.wantStored(20)
				} else if err == nil || !strings.Contains(err.Error(), tc.wantErr) {
					t.Errorf("got %v, want an error with %q", err, tc.wantErr)
				}
			})
		})
	}
}
