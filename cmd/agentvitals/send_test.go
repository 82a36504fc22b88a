package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// anonymousRecord has no request id, so only its place in a log tells it from an equal one.
const anonymousRecord = `{"time":"2026-12-31T11:00:00Z","agent_id":"bot","method":"POST","path":"/jobs","status":201}` +
	"\n"

func TestSendingAnyCaptureTwiceChangesNothing(t *testing.T) {
	needs.Long(t)
	var truth struct {
		Agents map[string]struct{ Requests uint64 }
	}
	if err := json.Unmarshal([]byte(servertest.Gunzip(t, "../../testdata/logs/truth.json.gz")), &truth); err != nil {
		t.Fatal(err)
	}
	captures := map[string][]string{}
	for _, gateway := range []string{"nginx", "nginx-naive", "caddy", "haproxy", "haproxy-syslog"} {
		captures[gateway] = []string{"../../testdata/logs/" + gateway + ".access.log.gz"}
	}
	exports, _ := filepath.Glob("../../testdata/logs/otlp/*")
	for _, dir := range exports {
		for _, encoding := range []string{"json", "pb"} {
			captures[filepath.Base(dir)+"-"+encoding], _ = filepath.Glob(dir + "/*." + encoding + ".gz")
		}
	}
	if len(captures) != 13 {
		t.Fatalf("found %d captures, want 5 logs and 8 of OTLP", len(captures))
	}

	service := servertest.Start(t, today)
	sendAll := func(prepare func(path string) string) (map[metrics.AgentKey]*metrics.Counts, [2]uint64) {
		for name, files := range captures {
			args := []string{"send", "--server", service.URL, "--service", name}
			for _, file := range files {
				args = append(args, prepare(file))
			}
			agentvitals(t, args...).want(0)
		}
		var unstored [2]uint64
		row := service.DB.QueryRow(t.Context(), "SELECT sum(skipped), sum(rejected) FROM unstored_lines FINAL")
		if err := row.Scan(&unstored[0], &unstored[1]); err != nil {
			t.Fatal(err)
		}
		return service.Totals(), unstored
	}

	once, unstoredOnce := sendAll(func(path string) string { return path })
	for name := range captures {
		for agent, want := range truth.Agents {
			got := once[metrics.AgentKey{Service: name, AgentID: agent}]
			if !strings.Contains(name, "naive") && (got == nil || got[metrics.Requests] != want.Requests) {
				t.Errorf("%s: %s has %+v, want %d requests", name, agent, got, want.Requests)
			}
		}
	}
	twice, unstoredTwice := sendAll(func(path string) string {
		return writeLog(t, filepath.Join(t.TempDir(), "renamed"), servertest.Gunzip(t, path))
	})
	if diff := cmp.Diff(once, twice); diff != "" || unstoredOnce != unstoredTwice {
		t.Errorf("skipped and rejected lines went from %v to %v, and the counts changed by:\n%s", unstoredOnce,
			unstoredTwice, diff)
	}
}

func writeLog(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantBotRequests(t *testing.T, service *servertest.Service, want uint64) {
	t.Helper()
	if got := service.Totals()[metrics.AgentKey{Service: "default", AgentID: "bot"}]; got == nil ||
		got[metrics.Requests] != want {
		t.Errorf("bot has %+v, want %d requests", got, want)
	}
}

func TestSendSaysWhatWentWrongAndSendsTheRest(t *testing.T) {
	const secret = "0123456789abcdef"
	service := servertest.Start(t, today,
		servertest.Config("tokens: [{name: shipper, secret: "+secret+", scopes: [ingest]}]"))
	t.Chdir(t.TempDir())
	log := strings.Repeat(anonymousRecord, 400) + `{"agent_id":"bot","method":"GET","path":"/","status":"ok"}` + "\n"
	writeLog(t, "access.log", log)
	args := []string{"send", "--server", service.URL, "--token", secret}

	agentvitals(t, "send", "--server", service.URL, "access.log").want(2, "token")
	agentvitals(t, append(args, "missing.log", "access.log")...).
		want(2, "open missing.log: no such file", "access.log:401: status", "400 accepted, 1 rejected")
	if out := piped(t, log, append(args, "--json")...).
		want(0, "stdin:401: status", `"accepted": 400`); strings.Contains(out.stderr, "\r") {
		t.Errorf("a progress bar went to what is no terminal: %q", out.stderr)
	}
	piped(t, "not a log\n", args...).want(2, "stdin:1: ", "no line could be used")
	agentvitals(t, append(args, "--follow", "--state-dir", "state", "no/such/access.log")...).want(2, "no/such")
	wantBotRequests(t, service, 400)
}

func TestSendFollowsThroughARotationWhileItWasStopped(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, today)
	t.Chdir(t.TempDir())
	// followUntil is interrupted once it has named a bad line, and so has sent all before it.
	followUntil := func(badLine string) {
		t.Helper()
		ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
		defer interrupt()
		stderr := &watchedWriter{text: badLine, seen: interrupt}
		args := []string{"send", "--server", service.URL, "--follow", "--state-dir", "state", "access.log"}
		if code := run(ctx, args, &console{stdout: io.Discard, stderr: stderr}); code != 0 {
			t.Fatalf("exit code %d; it printed:\n%s", code, stderr)
		}
	}

	old := strings.Repeat(anonymousRecord, 20) + "first stop\n"
	writeLog(t, "access.log", old)
	followUntil("access.log:21:")
	wantBotRequests(t, service, 20)

	writeLog(t, "access.log.1", old+strings.Repeat(anonymousRecord, 3)+"second stop\n")
	writeLog(t, "access.log", strings.Repeat(strings.Replace(anonymousRecord, "11:00", "11:30", 1), 30))
	followUntil("access.log.1:25:")
	wantBotRequests(t, service, 53)
}

// watchedWriter calls seen when text is written to it.
type watchedWriter struct {
	strings.Builder
	text string
	seen func()
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	if strings.Contains(string(p), w.text) {
		w.seen()
	}
	return w.Builder.Write(p)
}
