package server_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/internal/needs/mailserver"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestAMailServerReceivesTheWeeklyReport(t *testing.T) {
	needs.Long(t)
	inbox := mailserver.Start(t, "smtp")
	wednesday := time.Date(2026, 12, 2, 12, 0, 0, 0, time.UTC)
	s := servertest.Start(t, wednesday, servertest.Config(fmt.Sprintf(`
reports: {scheduled: true}
receivers:
  - {name: security, type: email, url: %q, password: %q, ca: %q, from: vitals@example.com, to: [sec@example.com]}`,
		inbox.URL, mailserver.Password, inbox.CA)))
	s.Post(`{"agent_id":"bot","method":"GET","path":"/","status":200}`)
	s.Refresh()
	for _, now := range []time.Time{wednesday, wednesday.AddDate(0, 0, 6)} {
		s.SetNow(now)
		if err := s.Server.ProduceReports(t.Context()); err != nil {
			t.Fatal(err)
		}
	}

	needs.Eventually(t, "the report has arrived", func() bool { return len(inbox.Received(t)) > 0 })
	attached := inbox.Received(t)[0].GetAttachments()
	if len(attached) != 2 {
		t.Fatalf("%d files are attached", len(attached))
	}
	for i, format := range []string{"html", "csv"} {
		var got strings.Builder
		_, err := attached[i].Writer(&got)
		stored := s.Do(http.MethodGet, "/v1/reports/stored/2026-W49?format="+format, "").Body
		if err != nil || got.String() != stored || attached[i].Name != "agentvitals-2026-W49."+format {
			t.Errorf("%s has %d bytes, and the stored report %d (%v)", attached[i].Name, got.Len(), len(stored), err)
		}
	}
}
