package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
)

func TestHoldingFromTheTerminal(t *testing.T) {
	service := startAlerting(t)
	wantVerdict := func(want int) {
		t.Helper()
		service.SetNow(service.Now().Add(time.Second))
		if got := service.Do(http.MethodDelete, "/v1/verdict/api/jobs/1", "", "X-Agent-ID", "bot").Status; got != want {
			t.Fatalf("the verdict is %d, want %d", got, want)
		}
	}
	agentvitals(t, "hold").want(0, "No holds.")
	agentvitals(t, "hold", "add").want(2, "give the service, and either the agent or the principal")
	agentvitals(t, "hold", "add", "--agent", "bto").want(2, `no agent "bto" has made a request`)
	agentvitals(t, "hold", "add", "--agent", "bot", "--for", "2h", "--comment", "loops\x1b[2J").
		want(0, "api", "held", "2026-12-31 14:00", `loops\x1b[2J`)
	wantVerdict(http.StatusForbidden)

	granted := agentvitals(t, "hold", "allow", "--service", "api", "--principal", "acme",
		"--budget", "5000", "--until", "1h").
		want(0, "principal acme", "budget of 5,000")
	agentvitals(t, "hold", "release").want(2, "say what to release")
	agentvitals(t, "hold", "release", "--agent", "bot", "--comment", "mended").want(0, "ended 2026-12-31 12:00")
	wantVerdict(http.StatusOK)
	agentvitals(t, "hold", "release", "--agent", "bot").want(2, "no such hold is in force")
	agentvitals(t, "hold", "release", strings.Split(granted.stdout, "\n")[1][:shortID]).
		want(0, "principal acme", "ended")
	agentvitals(t, "hold").want(0, "No holds.")
	agentvitals(t, "hold", "--from", "1h", "--json").want(0, `"type": "placed"`, `"type": "budget"`)
	agentvitals(t, "silence", "log").want(0, "hold_placed", "mended",
		"budget_granted", "principal acme", "budget of 5,000 until")
}

func TestCheckShowsWhatTheBrakeWouldHaveHeld(t *testing.T) {
	needs.Long(t)
	var log strings.Builder
	midnight := today.Truncate(24 * time.Hour)
	for i := range 400 { // it begins just before midnight, under ids that change
		fmt.Fprintf(&log,
			`{"time":%q,"agent_id":"run-%d","principal":"acme",`+
				`"method":"DELETE","path":"/projects/%[2]d","status":204}`+"\n",
			midnight.Add(time.Duration(i-5)*time.Second).Format(time.RFC3339), i)
	}
	piped(t, log.String(), "check", "--history", "-").want(1, "the brake would have made 1 hold", "principal acme  350",
		"its agents together made 50 destructive requests in 1 h")
}
