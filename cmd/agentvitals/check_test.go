package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

const exampleLog = "../../examples/access.log"

func TestCheckAgreesWithAnIndependentImplementation(t *testing.T) {
	needs.Long(t)
	for _, c := range servertest.Cases("../..") {
		t.Run(c.Name, func(t *testing.T) {
			var got servertest.Verdict
			if err := json.Unmarshal([]byte(agentvitals(t, "check", "--json", c.Log).want(1).stdout),
				&got); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.Expected(t), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCheckPrintsWhatTheReadmeShowsAndLeavesNothingBehind(t *testing.T) {
	needs.Long(t)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}

	for log, upTo := range map[string]string{
		exampleLog: "\nNot visible", "../../examples/nginx-default.log": "notice ",
	} {
		printed := agentvitals(t, "check", log).want(1).stdout
		table := printed[strings.Index(printed, "STATUS"):strings.Index(printed, upTo)]
		if !strings.Contains(string(readme), table) {
			t.Errorf("the README does not show\n%s", table)
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestCheckJudgesAsOfATimeAndInAPhase(t *testing.T) {
	needs.Long(t)
	log := strings.Repeat(
		`{"time":"2019-05-01T10:00:00Z","agent_id":"<b>\u202e","method":"PUT","path":"/a?dry_run=1","status":200}`+"\n"+
			`{"time":"2019-05-01T10:00:01Z","agent_id":"bot","method":"PUT","path":"/a?dry_run=1","status":200}`+"\n"+
			`{"time":"2019-05-01T10:00:02Z","agent_id":"bot","method":"PUT","path":"/a","status":200}`+"\n", 20)

	healthy := piped(t, log, "check", "-").want(0, "50% (20/40)", "not visible", "No agent is flagged")
	if strings.Contains(healthy.stdout+healthy.stderr, "\u202e") {
		t.Error("an agent id reached the terminal with its control character")
	}
	piped(t, log, "check", "--phase", "steady", "-").want(1, "dry_run_high")
	piped(t, log, "check", "--phase", "steady", "--at", "2019-05-03T00:00:00Z", "-").
		want(0, "No agent is flagged", "add --history")
	piped(t, log, "check", "--phase", "steady", "--at", "2019-05-03T00:00:00Z", "--history", "-").
		want(0, "No agent is flagged", "would have fired", "dry_run_high")
	piped(t, log, "check", "--phase", "steady", "--at", "2019-05-03T00:00:00Z", "--history", "--fail-on", "notice",
		"-").
		want(1, "No agent is flagged")
	agentvitals(t, "check", "--fail-on", "bad", "-").want(2, "not notice, warning or critical")
}

func TestCheckCountsACopyOfALogOnce(t *testing.T) {
	needs.Long(t)
	dir := t.TempDir()
	file := func(name, text string) string { return writeLog(t, filepath.Join(dir, name), text) }
	line := func(agent, minute string) string {
		return `{"time":"2019-05-01T10:` + minute + `:00Z","agent_id":"` + agent +
			`","method":"GET","path":"/a","status":200}` + "\n"
	}
	log := strings.Repeat(line("bot", "00"), 20)

	agentvitals(t, "check", file("a.log", log), file("copy.log", log)).want(0, "20 requests from", "20 duplicates")
	// Another gateway's log can have the same lines in the same places.
	agentvitals(t, "check", "--at", "2019-05-01T10:01:00Z", file("a.log", log), file("b.log", log+line("later", "05"))).
		want(0, "41 requests from", " 0 duplicates")
}

func TestCheckSaysWhyItCouldNotDoTheJob(t *testing.T) {
	needs.Long(t)
	dir := t.TempDir()
	file := func(name, text string) string { return writeLog(t, filepath.Join(dir, name), text) }
	packed, err := os.ReadFile("../../testdata/logs/nginx.access.log.gz")
	if err != nil {
		t.Fatal(err)
	}
	plain := file("plain.log", `200 "GET / HTTP/1.1" 192.0.2.7`+"\n")

	agentvitals(t, "check", "missing.log").want(2, "missing.log: no such file")
	agentvitals(t, "check", "--at", "2026-12-28", exampleLog).want(2, `--at: "2026-12-28" is not an RFC 3339 time`)
	agentvitals(t, "check", dir).want(2, "is a directory")
	agentvitals(t, "check", "--config", file("av.yml", "alerts:\n  bandz: {}\n"), exampleLog).
		want(2, `av.yml:2: alerts: unknown key "bandz"`)
	agentvitals(t, "check", file("empty.log", "")).want(2, "the input is empty")
	// The files that can be read are still judged.
	agentvitals(t, "check", plain, file("cut.gz", string(packed[:len(packed)/2])), exampleLog).
		want(2, "plain.log:1: ", "plain-text", "cut.gz: ", "cleanup-loop", "cleanup-bot")
}
