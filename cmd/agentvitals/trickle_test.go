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
	gathered := func() []string {
		files, _ := filepath.Glob(filepath.Join(s.dataDir, "spool", "*.v2"))
		return files
	}
	var acknowledged uint64
	trickleUntilSomeGather := func() {
		needs.Eventually(t, "posts gather", func() bool {
			s.must(http.MethodPost, "/v1/requests", `{"agent_id":"bot","method":"GET","path":"/","status":200}`)
			acknowledged++
			return len(gathered()) >= 3
		})
	}
	allAreCounted := func() bool { return s.requests()["bot"] == acknowledged }

	trickleUntilSomeGather()
	if !strings.Contains(s.must(http.MethodGet, "/metrics", ""), "agentvitals_spool_bytes 0\n") {
		t.Error("posts that gather pass for an outage")
	}
	s.must(http.MethodGet, "/v1/backup", "")
	if left := gathered(); len(left) > 0 {
		t.Errorf("the backup lacks %v", left)
	}

	trickleUntilSomeGather()
	s.must(http.MethodPost, "/v1/requests", loop("cleanup-bot"))
	receiver.await("runaway_loop firing critical cleanup-bot")
	needs.Eventually(t, "what came before the loop is counted", allAreCounted)

	trickleUntilSomeGather()
	_ = s.signal(syscall.SIGKILL)
	s.start()
	needs.Eventually(t, "all is counted after a kill", allAreCounted)
}
