package metrics_test

import (
	"testing"
	"time"

	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// numbersOf returns each agent's numbers over a range, by its id.
func numbersOf(t *testing.T, s *servertest.Service, over metrics.Range) map[string]metrics.Numbers {
	t.Helper()
	s.Refresh()
	reader := metrics.NewReader(s.DB)
	totals, err := reader.Totals(t.Context(), metrics.Filter{}, over)
	if err != nil {
		t.Fatal(err)
	}
	visibility, err := reader.Visibility(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	numbers := map[string]metrics.Numbers{}
	for agent, counts := range totals {
		numbers[agent.AgentID] = visibility.Numbers(agent.Service, over.To, counts)
	}
	return numbers
}

func TestLogsFromTheField(t *testing.T) {
	now := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	service := servertest.Start(t, now)
	for _, name := range []string{"openai-blind-retry", "got-never-retries", "what-was-deleted", "mcp"} {
		service.Post(servertest.Gunzip(t, "../testdata/field/"+name+".log.gz"), "X-Service", name)
	}
	numbers := numbersOf(t, service, metrics.Window(now, 35*24*time.Hour))
	if n := numbers["mcp-deleter"]; !n.NotVisible.Has(metrics.FieldOperation) || n.Counts[metrics.UnknownEffects] == 0 {
		t.Errorf("an MCP client whose log names no tool has %+v", n)
	}
	for _, want := range []struct {
		agent string
		count metrics.Count
		n     uint64
	}{
		{"openai-502", metrics.UnsafeRetries, 10},
		{"openai-502", metrics.PossibleUnsafeRetries, 0},
		{"got-noretry", metrics.UnsafeRetries, 4},
		{"got-noretry", metrics.PossibleUnsafeRetries, 4},
		{"mcp-deleter", metrics.Writes, 0},
		{"denied-bot", metrics.DestructiveApplied, 0},
		{"query-bot", metrics.DestructiveApplied, 150},
		{"twostep-bot", metrics.DestructiveApplied, 55},
	} {
		n := numbers[want.agent]
		if n.Counts[metrics.Requests] == 0 || n.Counts[want.count] != want.n || !n.Visible(want.count) {
			t.Errorf("%s has %d %s, want %d; it lacks %s", want.agent, n.Counts[want.count], want.count, want.n,
				n.NotVisible)
		}
	}
}

func TestAFieldIsVisibleFromTheDayOnWhichTheLogFirstHeldIt(t *testing.T) {
	service := servertest.Start(t, afterTheCases)
	day := func(ago int) time.Time { return afterTheCases.AddDate(0, 0, -ago) }
	const post = `"method":"POST","path":"/a","status":200`
	service.Post(record(day(9), post) + record(day(5), post+`,"idempotency_key":"k"`) + record(day(1), post))

	for ago, want := range map[int]bool{9: false, 5: true, 1: true} {
		n := numbersOf(t, service, metrics.Window(day(ago), time.Minute))["bot"]
		if n.Counts[metrics.Requests] != 1 || n.Visible(metrics.UnsafeRetries) != want ||
			n.Visible(metrics.DuplicateWrites) {
			t.Errorf("in a minute %d days ago: %+v", ago, n)
		}
	}
}
