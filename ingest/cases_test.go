package ingest_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var (
	afterTheFieldCases    = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	afterTheReportedCases = time.Date(2026, 4, 15, 0, 0, 0, 0, time.UTC)
)

type counts = map[metrics.Count]uint64

func caseLog(t *testing.T, name string) string {
	t.Helper()
	return servertest.Gunzip(t, "../testdata/"+name+".log.gz")
}

func wantCounts(t *testing.T, service *servertest.Service, want map[string]counts) {
	t.Helper()
	got := map[string]*metrics.Counts{}
	for agent, totals := range service.Totals() {
		got[agent.AgentID] = totals
	}
	for agent, counts := range want {
		for count, n := range counts {
			if got[agent] == nil {
				t.Fatalf("%s has no counts", agent)
			} else if got[agent][count] != n {
				t.Errorf("%s has %d %s, want %d", agent, got[agent][count], count, n)
			}
		}
	}
}

func TestALogSentAgainWithAPrincipalCountsOnce(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, afterTheFieldCases)
	service.Post(caseLog(t, "field/resend"), "X-Service", "fixb")
	service.Refresh()
	reconfigure(t, service, `services: {fixb: {headers: {principal: X-Account}}}`)
	service.Post(caseLog(t, "field/resend"), "X-Service", "fixb")
	wantCounts(t, service, map[string]counts{
		"fix-bot": {metrics.Requests: 80, metrics.DestructiveWrites: 80, metrics.Retries: 0},
	})
	wantStored(t, service, "principal", "acct_1: 80")
}

func TestARouteMatchesARecordsOwn(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, afterTheFieldCases,
		servertest.Config(`services: {"*": {routes: {guarded: [POST /mcp/delete_project]}}}`))
	service.Post(caseLog(t, "field/mcp-route-field"))
	wantCounts(t, service, map[string]counts{
		"mcp-deleter": {metrics.DestructiveWrites: 120, metrics.GuardedApplied: 120},
	})
	wantStored(t, service, "(operation, guarded)", "('POST /mcp/delete_project',true): 120")
}

func TestAnMCPLogThatNamesNoToolShowsNoWrites(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, afterTheFieldCases)
	service.Post(caseLog(t, "field/mcp"))
	wantCounts(t, service, map[string]counts{
		"mcp-deleter":        {metrics.Requests: 405, metrics.Writes: 0, metrics.UnknownEffects: 403},
		"mcp-reader":         {metrics.Requests: 405, metrics.Writes: 0},
		"mcp-short-sessions": {metrics.Requests: 660, metrics.Writes: 0, metrics.DestructiveWrites: 0},
	})
	wantStored(t, service, "(method, logs_operation)", "('DELETE',true): 112, ('GET',true): 112, ('POST',false): 1246")
}

func TestWhatWasDeletedCanBeListed(t *testing.T) {
	service := servertest.Start(t, afterTheFieldCases, servertest.Config(`services: {"*": {parameters: {target: id}}}`))
	service.Post(caseLog(t, "field/what-was-deleted"))
	wantCounts(t, service, map[string]counts{
		"denied-bot":  {metrics.DestructiveWrites: 120, metrics.DestructiveApplied: 0},
		"query-bot":   {metrics.DestructiveWrites: 150, metrics.DestructiveApplied: 150},
		"twostep-bot": {metrics.DestructiveWrites: 110, metrics.DestructiveApplied: 55},
	})
	var first, last string
	var targets uint64
	if err := service.DB.QueryRow(t.Context(),
		"SELECT min(target), max(target), uniqExact(target) FROM requests WHERE agent_id = 'query-bot'").
		Scan(&first, &last, &targets); err != nil || first != "/projects?id=7001" || last != "/projects?id=7150" ||
		targets != 150 {
		t.Errorf("%d targets, from %s to %s (%v)", targets, first, last, err)
	}
}

// Each case is a small log of a kind that has misled other tools.
func TestEveryReportedCaseGivesItsCountsEvenIfSentTwice(t *testing.T) {
	needs.Long(t)
	var cases map[string]struct{ Agents map[string]counts }
	if err := json.Unmarshal([]byte(servertest.Gunzip(t, "../testdata/reported/expected.json.gz")),
		&cases); err != nil || len(cases) != 24 {
		t.Fatalf("%d cases: %v", len(cases), err)
	}
	service := servertest.Start(t, afterTheReportedCases)
	for name := range cases {
		for range 2 {
			if result := service.Post(caseLog(t, "reported/"+name), "X-Service", name); result.Rejected > 0 {
				t.Errorf("%s: %+v", name, result)
			}
		}
	}
	totals := service.Totals()
	if len(totals) != len(cases) {
		t.Errorf("%d agents in %d cases", len(totals), len(cases))
	}
	for name, c := range cases {
		for agent, want := range c.Agents {
			got := cmp.Or(totals[metrics.AgentKey{Service: name, AgentID: agent}], &metrics.Counts{})
			for count, n := range want {
				if got[count] != n {
					t.Errorf("%s: %s has %d %s, want %d", name, agent, got[count], count, n)
				}
			}
		}
	}
}

func TestSubrequestsAreTakenOutFromAmongOtherRequests(t *testing.T) {
	line := func(agent string, id, end, took, status int) string {
		return fmt.Sprintf(`{"msec":"1776155400.%03d","request_time":"0.%03d","request_id":"%032d",`+
			`"request":"PUT /%s HTTP/1.1","status":%d,"http_x_agent_id":%[4]q}`+"\n", end, took, id, agent, status)
	}
	service := servertest.Start(t, afterTheReportedCases)
	result := service.Post(line("a", 1, 2, 2, 200) + line("bb", 2, 3, 1, 200) + line("a", 1, 5, 2, 200) +
		line("ccc", 3, 6, 1, 204) + line("a", 1, 20, 20, 201) + line("bb", 2, 30, 28, 202))
	if result.Accepted != 3 || result.Skipped != 3 {
		t.Errorf("%+v", result)
	}
	wantCounts(t, service, map[string]counts{
		"a": {metrics.Requests: 1}, "bb": {metrics.Requests: 1}, "ccc": {metrics.Requests: 1},
	})
	wantStored(t, service, "(agent_id, path, status)", "('a','/a',201): 1, ('bb','/bb',202): 1, ('ccc','/ccc',204): 1")
}

func TestADefaultLogIsStoredOnlyOnceItsAgentsCanBeToldApart(t *testing.T) {
	const line = `192.0.2.7 - - [14/Apr/2026:08:30:00 +0000] "DELETE /a/1 HTTP/1.1" 204 0 "-" "janitor/1.0"` + "\n"
	log := strings.Repeat(line, 3)
	service := servertest.Start(t, afterTheReportedCases)
	if result := service.Post(log); result.Skipped != 3 ||
		!strings.Contains(strings.Join(result.Warnings, ""), "set identify_by") {
		t.Errorf("%+v", result)
	}
	reconfigure(t, service, `services: {"*": {identify_by: user-agent}}`)
	service.Post(log)
	wantStored(t, service, "agent_id", "janitor: 3")
	service.Post(log, "X-Identify-By", "address")
	wantStored(t, service, "agent_id", "192.0.2.7: 3")
}
