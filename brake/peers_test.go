package brake_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
)

var peers = flag.Bool("peers", false, "race fail2ban and CrowdSec, which must be installed")

// refuseListed has nginx refuse the agents that have a file in banned/. No ban takes effect
// sooner: it needs no reload and no firewall, and cuts into connections that are open.
var refuseListed = []string{"", "if (-f DIR/banned/$http_x_agent_id) { return 403; }", ""}

// TestRaceAgainstFail2banAndCrowdSec counts the deletes that each lets through nginx, when
// it is set to stop an agent at 50 in an hour. Its figures need a machine that is otherwise idle.
func TestRaceAgainstFail2banAndCrowdSec(t *testing.T) {
	if !*peers {
		t.Skip("give -peers")
	}
	for _, racer := range []struct {
		name  string
		start func(*testing.T) *projectsAPI
	}{
		{"agentvitals", func(t *testing.T) *projectsAPI {
			_, address := startEnforcing(t)
			return nginx.start(t, t.TempDir(), snippets(t, "brake", "### nginx"),
				"127.0.0.1:4480", address, "TOKEN", gatewayToken)
		}},
		{"fail2ban", startFail2ban},
		{"CrowdSec", startCrowdSec},
	} {
		t.Run(racer.name, func(t *testing.T) {
			p := racer.start(t)
			needs.Eventually(t, "it stops a first agent", func() bool {
				return p.call("warm-up", http.MethodDelete, "", "").Status == http.StatusForbidden
			})
			for _, l := range loops[1:] {
				var through []int64
				for round := range 3 {
					l.round = round
					time.Sleep(1300 * time.Millisecond) // so that it meets a poll at another point
					through = append(through, l.run(p, realClock()))
				}
				t.Logf("%d a second over %d connections: %v of %d", l.perSecond, l.connections, through, loopLength)
				if slices.Min(through) < 50 {
					t.Error("its threshold is too low")
				}
			}
		})
	}
}

// run starts a program in a directory, until the test ends. What it prints is shown if the test fails.
func run(t testing.TB, dir string, program string, args ...string) {
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &complaints, &complaints, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s said:\n%.3000s", program, &complaints)
		}
	})
}

// startListing runs nginx with its log and its list in dir.
func startListing(t *testing.T, dir string) *projectsAPI {
	if err := os.Mkdir(filepath.Join(dir, "banned"), 0o700); err != nil {
		t.Fatal(err)
	}
	return nginx.start(t, dir, refuseListed, "agents.log", filepath.Join(dir, "agents.log"))
}

func startFail2ban(t *testing.T) *projectsAPI {
	program, dir := needs.Program(t, "fail2ban-server"), t.TempDir()
	p := startListing(t, dir)
	writeFiles(t, dir, map[string]string{
		"fail2ban.conf": "[Definition]\nloglevel = INFO\nlogtarget = STDERR\nsyslogsocket = auto\nallowipv6 = no\n" +
			"socket = fail2ban.sock\npidfile = fail2ban.pid\ndbfile = None\ndbpurgeage = 1d\n",
		"jail.conf": "[agents]\nenabled = true\nfilter = deletes\naction = list\nbackend = pyinotify\nusedns = raw\n" +
			"ignoreself = false\nlogpath = DIR/agents.log\nlogencoding = utf-8\n" +
			"maxretry = 50\nfindtime = 1h\nbantime = 6h\n",
		"filter.d/deletes.conf": "[Definition]\ndatepattern = \"msec\":\"{EPOCH}\"\n" +
			`failregex = "request":"DELETE .*"http_x_agent_id":"<F-ID>[a-z0-9-]+</F-ID>"` + "\n",
		"action.d/list.conf": "[Definition]\nactionban = touch DIR/banned/<fid>\n",
	}, strings.NewReplacer("DIR", dir))
	run(t, dir, program, "-f", "-c", dir, "start")
	return p
}

// startCrowdSec runs it with no hub and no central API. Its bouncers poll every
// 10 s by default; the one here polls every 20 ms, so that only CrowdSec's own delay counts.
func startCrowdSec(t *testing.T) *projectsAPI {
	program, cscli, dir := needs.Program(t, "crowdsec"), needs.Program(t, "cscli"), t.TempDir()
	p, api := startListing(t, dir), needs.FreeAddress(t)
	writeFiles(t, dir, map[string]string{
		"config.yaml": `
common: {log_media: stdout, log_level: warn, log_dir: DIR, working_dir: DIR}
config_paths: {config_dir: DIR, data_dir: DIR, hub_dir: DIR/hub,
  index_path: DIR/hub/.index.json, simulation_path: DIR/simulation.yaml}
crowdsec_service: {acquisition_path: DIR/acquis.yaml, parser_routines: 1}
cscli: {output: human}
db_config: {type: sqlite, db_path: DIR/crowdsec.db, use_wal: true}
prometheus: {enabled: false}
api:
  client: {credentials_path: DIR/credentials.yaml}
  server: {listen_uri: "LOCAL_API", profiles_path: DIR/profiles.yaml, console_path: DIR/console.yaml}`,
		"hub/.index.json": `{"parsers": {}, "postoverflows": {}, "scenarios": {}, "collections": {}}`,
		"simulation.yaml": "simulation: false", "patterns/none": "NOTHING x\n",
		"credentials.yaml": "url: http://LOCAL_API/",
		"acquis.yaml":      "{filenames: [DIR/agents.log], labels: {type: agents}}",
		"profiles.yaml":    "{name: ban, filters: [Alert.Remediation == true], decisions: [{type: ban, duration: 6h}]}",
		"parsers/s00-raw/agents.yaml": `
name: local/agents
onsuccess: next_stage
statics:
  - {meta: agent, expression: "JsonExtract(evt.Line.Raw, 'http_x_agent_id')"}
  - {meta: request, expression: "JsonExtract(evt.Line.Raw, 'request')"}`,
		"scenarios/deletes.yaml": `
name: local/deletes
description: 50 deletes in an hour
type: leaky
filter: evt.Meta.request startsWith 'DELETE '
groupby: evt.Meta.agent
capacity: 49
leakspeed: 72s
scope: {type: agent, expression: evt.Meta.agent}
labels: {remediation: true}`,
	}, strings.NewReplacer("DIR", dir, "LOCAL_API", api))
	config := filepath.Join(dir, "config.yaml")
	for _, args := range [][]string{
		{"machines", "add", "local", "--password", "only-for-this-test",
			"--file", filepath.Join(dir, "credentials.yaml")},
		{"bouncers", "add", "list", "--key", "only-for-this-test"},
	} {
		if out, err := exec.Command(cscli, append([]string{"-c", config}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	run(t, dir, program, "-c", config, "-no-capi")
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet,
				fmt.Sprintf("http://%s/v1/decisions?scopes=agent", api), nil)
			r.Header.Set("X-Api-Key", "only-for-this-test")
			r.Header.Set("User-Agent", "list/1")
			if reply, err := http.DefaultClient.Do(r); err == nil {
				var decisions []struct{ Value string }
				_ = json.NewDecoder(reply.Body).Decode(&decisions) // with none, the race shows it
				reply.Body.Close()
				for _, d := range decisions {
					_ = os.WriteFile(filepath.Join(dir, "banned", filepath.Base(d.Value)), nil, 0o600)
				}
			}
		}
	}()
	return p
}
