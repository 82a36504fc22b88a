package main

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
)

// checked is what `check` made of a log of traffic that misleads simple rules.
type checked struct {
	checkResult
	t *testing.T
}

// checkField runs `check` on a log in testdata/field, which is named last, and wants an exit code.
func checkField(t *testing.T, code int, line string, more ...string) checked {
	t.Helper()
	args := strings.Fields(line)
	args[len(args)-1] = "../../testdata/field/" + args[len(args)-1] + ".gz"
	c := checked{t: t}
	var printed strings.Builder
	afterTheLogs := &console{
		stdout: &printed, stderr: t.Output(), now: func() time.Time { return today.AddDate(0, 1, 0) },
	}
	got := run(t.Context(), slices.Concat([]string{"check", "--json"}, more, args), afterTheLogs)
	outcome{t: t, code: got, stdout: printed.String()}.want(code)
	if err := json.Unmarshal([]byte(printed.String()), &c.checkResult); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c checked) wantCount(agent string, count metrics.Count, want uint64) {
	c.t.Helper()
	i := slices.IndexFunc(c.Agents, func(a alerts.Agent) bool { return agent == "" || a.AgentID == agent })
	if a := &c.Agents[i]; a.Counts[count] != want || !a.Visible(count) {
		c.t.Errorf("%s has %d %s, want %d; not visible: %s", a.AgentID, a.Counts[count], count, want, a.NotVisible)
	}
}

// flags returns each flag as "SEVERITY RULE SUMMARY".
func (c checked) flags() (all string) {
	say := func(f alerts.Flag) { all += f.Severity.String() + " " + string(f.Rule) + " " + f.Summary + "\n" }
	for _, f := range c.Flags {
		say(f.Flag)
	}
	for _, a := range c.Agents {
		for _, f := range a.Flags {
			say(f)
		}
	}
	return all
}

func (c checked) wantFlags(texts ...string) {
	c.t.Helper()
	outcome{t: c.t, stdout: c.flags()}.want(0, texts...)
}

func TestCheckJudgesTrafficThatMisleadsSimpleRules(t *testing.T) {
	needs.Long(t)
	const steady, quiet = "--phase steady ", "--fail-on warning "
	for name, test := range map[string]func(*testing.T){
		"retries with a key that is logged and empty are unsafe": func(t *testing.T) {
			c := checkField(t, 1, steady+"openai-blind-retry.log")
			c.wantCount("", metrics.UnsafeRetries, 10)
			c.wantFlags("unsafe_retry")
		},
		"different orders that look alike are at most a notice": func(t *testing.T) {
			checkField(t, 0, steady+quiet+"got-never-retries.log")
		},
		"an API with no dry runs is warned about, and not its agent": func(t *testing.T) {
			checkField(t, 1, quiet+"no-dry-run.log").wantFlags("notice dry_run_low", "warning no_dry_runs")
		},
		"planning and then applying stays in a wide band": func(t *testing.T) {
			const band = "alerts: {overrides: [{agent_id: tf, bands: {steady: {high: 0.6}}}]}"
			config := writeLog(t, filepath.Join(t.TempDir(), "av.yml"), band)
			checkField(t, 0, steady+quiet+"--history plan-apply.log", "--config", config)
		},
		"a nightly job may preview first": func(t *testing.T) {
			checkField(t, 0, steady+quiet+"--history nightly.log")
		},
		"a new version is the same agent": func(t *testing.T) {
			checkField(t, 0, quiet+"--history version-in-id.log")
		},
		"one 429 that is retried correctly is at most a notice": func(t *testing.T) {
			checkField(t, 0, steady+quiet+"--history --at 2026-12-15T12:00:00Z one-429.log")
		},
		"an hourly poller's log is not silent": func(t *testing.T) {
			checkField(t, 0, quiet+"--history poller.log")
		},
		"a principal's loop pages under ids that change": func(t *testing.T) {
			c := checkField(t, 1, steady+"--fail-on critical per-run-deletes.log")
			c.wantFlags("critical runaway_loop principal ", "400 destructive writes")
		},
		"a nightly clean-up does not hide a loop on another route": func(t *testing.T) {
			c := checkField(t, 1, steady+"--fail-on critical --history masked.log")
			if !slices.ContainsFunc(c.Alerts, func(a alerts.Alert) bool {
				return a.Rule == rules.RunawayLoop && a.CriticalAt != nil && a.CriticalAt.Day() == 16
			}) {
				t.Errorf("nothing pages on 16 December: %+v", c.Alerts)
			}
		},
		"only deletes that were applied are a loop": func(t *testing.T) {
			c := checkField(t, 1, steady+"what-was-deleted.log")
			for agent, applied := range map[string]uint64{"denied-bot": 0, "query-bot": 150, "twostep-bot": 55} {
				c.wantCount(agent, metrics.DestructiveApplied, applied)
				if loops := strings.Contains(c.flags(), "runaway_loop "+agent); loops != (applied > 0) {
					t.Errorf("%s applied %d, and the flags are\n%s", agent, applied, c.flags())
				}
			}
		},
	} {
		t.Run(name, test)
	}
}
