package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// startAlerting runs a service on which one agent has a dry_run_low notice, and points the commands at it.
func startAlerting(t *testing.T) *servertest.Service {
	service := servertest.Start(t, today)
	service.Post(strings.Repeat(`{"service":"api","agent_id":"bot","method":"POST","path":"/jobs","status":201}`+"\n",
		20))
	service.Evaluate(today)
	t.Setenv("AGENTVITALS_SERVER", service.URL)
	return service
}

func TestSilencingAnAlertFromTheTerminal(t *testing.T) {
	needs.Long(t)
	startAlerting(t)
	agentvitals(t, "alerts").want(0, "2026-12-31 12:00", "notice", "dry_run_low", "firing",
		"bot on api: 0% of 20 writes")
	agentvitals(t, "alerts", "--severity", "critical", "--json").want(0, `"alerts": []`)
	agentvitals(t, "silence").want(0, "No silences.")
	agentvitals(t, "silence", "add", "--until", "2h").want(2, "say what to silence")
	agentvitals(t, "silence", "add", "--until", "2h", "--rule", "dry_run").want(2, `rule "dry_run" is not valid`)

	var silence alerts.Silence
	added := agentvitals(t, "silence", "add", "--agent", "b*", "--for", "2h", "--comment", "planned\x1b[2J", "--json").
		want(0)
	if err := json.Unmarshal([]byte(added.stdout), &silence); err != nil {
		t.Fatal(err)
	}
	agentvitals(t, "silence").want(0, silence.ID, "2026-12-31 14:00", `planned\x1b[2J`)
	agentvitals(t, "alerts").want(0, "firing, silenced")

	agentvitals(t, "silence", "end", "no-such").want(2, "no silence has the id")
	agentvitals(t, "silence", "end", silence.ID, "--comment", "done early").want(0, "ended 2026-12-31 12:00")
	agentvitals(t, "silence").want(0, "No silences.")
	agentvitals(t, "silence", "log").want(0, "local", "silence_created", "every rule until 2026-12-31 14:00",
		"silence_ended", "done early")
}

func TestAcknowledgingFromTheTerminal(t *testing.T) {
	needs.Long(t)
	service := startAlerting(t)
	var open api.AlertsPage
	service.Get("/v1/alerts?agent_id=bot", &open)
	id := open.Alerts[0].ID[:shortID]
	agentvitals(t, "alerts").want(0, id)
	agentvitals(t, "alerts", "ack").want(2, "say which alerts")
	agentvitals(t, "alerts", "ack", id, "no-such").want(2, `no open alert has the id "no-such"`)
	agentvitals(t, "alerts", "ack", "--agent", "Bot").want(2, "no open alert matches")
	agentvitals(t, "silence", "log").want(0, "No changes")

	agentvitals(t, "alerts", "ack", id, "--comment", "on it").want(0, "firing, acknowledged by local")
	agentvitals(t, "alerts", "acknowledge", "--agent", "bot", "--rule", "dry_run_low").want(0, id)
	log := agentvitals(t, "silence", "log").want(0, "dry_run_low", "on it").stdout
	if strings.Count(log, "alert_acknowledged") != 1 {
		t.Errorf("the change log is\n%s", log)
	}
	agentvitals(t, "silence", "add", "--rule", "monitor_degraded", "--for", "1h").want(0)
}

func TestAMistypedAgentIsPointedOut(t *testing.T) {
	needs.Long(t)
	startAlerting(t)
	agentvitals(t, "silence", "add", "--agent", "Bot", "--for", "2h").want(0, "Bot on * has made no request")
	agentvitals(t, "phase", "--agent", "bot", "--service", "apl", "steady").want(0, "bot on apl has made no request")
	for _, agent := range []string{"bot", "new-*"} {
		if note := agentvitals(t, "silence", "add", "--agent", agent, "--for", "2h").want(0).stderr; note != "" {
			t.Errorf("for %s: %s", agent, note)
		}
	}
}

func TestPinningFromTheTerminal(t *testing.T) {
	needs.Long(t)
	service := startAlerting(t)
	agentvitals(t, "phase").want(0, "No pins")
	agentvitals(t, "phase", "steady").want(2, "say which agents")
	agentvitals(t, "phase", "--existing").want(2, "name a phase")
	agentvitals(t, "phase", "--existing", "--service", "other", "steady").want(0, "No known agent matches")
	agentvitals(t, "phase", "--existing", "steady").want(0, "Known agents pinned to steady: 1.")
	agentvitals(t, "phase", "--agent", "trial-*", "exploration", "--comment", "rebuilt weekly").
		want(0, "Pinned trial-* on * to exploration.")
	agentvitals(t, "phase").want(0, "existing", "trial-*", "rebuilt weekly")

	service.Evaluate(today.Add(time.Minute))
	agentvitals(t, "alerts").want(0, "clear since 2026-12-31 12:01")
	service.Evaluate(today.Add(16 * time.Minute))
	agentvitals(t, "alerts").want(0, "No open alerts.")
	agentvitals(t, "alerts", "--from", "1d").want(0, "resolved 2026-12-31 12:16 (phase_changed)")

	agentvitals(t, "phase", "--agent", "trial-1", "auto").want(0, "No pin was removed")
	agentvitals(t, "phase", "--agent", "*", "auto").want(0, "Pins removed: 2.")
}
