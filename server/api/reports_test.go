package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestReportsOnAnEmptyService(t *testing.T) {
	needs.Long(t)
	// It is still Sunday in UTC, and Monday in Seoul.
	s := servertest.Start(t, time.Date(2027, 1, 3, 20, 0, 0, 0, time.UTC))
	for _, c := range []struct {
		path   string
		status int
		text   string
	}{
		{"/weekly", 200, `"week": "2026-W52"`},
		{"/weekly?tz=Asia/Seoul&format=md", 200, "No requests were logged in 2026-W53"},
		{"/weekly?week=2027-W01", 400, "an ISO week that has begun"},
		{"/weekly?week=2025-W53", 400, "2025-W53"},
		{"/weekly?tz=../../etc/passwd", 400, "Asia/Seoul"},
		{"/weekly?format=pdf", 400, "html, md, csv, json"},
		{"/weekly?agent=bot", 400, "agent_id"},
		{"", 200, `{"reports":[]}`},
		{"/stored/2026-W52", 404, "report_not_stored"},
		{"/stored/2026-W52?agent_id=bot", 400, "invalid_parameter"},
	} {
		if reply := s.Do(http.MethodGet, "/v1/reports"+c.path, ""); reply.Status != c.status ||
			!strings.Contains(reply.Body, c.text) {
			t.Errorf("%s: got %d %s, want %d with %s", c.path, reply.Status, reply.Body, c.status, c.text)
		}
	}

	page := s.Do(http.MethodGet, "/v1/reports/weekly?format=html", "")
	if policy := page.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") ||
		page.Header.Get("Content-Type") != "text/html; charset=utf-8" {
		t.Errorf("got %v", page.Header)
	}
}
