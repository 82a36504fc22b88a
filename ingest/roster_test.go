package ingest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/agentvitals/agentvitals/ingest"
	"github.com/agentvitals/agentvitals/internal/health"
	"github.com/agentvitals/agentvitals/internal/needs"
	"github.com/agentvitals/agentvitals/server/servertest"
)

// flood returns one read each of the ids from up to to.
func flood(from, to int) string {
	var log strings.Builder
	for i := from; i < to; i++ {
		log.WriteString(record(fmt.Sprint("flood-", i), atNoon+`,"method":"GET","request_id":"r"`))
	}
	return log.String()
}

func TestARealAgentIsCountedAndJudgedDuringAFloodOfIDs(t *testing.T) {
	needs.Long(t)
	limit, service := ingest.DefaultLimits().AgentsPerService, servertest.Start(t, noon)
	if result := service.Post(flood(0, limit)); len(result.Warnings)+len(service.Server.Health().Problems()) > 0 {
		t.Errorf("at the limit: %+v", result)
	}
	for i := range 6 {
		deletes := ""
		for n := range max(1, 30*i) {
			deletes += record("real", atNoon+fmt.Sprintf(`,"method":"DELETE","path":"/p/%d-%d"`, i, n))
		}
		post := flood(limit+10*i, limit+10*i+10) + deletes
		service.Post(post)
		if result := service.Post(post); result.Rejected > 0 ||
			!strings.Contains(fmt.Sprint(result.Warnings), "limits.agents_per_service") {
			t.Errorf("past the limit: %+v", result)
		}
	}
	wantStored(t, service, "if(agent_id LIKE 'flood-%', 'flood', concat(agent_id, ' ', left(sent_agent_id, 5)))",
		fmt.Sprintf("(other agents) flood: 60, flood: %d, real : 451", limit))
	if problems := service.Server.Health().Problems(); len(problems) != 1 || problems[0].Cause != health.CapReached ||
		problems[0].Service != "default" {
		t.Errorf("the board says %+v", problems)
	}
	service.Evaluate(noon.Add(1e9))
	if alerts := service.Do(http.MethodGet, "/v1/alerts?agent_id=real", "").Body; !strings.Contains(alerts,
		"runaway_loop") {
		t.Errorf("the real agent's alerts are %s", alerts)
	}
}

func TestAFloodOfBusierIDsIsBoundedAndLosesNothing(t *testing.T) {
	service := servertest.Start(t, noon, servertest.Config("limits: {agents_per_service: 5}"))
	var log strings.Builder
	for id := range 50 {
		log.WriteString(strings.Repeat(record(fmt.Sprint("busy-", id), ""), 20))
	}
	service.Post(log.String())
	wantStored(t, service, "agent_id = '(other agents)'", "0: 400, 1: 600")
}

func TestAnAgentThatOnlyReadsEarnsItsPlaceByComingBack(t *testing.T) {
	service := servertest.Start(t, noon, servertest.Config("limits: {agents_per_service: 5}"))
	service.Post(flood(0, 5))
	for range 3 {
		service.Post(record("reader", `,"method":"GET"`))
	}
	wantStored(t, service, "if(agent_id LIKE 'flood-%', 'flood', agent_id)", "(other agents): 1, flood: 5, reader: 2")
}

func TestTheLimitOnServicesIsReported(t *testing.T) {
	service := servertest.Start(t, noon, servertest.Config("limits: {services: 1}"))
	result := service.Post(record("bot", "") + record("bot", `,"service":"other"`))
	if problems := fmt.Sprint(service.Server.Health().Problems()); result.Rejected != 1 ||
		!strings.Contains(problems, "limits.services") {
		t.Errorf("%+v, and the board says %s", result, problems)
	}
}
