package main

import (
	"testing"

	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestUnresolvedSaysWhatIsSafeToDoNext(t *testing.T) {
	service := servertest.Start(t, today)
	service.Post(`
{"agent_id":"shopper","time":"2026-12-31T10:00:00Z","request_id":"r1","trace_id":"t1","method":"POST","path":"/charges","status":201}
{"agent_id":"shopper","time":"2026-12-31T10:00:01Z","request_id":"r2","trace_id":"t1","method":"POST","path":"/ship/\u001b[2J","status":429}
{"agent_id":"refunder","time":"2026-12-31T11:00:00Z","request_id":"r3","method":"POST","path":"/refunds","status":0,"idempotency_key":"k"}
{"agent_id":"refunder","time":"2026-12-31T11:00:05Z","request_id":"r4","method":"POST","path":"/refunds","status":504,"idempotency_key":"k"}`)
	unresolved := func(args ...string) outcome {
		return agentvitals(t, append([]string{"unresolved", "--server", service.URL}, args...)...)
	}

	unresolved().want(0,
		"refunder on default", "2026-12-31T11:00:00Z  POST /refunds  no response  (r3)", "2  r3 r4",
		"Resend POST /refunds with the same idempotency key",
		"last confirmed  2026-12-31T10:00:00Z  POST /charges  201  (r1)",
		`Resume at POST /ship/\x1b[2J. Do not send POST /charges again: it succeeded.`)
	unresolved("--limit", "1").want(0, "refunder", "There are more")
	unresolved("--agent", "refunder", "--json").want(0, `"kind": "uncertain_outcome"`,
		`"next_step": "resend_with_same_key"`, `"next": null`)
	unresolved("--from", "30m").want(0, "No unresolved writes")
	unresolved("--limit", "0").want(2, "a number from 1 to 1000")
}
