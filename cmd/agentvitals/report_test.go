package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
	"github.com/agentvitals/agentvitals/simulate"
)

func TestTheReportFromFilesEqualsTheServices(t *testing.T) {
	needs.Long(t)
	// The log ends on Saturday of last week, and the service gets it only today.
	end := today.Add(-5 * simulate.Day)
	var log strings.Builder
	for body := range simulate.Demo(end).Bodies(end.Add(-simulate.Day), end, 10_000) {
		log.Write(body)
	}
	dir := t.TempDir()
	file, out := filepath.Join(dir, "access.log"), filepath.Join(dir, "week.json")
	writeLog(t, file, log.String())
	s := servertest.Start(t, today)
	agentvitals(t, "send", "--server", s.URL, file).want(0)
	s.Evaluate(today)

	served := agentvitals(t, "report", "--server", s.URL, "--tz", "Asia/Kolkata", "--format", "json").
		want(0, `"week": "2026-W52"`, "runaway_loop")
	agentvitals(t, "report", file, "--tz", "Asia/Kolkata", "--out", out).want(0)
	written, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(served.stdout, string(written)); diff != "" {
		t.Error(diff)
	}

	agentvitals(t, "report", "--server", s.URL, "--agent", "cleanup-bot").
		want(0, "<!doctype html>", "Agent cleanup-bot")
	agentvitals(t, "report", "--server", s.URL, "--agent", "cleanup-*", "--from", "2026-12-26 10:00", "--to",
		"2026-12-26").
		want(0, "Agent report, 26 Dec 2026 10:00 to 27 Dec 2026 00:00", "Agent cleanup-bot")
	agentvitals(t, "report", "--server", s.URL, "--stored").want(2, "has stored no report yet")
	for _, days := range []int{0, 4} {
		s.SetNow(today.AddDate(0, 0, days))
		if err := s.Server.ProduceReports(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	agentvitals(t, "report", "--server", s.URL, "--list").want(0, "2026-W53", "html")
	agentvitals(t, "report", "--server", s.URL, "--stored", "--format", "md").want(0, "# Weekly agent report, 2026-W53")
}

func TestReportRefusesBeforeItReads(t *testing.T) {
	file := filepath.Join(t.TempDir(), "access.log")
	writeLog(t, file, "{}\n")
	agentvitals(t, "report", file, "--week", "2025-W53").want(2, "2025 has no week 53")
	agentvitals(t, "report", file, "--week", "2027-W09").want(2, "has not begun")
	agentvitals(t, "report", file, "--tz", "Seoul").want(2, `--tz "Seoul" is not a time zone`)
	agentvitals(t, "report", file, "--week", "2026-W52", "--from", "1d").want(2, "give either")
	agentvitals(t, "report", file, "--out", file).want(2, "would be overwritten")
	agentvitals(t, "report", file, "--out", "week.pdf").want(2, "cannot be a PDF")
	agentvitals(t, "report", "--stored", "--agent", "bot").want(2, "do not apply")
}
