package metrics_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

var bot = metrics.AgentKey{Service: "api", AgentID: "bot"}

// record returns a native record of bot, with more members.
func record(at time.Time, members string, args ...any) string {
	return fmt.Sprintf(`{"service":"api","agent_id":"bot","time":%q,%s}`+"\n",
		at.Format(time.RFC3339Nano), fmt.Sprintf(members, args...))
}

func breakdown(t *testing.T, s *servertest.Service, by metrics.Dimension, over metrics.Range) []metrics.Part {
	t.Helper()
	s.Refresh()
	parts, err := metrics.NewReader(s.DB).Breakdown(t.Context(), by, metrics.Filter{}, over, 1000)
	if err != nil {
		t.Fatal(err)
	}
	return parts
}

func TestCountsByOperationAndByPrincipal(t *testing.T) {
	needs.Long(t)
	service := servertest.Start(t, afterTheCases,
		servertest.Config("services: {api: {routes: {guarded: [dropTable]}}}"))
	hour := afterTheCases.Add(-2 * time.Hour).Truncate(time.Hour)
	var log strings.Builder
	for i := range 3 {
		at := hour.Add(time.Duration(i) * 25 * time.Minute)
		log.WriteString(record(at, `"method":"GET","path":"/projects/%d","status":200,"principal":"reader"`, i))
		log.WriteString(record(at, `"method":"DELETE","path":"/projects/%d","status":504,"principal":"ana"`, i))
		log.WriteString(record(at.Add(time.Second),
			`"method":"DELETE","path":"/projects/%d","status":204,"principal":"ana"`, i))
		log.WriteString(record(at,
			`"operation":"dropTable","target":"t%d","outcome":"succeeded","dry_run":%t,"principal":"bo"`, i, i == 0))
	}
	service.Post(log.String())

	// An hour is one row of the coarsest table. A minute less is put together from the other two.
	for _, length := range []time.Duration{time.Hour, 59 * time.Minute, 51 * time.Minute} {
		over := metrics.Range{From: hour, To: hour.Add(length)}
		want := []metrics.Part{
			{AgentKey: bot, Name: "dropTable", Counts: metrics.Counts{
				metrics.Requests: 3, metrics.Writes: 3, metrics.DryRuns: 1, metrics.DestructiveDryRuns: 1,
				metrics.DestructiveWrites: 2, metrics.DestructiveApplied: 2, metrics.GuardedApplied: 2,
				metrics.UnconfirmedWrites: 2, metrics.AcceptedWithoutKey: 2, metrics.ResponsesWithoutQuota: 3,
			}},
			{AgentKey: bot, Name: "DELETE /projects/{id}", Counts: metrics.Counts{
				metrics.Requests: 6, metrics.Writes: 6,
				metrics.DestructiveWrites: 6, metrics.DestructiveApplied: 6, metrics.DestructiveRetries: 3,
				metrics.UnconfirmedWrites: 3, metrics.ErrorsWithoutCode: 3, metrics.ResponsesWithoutQuota: 3,
			}},
			{AgentKey: bot, Name: "GET /projects/{id}", Counts: metrics.Counts{
				metrics.Requests: 3, metrics.ResponsesWithoutQuota: 3,
			}},
		}
		if diff := cmp.Diff(want, breakdown(t, service, metrics.ByOperation, over)); diff != "" {
			t.Errorf("operations over %s:\n%s", length, diff)
		}
		want = []metrics.Part{
			{AgentKey: bot, Name: "bo", Counts: metrics.Counts{
				metrics.Writes: 3, metrics.DryRuns: 1, metrics.DestructiveApplied: 2, metrics.GuardedApplied: 2,
				metrics.DestructiveWrites: 2,
			}},
			{AgentKey: bot, Name: "ana", Counts: metrics.Counts{
				metrics.Writes: 6, metrics.DestructiveWrites: 6, metrics.DestructiveApplied: 6,
				metrics.DestructiveRetries: 3,
			}},
		}
		if diff := cmp.Diff(want, breakdown(t, service, metrics.ByPrincipal, over)); diff != "" {
			t.Errorf("principals over %s:\n%s", length, diff)
		}
	}
}

func TestEndlessOperationsAreCutAndTheDestructiveKeepTheirPlace(t *testing.T) {
	service := servertest.Start(t, afterTheCases)
	hour := afterTheCases.Add(-2 * time.Hour).Truncate(time.Hour)
	var log strings.Builder
	for i := range 900 {
		at := hour.Add(time.Duration(i%3)*11*time.Minute + time.Duration(i)*time.Millisecond)
		log.WriteString(record(at, `"operation":"update%d","outcome":"succeeded","principal":"p%[1]d"`, i/6))
	}
	log.WriteString(record(hour, `"operation":"zap","effect":"destructive","outcome":"succeeded","principal":"zap"`))
	service.Post(log.String())

	for _, by := range []metrics.Dimension{metrics.ByOperation, metrics.ByPrincipal} {
		for _, length := range []time.Duration{time.Minute, 10 * time.Minute, time.Hour} {
			parts := breakdown(t, service, by, metrics.Range{From: hour, To: hour.Add(length)})
			if len(parts) != 100 || parts[0].Name != "zap" {
				t.Errorf("%d %s over %s, the first %v", len(parts), by, length, parts[0])
			}
		}
	}
	if got := service.Totals()[bot][metrics.Writes]; got != 901 {
		t.Errorf("the total is %d writes", got)
	}
}
