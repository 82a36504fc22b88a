package main

import (
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agentvitals/agentvitals/internal/needs"
)

func TestATrickleOfPostsSharesInsertsAndLosesNothing(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	s, receiver := serveWatched(t, t.TempDir())
	lingering := func() []string {
		files, _ := filepath.Glob(filepath.Join(s.dataDir, "spool", "*.v2"))
		return files
	}
	var acknowledged uint64
	trickleUntilSomeLinger := func() {
		needs.Eventually(t, "posts linger", func() bool {
			s.must(http.MethodPost, "/v1/requests", `{"agent_id":"bot","method":"GET","path":"/","status":200}`)
			acknowledged++
			return len(lingering()) >= 3
		})
	}
	allAreCounted := func() bool { return s.requests()["bot"] == acknowledged }

	trickleUntilSomeLinger()
	if !strings.Contains(s.must(http.MethodGet, "/metrics", ""), "agentvitals_spool_bytes 0\n") {
		t.Error("posts that linger pass for an outage")
	}
	s.must(http.MethodGet, "/v1/backup", "")
	if left := lingering(); len(left) > 0 {
		t.Errorf("the backup lacks %v", left)
	}

	trickleUntilSomeLinger()
	s.must(http.MethodPost, "/v1/requests", loop("cleanup-bot"))
	receiver.await("runaway_loop firing critical cleanup-bot")
	needs.Eventually(t, "what came before the loop is counted", allAreCounted)

	trickleUntilSomeLinger()
	_ = s.signal(syscall.SIGKILL)
	s.start()
	needs.Eventually(t, "all is counted after a kill", allAreCounted)
}
