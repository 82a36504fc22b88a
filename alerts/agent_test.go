package alerts

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/agentvitals/agentvitals/metrics"
)

func TestAgents(t *testing.T) {
	t.Parallel()
	s := start(t,
		"overrides: [{agent_id: quick, windows: {long: 2h}}, {agent_id: previewer, bands: {steady: {high: 0.6}}}]")
	confirmation := calls("small", "POST", 1, noon, 0)
	confirmation[0].token = 7
	s.send(established("stuck"), established("previewer"), established("quick"), established("gone"), confirmation,
		spread("stuck", 100, 50, noon), writes("previewer", 100, 50, noon.Add(-3*hour)), writes("quick", 100,
			50, noon.Add(-3*hour)),
		writes("stuck", 1, 0, noon), writes("wary", 100, 61, noon), writes("small", 11, 0, noon))
	list := func(q AgentQuery) (lines []string) {
		for _, a := range s.agents(q) {
			lines = append(lines, fmt.Sprintf("%s %s %s, %d counted: %s", a.AgentID, a.Phase, a.Band,
				a.Counts[metrics.Writes], a.StatusText()))
		}
		return lines
	}
	equal(t, "worst first, each by its own policy", list(AgentQuery{}), []string{
		"stuck steady 0–10%, 101 counted: critical",
		"wary exploration 30–60%, 100 counted: notice",
		"quick steady 0–10%, 100 counted: 0 of 20 writes",
		"small exploration 30–60%, 12 counted: 12 of 20 writes",
		"previewer steady 0–60%, 100 counted: healthy",
	})
	stuck := metrics.Filter{AgentID: "stuck"}
	equal(t, "flags look beyond a short range", list(AgentQuery{Filter: stuck, Range: metrics.Window(noon, hour)}),
		[]string{"stuck steady 0–10%, 1 counted: critical"})
	equal(t, "as of an earlier time", list(AgentQuery{
		Filter: stuck, Range: metrics.Window(noon, 10*day), At: noon.Add(-5 * day),
	}),
		[]string{"stuck settling 0–60%, 102 counted: 0 of 20 writes"})

	agent := s.agents(AgentQuery{Filter: stuck})[0]
	equal(t, "what is not visible goes by the whole service", agent.NotVisible,
		metrics.FieldTokenIssued|metrics.FieldIdempotencyKey|metrics.FieldBodyHash)
	text, err := json.Marshal(agent)
	s.must(err)
	var decoded Agent
	s.must(json.Unmarshal(text, &decoded))
	equal(t, "the agent after a trip through JSON", decoded, agent)
}

func TestARangeThatEndsLaterIsJudgedAsOfNow(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("bot"), loop("bot", noon))
	today := metrics.Range{From: noon.Add(-12 * hour), To: noon.Add(12 * hour)}
	equal(t, "its status", s.agents(AgentQuery{Range: today, Now: noon.Add(minute)})[0].Status, StatusCritical)
}

func TestANewVersionInheritsItsAgeAndItsHabits(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	s.send(established("acme/1.4"), loop("acme/1.4", noon.Add(-day)), loop("acme/1.5", noon),
		established("worker-1"), loop("worker-1", noon.Add(-day)), loop("worker-2", noon))
	var got []string
	for _, a := range s.agents(AgentQuery{Range: metrics.Window(noon, hour)}) {
		got = append(got, fmt.Sprint(a.AgentID, " ", a.Phase, " ", a.Status))
	}
	equal(t, "the agents", got, []string{"worker-2 exploration critical", "acme/1.5 steady healthy"})
}
