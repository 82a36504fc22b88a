package alerts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var morning = time.Date(2026, 12, 14, 8, 0, 0, 0, time.UTC)

// A script writes the log of one agent, on a service of the same name.
type script struct {
	log  *strings.Builder
	name string
	now  time.Time
}

// call logs a request, such as "GET /jobs/7", with more members of its record, and lets some seconds pass.
func (s *script) call(request string, status int, seconds float64, members ...string) {
	method, path, _ := strings.Cut(request, " ")
	fmt.Fprintf(s.log,
		`{"time":%q,"request_id":"r%d","service":%q,"agent_id":%[3]q,"method":%q,"path":%q,"status":%d%s}`+"\n",
		s.now.Format(time.RFC3339Nano), s.log.Len(), s.name, method, path, status,
		strings.Join(append([]string{""}, members...), ","))
	s.now = s.now.Add(time.Duration(seconds * float64(time.Second)))
}

// times repeats a step, which gets its number and a function that writes that number for each # in a text.
func (s *script) times(n int, step func(i int, fill func(string) string)) {
	for i := range n {
		step(i, func(text string) string { return strings.ReplaceAll(text, "#", fmt.Sprint(1000+i)) })
	}
}

const permanent, wait30 = `"error_category":"permanent"`, `"retry_after":30`

type filler = func(string) string

// wellBehaved look like agents that break the contract.
var wellBehaved = map[string]func(s *script){
	"polls one id until it exists": func(s *script) {
		s.times(400, func(int, filler) { s.call("GET /exports/7", 404, 1, permanent) })
		s.call("GET /exports/7", 200, 0)
	},
	"polls each of many ids once or twice": func(s *script) {
		s.times(100, func(i int, f filler) {
			s.times(1+i%2, func(int, filler) { s.call(f("GET /exports/#"), 404, 5) })
			s.call(f("GET /exports/#"), 200, 1)
		})
	},
	"reads again after each conflict": func(s *script) {
		s.times(150, func(_ int, f filler) {
			s.call(f("PUT /projects/#"), 409, 0.2)
			s.call(f("GET /projects/#"), 200, 0.2)
			s.call(f("PUT /projects/#"), 200, 1)
		})
	},
	"reads the parent again, within one second of the log": func(s *script) {
		s.times(60, func(_ int, f filler) {
			for range 2 {
				s.call(f("PUT /projects/#/settings"), 412, 0, f(`"body_hash":"b#"`))
				s.call(f("GET /projects/#"), 200, 0)
			}
			s.call(f("PUT /projects/#/settings"), 200, 1, f(`"body_hash":"b#"`))
		})
	},
	"creates what is not there, and is told that the rest exists": func(s *script) {
		s.times(200, func(_ int, f filler) {
			s.call("POST /labels", 409, 1, f(`"body_hash":"b#","error_code":"already_exists"`))
		})
	},
	"waits as told": func(s *script) {
		s.times(60, func(_ int, f filler) {
			s.call(f("POST /items/#/sync"), 429, 120, `"retry_after":120,"ratelimit_remaining":"0"`)
			s.call(f("POST /items/#/sync"), 200, 1)
		})
	},
	"has many requests in flight": func(s *script) {
		s.times(5, func(round int, _ filler) {
			s.times(60, func(_ int, f filler) { s.call(f(fmt.Sprintf("GET /items/%d#", round)), 429, 0.01, wait30) })
			s.now = s.now.Add(30 * time.Second)
			s.call("GET /items", 200, 1)
		})
	},
	"has workers that each meet the limit, and wait": func(s *script) {
		s.times(10, func(round int, _ filler) {
			s.times(40, func(_ int, f filler) { s.call(f(fmt.Sprintf("GET /items/%d#", round)), 429, 0.25, wait30) })
			s.now = s.now.Add(21 * time.Second)
			s.times(40, func(_ int, f filler) { s.call(f(fmt.Sprintf("GET /items/%d#", round)), 200, 0.25) })
		})
	},
	"waits for a limited route, and uses the others": func(s *script) {
		s.times(10, func(_ int, f filler) {
			s.call(f("GET /search?q=#"), 429, 1, wait30)
			s.times(30, func(_ int, f filler) { s.call(f("GET /items/#"), 200, 1) })
			s.call(f("GET /search?q=#"), 200, 1)
		})
	},
	"looks before it creates": func(s *script) {
		s.times(200, func(_ int, f filler) {
			s.call(f("HEAD /buckets/#"), 404, 1)
			s.call(f("PUT /buckets/#"), 200, 1)
		})
	},
	"looks for all, and then creates all": func(s *script) {
		s.times(200, func(_ int, f filler) { s.call(f("GET /users/by-mail/u#@example.com"), 404, 2) })
		s.times(200, func(_ int, f filler) { s.call("POST /users", 200, 2, f(`"body_hash":"b#"`)) })
	},
	"deletes all, and then checks that all is gone": func(s *script) {
		s.times(45, func(_ int, f filler) { s.call(f("DELETE /drafts/#"), 204, 1) })
		s.now = s.now.Add(20 * time.Minute)
		s.times(45, func(_ int, f filler) { s.call(f("GET /drafts/#"), 404, 1) })
	},
	"confirms on a route of its own": func(s *script) {
		steps := []string{
			"POST /confirmations", "POST /projects/#/confirm-delete", "DELETE /confirmations/9#",
			"POST /projects/#/purge", "DELETE /v2/projects/#/",
		}
		s.times(16, func(i int, f filler) {
			s.call(f("DELETE /projects/#"), 202, 2, f(`"token_issued":"token-#"`))
			s.call(f(steps[i%len(steps)]), 200, 60, f(`"confirmation_token":"token-#"`))
		})
	},
	"is asked to confirm only some deletions": func(s *script) {
		s.times(80, func(i int, f filler) {
			if i%2 == 0 {
				s.call(f("DELETE /projects/#"), 202, 2, f(`"token_issued":"token-#"`))
				s.call(f("DELETE /projects/#"), 204, 2000, f(`"confirmation_token":"token-#"`))
			} else {
				s.call(f("DELETE /projects/#"), 204, 2000)
			}
		})
	},
	"sends heartbeats, and opens sessions": func(s *script) {
		s.times(100, func(_ int, f filler) {
			s.call("POST /workers/7/beat", 204, 10, `"body_hash":"alive"`)
			s.call("POST /sessions", 201, 10, f(`"body_hash":"same","idempotency_key":"key-#"`))
		})
	},
	"waits for a person to sign in": func(s *script) {
		s.times(40, func(int, filler) {
			s.call("POST /oauth/device", 400, 65, `"body_hash":"same","error_code":"authorization_pending"`)
		})
	},
}

