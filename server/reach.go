package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/pattern"
	"github.com/agentvitals/agentvitals/internal/reach"
	"github.com/agentvitals/agentvitals/server/access"
)

// A confinement reports whether a route, given these parameters, keeps within a reach.
type confinement func(reach.Reach, url.Values) bool

// confinementOf returns nil for a route that a token with patterns may not use, as any is until it is listed here.
// Before listing one, make sure that all it shows is chosen by its filter or by reach.Of.
func confinementOf(method, route string) confinement {
	switch method + " " + route {
	case "GET /openapi.json", "GET /runbook", "POST /time-zone", "GET " + tokenPath, // they show no agent
		"GET /", "GET /v1/agents", "GET /alert", "GET /v1/alerts": // they list only what reach.Of covers
		return func(reach.Reach, url.Values) bool { return true }
	case "GET /alerts":
		return func(_ reach.Reach, q url.Values) bool {
			return slices.Contains([]string{"", "open", "history"}, q.Get("tab"))
		}
	case "GET /agent", "GET /requests", "GET /request",
		"GET /v1/requests", "GET /v1/requests/export", "GET /v1/retries", "GET /v1/unresolved", "GET /v1/conduct":
		return filterIsWithin
	case "GET /operations", "GET /v1/operations": // they name any agent of the service
		return func(r reach.Reach, q url.Values) bool { return r.Covers(q.Get("service"), "") }
	case "GET /report", "GET /v1/reports/weekly": // that of one agent is written to be shown to its vendor
		return func(r reach.Reach, q url.Values) bool { return filterIsWithin(r, q) && q.Get("agent_id") != "" }
	}
	return nil
}

func filterIsWithin(r reach.Reach, q url.Values) bool {
	return r.Covers(q.Get("service"), q.Get("agent_id"))
}

// confine holds a request to its token's reach, or refuses it. It must come before any parameter is read.
func confine(c *gin.Context, scope access.Scope, caller access.Caller) *apierror.Error {
	r := caller.Reach
	if !r.Limited() {
		return nil
	}
	c.Request = c.Request.WithContext(r.Into(c.Request.Context()))
	if scope == access.Ingest { // all such routes lead to post.Accept
		return nil
	}
	keepsWithin := confinementOf(c.Request.Method, c.FullPath())
	if keepsWithin == nil {
		return access.OutOfReach(caller)
	}
	query := c.Request.URL.Query()
	if keepsWithin(r, query) {
		return nil
	}
	// A token for one agent need not name it.
	for name, given := range map[string]string{"service": r.Service, "agent_id": r.AgentID} {
		if only, ok := pattern.Literal(given); ok && query.Get(name) == "" {
			query.Set(name, only)
		}
	}
	if !keepsWithin(r, query) {
		return apierror.New(http.StatusForbidden, "out_of_reach",
			fmt.Sprintf("token %q sees only some agents, and this asks for more", caller.Name),
			"give the service and agent_id of one that the fleet page or /v1/agents lists")
	}
	c.Request.URL.RawQuery = query.Encode()
	return nil
}
