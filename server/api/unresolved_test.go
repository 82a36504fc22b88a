package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestUnresolvedPagesAndRefusesBadParameters(t *testing.T) {
	service := servertest.Start(t, time.Date(2026, 3, 11, 12, 0, 0, 0, time.UTC))
	service.Post(`
{"agent_id":"bot","time":"2026-03-11T10:00:00Z","method":"DELETE","path":"/a","status":502}
{"agent_id":"bot","time":"2026-03-11T10:00:00Z","method":"DELETE","path":"/b","status":502}`)

	var first, second api.UnresolvedPage
	if service.Get("/v1/unresolved?limit=1", &first); first.Next == nil {
		t.Fatalf("no second page follows %+v", first)
	}
	service.Get("/v1/unresolved?limit=1&cursor="+*first.Next, &second)
	if len(second.Unresolved) != 1 || second.Next != nil ||
		second.Unresolved[0].Failed.Path == first.Unresolved[0].Failed.Path {
		t.Errorf("got %+v and then %+v", first, second)
	}
	if reply := service.Do(http.MethodGet, "/v1/unresolved?agent_id=nobody",
		""); reply.Body != `{"unresolved":[],"next":null}` {
		t.Errorf("an agent with none: %s", reply.Body)
	}
	for path, parameter := range map[string]string{"/v1/unresolved?cursor=x": "cursor", "/v1/retries": "agent_id"} {
		if reply := service.Do(http.MethodGet, path, ""); reply.Status != http.StatusBadRequest ||
			!strings.Contains(reply.Body, parameter) {
			t.Errorf("%s: %d %s", path, reply.Status, reply.Body)
		}
	}
}
