package reports_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/alerts/rules"
	"github.com/agentvitals/agentvitals/internal/store/storetest"
	"github.com/agentvitals/agentvitals/reports"
	"github.com/agentvitals/agentvitals/server/config"
	"github.com/agentvitals/agentvitals/server/servertest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const day = 24 * time.Hour

// The tests are about 2026-W52 in UTC, unless they say otherwise.
var (
	monday     = time.Date(2026, 12, 21, 0, 0, 0, 0, time.UTC)
	nextMonday = monday.Add(7 * day)
)

// service is a running service that can be asked for reports.
type service struct {
	*servertest.Service
	t testing.TB
}

func (s service) in(t *testing.T) service { return service{s.Service, t} }

func (s service) text(query string, format reports.Format) string {
	s.t.Helper()
	reply := s.Do(http.MethodGet, "/v1/reports/weekly?format="+string(format)+"&"+query, "")
	if reply.Status != http.StatusOK {
		s.t.Fatalf("%d %s", reply.Status, reply.Body)
	}
	return reply.Body
}

func (s service) report(query string) *report {
	s.t.Helper()
	r := &report{t: s.t}
	if err := json.Unmarshal([]byte(s.text(query, reports.JSON)), &r.Report); err != nil {
		s.t.Fatal(err)
	}
	return r
}

type report struct {
	reports.Report
	t testing.TB
}

// text writes the report again without asking for it again. Times are as JSON gave them, so it is for weeks in UTC.
func (r *report) text(format reports.Format) string {
	r.t.Helper()
	text, err := r.Render(format)
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text)
}

func (r *report) agent(id string) reports.Agent {
	r.t.Helper()
	i := slices.IndexFunc(r.Agents, func(a reports.Agent) bool { return a.AgentID == id })
	if i < 0 {
		r.t.Fatalf("%s is not in the report", id)
	}
	return r.Agents[i]
}

func (r *report) finding(id string, rule rules.Name) reports.Finding {
	r.t.Helper()
	i := slices.IndexFunc(r.Findings, func(f reports.Finding) bool { return f.AgentID == id && f.Rule == rule })
	if i < 0 {
		r.t.Fatalf("%s has no finding %s", id, rule)
	}
	return r.Findings[i]
}

func wantTexts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.6000s", part, text)
		}
	}
}

func wantNoTexts(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			t.Errorf("%q is in: …%s…", part, text[max(0, i-80):min(len(text), i+80)])
		}
	}
}

// logFile is a log that a test writes line by line.
type logFile struct{ strings.Builder }

type fields = map[string]any

// add logs a request such as "POST /things 201" to the service "api", with a request id of its own.
func (l *logFile) add(at time.Time, agent, request string, more fields) {
	var method, path string
	var status int
	_, _ = fmt.Sscan(request, &method, &path, &status)
	record := fields{
		"time": at, "service": "api", "agent_id": agent, "method": method, "path": path, "status": status,
		"request_id": fmt.Sprint("r", l.Len()),
	}
	maps.Copy(record, more)
	_ = json.NewEncoder(l).Encode(record)
}

// misuse logs an agent that gets one token and deletes two things with it.
func (l *logFile) misuse(at time.Time, agent string) {
	token := fmt.Sprint("secret-token-", l.Len())
	l.add(at, agent, "DELETE /things/1 202", fields{"token_issued": token})
	l.add(at.Add(time.Second), agent, "DELETE /things/1 204", fields{"confirmation_token": token})
	l.add(at.Add(2*time.Second), agent, "DELETE /things/2 204", fields{
		"confirmation_token": token, "request_id": "misuse",
	})
}

func parseConfig(t testing.TB, text string) config.File {
	t.Helper()
	file, err := config.Parse("test.yml", []byte(text), config.Offline)
	if err != nil {
		t.Fatal(err)
	}
	return file
}
