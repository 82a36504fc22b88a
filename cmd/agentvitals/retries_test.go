package main

import (
	"testing"

	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestRetriesPrintsTheGaps(t *testing.T) {
	service := servertest.Start(t, today)
	service.Post(`
{"agent_id":"bot","time":"2026-12-31T10:00:00Z","request_id":"r1","method":"PUT","path":"/a","status":503}
{"agent_id":"bot","time":"2026-12-31T10:00:00.05Z","request_id":"r2","method":"PUT","path":"/a","status":503,"retry_count":1}
{"agent_id":"bot","time":"2026-12-31T10:00:02.55Z","request_id":"r3","method":"PUT","path":"/a","status":200}`)
	service.Refresh()
	retries := func(args ...string) outcome {
		return agentvitals(t, append([]string{"retries", "--server", service.URL}, args...)...)
	}

	retries("--agent", "bot").want(0, "Retries: 2.", "r1", "PUT /a", "50ms 2.5s (its retry count started over 1×)")
	retries("--agent", "bot", "--json").want(0, `"gap_seconds": 2.5`)
	retries("--agent", "nobody").want(0, "No retries")
	retries().want(2, "--agent")
}
