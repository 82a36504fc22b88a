package main

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/brake"
	"github.com/agentvitals/agentvitals/ingest/request"
	"github.com/agentvitals/agentvitals/internal/client"
	"github.com/agentvitals/agentvitals/simulate"
)

// heldInTheDemo is the one agent for which the demo's brake enforces.
const heldInTheDemo = "repo-archiver"

// addHeldLoop adds an agent that starts to delete in a loop as the live traffic starts, and is held ten seconds later.
// Call it once the history is loaded.
func addHeldLoop(fleet *simulate.Fleet, config *brake.Config, start time.Time) {
	loop := simulate.DeletesInALoop(time.Second / 5).Starting(start.Truncate(time.Minute))
	fleet.Agents = append(fleet.Agents, simulate.Agent{
		Service: simulate.Projects(), ID: heldInTheDemo, Since: start,
		Habits: simulate.Careful(0), Faults: []simulate.Fault{loop.Lasting(15 * time.Minute)},
	})
	config.Overrides = append(config.Overrides,
		brake.Override{Scope: alerts.Scope{AgentID: heldInTheDemo}, Settings: brake.Settings{Mode: brake.Enforce}})
}

// passGateway asks for a verdict on a simulated write, as a gateway would, and answers it with any refusal.
func passGateway(ctx context.Context, service *client.Client, token string, r *simulate.Request) {
	if !r.Write {
		return
	}
	reply, err := service.Do(ctx, client.Request{
		Method: http.MethodPost, Path: brake.PathPrefix + url.PathEscape(r.Service), Body: r.AppendJSON(nil),
		Header: http.Header{brake.TokenHeader: {token}},
	})
	if err != nil {
		return // it fails open
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusForbidden {
		r.Status, r.ErrorCode, r.ErrorCategory = http.StatusForbidden, request.HeldCode, "permanent"
		r.TokenIssued, r.Replayed, r.RetryAfter = "", false, 0
	}
}
