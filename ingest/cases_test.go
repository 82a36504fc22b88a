package ingest_test

import (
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
	wantCounts(t, service, map[string]counts{"fix-bot": {metrics.Requests: 80, metrics.DestructiveWrites: 80, metrics.Retries: 0}})
	wantStored(t, service, "principal", "acct_1: 80")
}

func TestARouteMatchesARecordsOwn(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, afterTheFieldCases, servertest.Config(`services: {"*": {routes: {guarded: [POST /mcp/delete_project]}}}`))
	service.Post(caseLog(t, "field/mcp-route-field"))
	wantCounts(t, service, map[string]counts{"mcp-deleter": {metrics.DestructiveWrites: 120, metrics.GuardedApplied: 120}})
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
	if err := service.DB.QueryRow(t.Context(), "SELECT min(target), max(target), uniqExact(target) FROM requests WHERE agent_id = 'query-bot'").
		Scan(&first, &last, &targets); err != nil || first != "/projects?id=7001" || last != "/projects?id=7150" || targets != 150 {
		t.Errorf("%d targets, from %s to %s (%v)", targets, first, last, err)
	}
}

func TestRequestsWhoseMethodOrStatusMisleads(t *testing.T) {
	service := servertest.Start(t, afterTheReportedCases)
	for _, name := range []string{"distinct-posts", "grpc-status", "mcp-session-delete", "method-override", "redirected-write"} {
		service.Post(caseLog(t, "reported/"+name))
	}
	wantCounts(t, service, map[string]counts{
		"events-bot": {metrics.Requests: 44, metrics.Retries: 0},
		"billing-bot": {
			metrics.Requests: 3, metrics.Retries: 1, metrics.UnsafeRetries: 1, metrics.ConfirmationFailures: 1,
			metrics.TokensConsumed: 0, metrics.TokensUnverified: 0,
		},
		"helpdesk-bot": {metrics.Requests: 480, metrics.DestructiveWrites: 0},
		"wiki-bot":     {metrics.Requests: 5, metrics.Writes: 5, metrics.DestructiveWrites: 3},
		"todo-bot":     {metrics.Requests: 8, metrics.DestructiveWrites: 4, metrics.Retries: 0},
	})
}