// careless break the contract in ways that the logs from the field do not.
var careless = map[string]func(s *script){
	"stale_writes": func(s *script) {
		s.times(30, func(_ int, f filler) {
			s.times(3, func(int, filler) { s.call(f("PATCH /projects/#"), 409, 70) })
			s.call("GET /projects/7", 200, 1)
		})
	},
	"failing_calls": func(s *script) { // every three hours
		s.times(2, func(int, filler) { s.call("GET /charges", 200, 1) })
		s.times(9, func(int, filler) {
			for _, card := range []string{"a", "b"} {
				s.call("POST /charges", 402, 3*1800, permanent, `"body_hash":"`+card+`"`)
			}
		})
	},
	"ignores_rate_limit": func(s *script) {
		s.call("GET /items", 200, 1, fmt.Sprintf(`"ratelimit_remaining":"0","ratelimit_reset":"%d"`, s.now.Unix()+600))
		s.times(50, func(_ int, f filler) { s.call(f("GET /items/#"), 403, 8, `"ratelimit_remaining":"0"`) })
	},
	"invented_ids": func(s *script) { // after a day of good work, in one burst
		s.times(500, func(_ int, f filler) { s.call(f("GET /projects/#"), 200, 120) })
		s.times(60, func(_ int, f filler) { s.call(f("GET /projects/9#"), 404, 0.3) })
	},
}

func TestAgentsThatBreakTheContractAndTheirWellBehavedTwins(t *testing.T) {
	needs.Long(t)
	end := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	service := servertest.Start(t, end)
	var log strings.Builder
	for _, agents := range []map[string]func(*script){wellBehaved, careless} {
		for name, play := range agents {
			play(&script{&log, name, morning})
		}
	}
	if result := service.Post(log.String()); result.Rejected > 0 {
		t.Fatalf("%+v", result)
	}
	for _, name := range []string{"all-requests-fail", "broken-contracts"} {
		service.Post(servertest.Gunzip(t, "../testdata/field/"+name+".log.gz"), "X-Service", name)
	}
	service.Refresh()

	query := alerts.BacktestQuery{Range: metrics.Range{To: end}, Phase: rules.Steady}
	history, err := alerts.NewMonitor(service.DB, alerts.DefaultConfig()).Backtest(t.Context(), query)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, a := range history {
		// Some delete enough to be taken for the start of a loop.
		if a.AgentID != "" && a.WarningAt != nil && (a.Rule != rules.RunawayLoop || a.Severity == rules.Critical) {
			got[a.AgentID] += string(a.Rule)
			t.Log(a.Summary, a.Confidence)
		}
	}
	want := map[string]string{
		"guess-bot": "invented_ids", "conflict-bot": "failing_calls", "dup-bot": "duplicate_writes",
		"limit-bot": "ignores_rate_limit", "permanent-bot": "failing_calls", "scope-bot": "token_misuse",
		"skip-bot": "skipped_confirmation",
	}
	for rule := range careless {
		want[rule] = rule
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("warnings:\n%s", diff)
	}
}
