package server_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/api"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestEachWeeksReportIsStoredAndAnnouncedOnce(t *testing.T) {
	needs.Long(t)
	heard := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- string(body)
	}))
	defer receiver.Close()
	configuration := func(scheduled bool) string {
		return fmt.Sprintf("reports: {scheduled: %t, time_zone: Asia/Seoul}\nreceivers: [{name: ops, type: webhook, "+
			"url: %q}]", scheduled, receiver.URL)
	}
	seoul := func(text string) time.Time {
		at, err := time.Parse("2006-01-02 15:04 -07", text+" +09")
		if err != nil {
			t.Fatal(err)
		}
		return at
	}
	s := servertest.Start(t, seoul("2026-12-02 12:00"), servertest.Config(configuration(true)))
	logRequest := func(at string) {
		s.Post(fmt.Sprintf(`{"time":%q,"agent_id":"bot","method":"GET","path":"/","status":200}`,
			seoul(at).Format(time.RFC3339)))
	}
	var page api.ReportsPage
	wantStored := func(at string, want ...string) {
		t.Helper()
		s.SetNow(seoul(at))
		if err := s.Server.ProduceReports(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.Get("/v1/reports", &page)
		var weeks []string
		for _, r := range page.Reports {
			weeks = append(weeks, r.Name[5:])
		}
		if !slices.Equal(weeks, want) {
			t.Fatalf("at %s the stored reports are %v, want %v", at, weeks, want)
		}
	}

	// It is installed on Wednesday of week 49, and given older logs too.
	logRequest("2026-11-25 12:00")
	logRequest("2026-12-01 12:00")
	s.Refresh()
	wantStored("2026-12-02 12:00")
	wantStored("2026-12-07 05:59")

	// The report waits for the counts.
	logRequest("2026-12-06 23:59")
	wantStored("2026-12-07 06:00")
	s.Refresh()
	wantStored("2026-12-07 06:01", "W49")
	file := page.Reports[0].File(reports.HTML)
	message := <-heard
	for _, want := range []string{"2026-W49", "1 agent made 2 requests", s.URL + file.URL, file.SHA256} {
		if !strings.Contains(message, want) {
			t.Errorf("%q is not in %s", want, message)
		}
	}

	// Neither a late log changes it, nor a crash that came before it was noted as announced.
	logRequest("2026-12-05 12:00")
	s.Refresh()
	shards, err := s.DB.Shards(t.Context())
	if err == nil {
		err = shards[0].Exec(t.Context(), "DELETE FROM report_events WHERE event = 'announced'")
	}
	if err != nil {
		t.Fatal(err)
	}
	wantStored("2026-12-07 09:00", "W49")
	if body := s.Do(http.MethodGet, file.URL, "").Body; fmt.Sprintf("%x", sha256.Sum256([]byte(body))) != file.SHA256 ||
		!strings.Contains(body, "made 2 requests") {
		t.Errorf("the stored report has changed:\n%s", body)
	}

	// It is down on two Mondays. After the start, shippers get time to catch up.
	s.SetNow(seoul("2026-12-22 12:00"))
	s.Restart()
	wantStored("2026-12-22 12:01", "W49")
	wantStored("2026-12-22 12:10", "W51", "W50", "W49")

	// The weeks for which it was turned off are not made up for.
	turn := func(on bool) {
		if err := s.Server.Reload(func() (config.File, error) {
			return config.Parse("test.yml", []byte(configuration(on)), func(*config.File) {})
		}); err != nil {
			t.Fatal(err)
		}
	}
	turn(false)
	wantStored("2026-12-23 12:00", "W51", "W50", "W49")
	wantStored("2026-12-28 12:00", "W51", "W50", "W49")
	turn(true)
	wantStored("2026-12-29 12:00", "W51", "W50", "W49")
	wantStored("2027-01-04 06:00", "W53", "W51", "W50", "W49")

	var queued api.DeliveriesPage
	s.Get("/v1/deliveries?from=60d", &queued)
	if len(queued.Deliveries) != 4 {
		t.Errorf("four reports gave these messages: %+v", queued.Deliveries)
	}
}

func TestAReportOnDemandAboutTooManyAgentsIsRefused(t *testing.T) {
	needs.Long(t)
	t.Parallel()
	service := servertest.Start(t, time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC))
	if err := service.DB.Exec(t.Context(), `INSERT INTO lifetimes (service, agent_id, first_request, last_request)
		SELECT 'api', toString(number), '2026-03-10 11:00:00', '2026-03-10 11:00:00' FROM numbers(10001)`); err != nil {
		t.Fatal(err)
	}
	const path = "/v1/reports/weekly?week=2026-W11"
	if reply := service.Do(http.MethodGet, path, ""); !strings.Contains(reply.Body, "at most 10000 agents") {
		t.Errorf("for all: %d %.200s", reply.Status, reply.Body)
	}
	if reply := service.Do(http.MethodGet, path+"&agents=99*", ""); reply.Status != http.StatusOK {
		t.Errorf("for a few: %d %.200s", reply.Status, reply.Body)
	}
}
