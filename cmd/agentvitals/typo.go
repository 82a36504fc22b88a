package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentvitals/agentvitals/internal/terminal"
	"github.com/agentvitals/agentvitals/server/api"
)

// noteUnknownAgent says so if a silence or pin names one agent and none such has been seen. The
// change stands, since it may be for an agent that is yet to come. So a failed look-up is no error.
func (f serverFlags) noteUnknownAgent(ctx context.Context, c *console, service, agent string) {
	if agent == "" || strings.Contains(service+agent, "*") {
		return
	}
	var page api.AgentsPage
	query := url.Values{"service": {service}, "agent_id": {agent}, "from": {"30d"}}
	_ = f.call(ctx, c, apiCall{http.MethodGet, "/v1/agents", query, nil}, &page, false, func() {
		if page.Total == 0 {
			fmt.Fprintln(c.stderr, terminal.Text(fmt.Sprintf(
				"Note: %s on %s has made no request in 30 days. Check the spelling with `agentvitals agents`; names "+
					"are case-sensitive.",
				agent, patternText(service))))
		}
	})
}
