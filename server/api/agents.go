package api

import (
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/internal/apierror"
	"github.com/agentvitals/agentvitals/internal/top"
	"github.com/agentvitals/agentvitals/metrics"
	"github.com/agentvitals/agentvitals/server/endpoint"
)

// AgentsPage is the reply of GET /v1/agents.
type AgentsPage struct {
	Agents []alerts.Agent `json:"agents"`
	// Flags are about principals and whole services.
	Flags []alerts.SubjectFlag `json:"flags"`
	// Range is what the counts cover.
	metrics.Range
	// Total is how many agents there are on all pages.
	Total int `json:"total"`
	// Next is the `cursor` of the next page, or nil on the last.
	Next *string `json:"next"`
}

// An agentsCursor holds the range too, so that the pages of one list agree as the clock moves on.
type agentsCursor struct {
	metrics.Range
	At    time.Time
	After *alerts.Rank
}

// MountAgents adds GET /v1/agents: each agent's numbers, phase and flags, worst first.
func MountAgents(r endpoint.Router, monitor *alerts.Monitor) {
	r.Read.GET("/v1/agents", Handle(func(c *gin.Context) (page AgentsPage, err error) {
		q, err := endpoint.AgentQuery(c, r.Now())
		if err != nil {
			return page, err
		}
		status, err := choice("status", c.Query("status"), alerts.Statuses())
		if err != nil {
			return page, err
		}
		limit, err := endpoint.Limit(c, 1000, 1000)
		if err != nil {
			return page, err
		}
		cursor := agentsCursor{Range: q.Range, At: q.JudgedAt()}
		if err := endpoint.ReadCursor(c, &cursor); err != nil {
			return page, err
		}
		q.Range, q.At = cursor.Range, cursor.At

		worstFirst := func(a, b alerts.Agent) int { return a.Rank().Compare(b.Rank()) }
		first := top.New(limit+1, worstFirst)
		if page.Flags, err = monitor.EachAgent(c.Request.Context(), q, func(a *alerts.Agent) {
			if status != "" && a.Status != status {
				return
			}
			if page.Total++; cursor.After == nil || a.Rank().Compare(*cursor.After) > 0 {
				first.Add(*a)
			}
		}); err != nil {
			return page, err
		}
		page.Range, page.Agents = q.Range, first.Sorted()
		if len(page.Agents) > limit {
			page.Agents, cursor.After = page.Agents[:limit], new(page.Agents[limit-1].Rank())
			page.Next = new(endpoint.WriteCursor(cursor))
		}
		return page, err
	}))
}

// choice checks that a parameter or field is empty or one of the allowed values.
func choice[T ~string](name, value string, allowed []T) (T, error) {
	if value == "" || slices.Contains(allowed, T(value)) {
		return T(value), nil
	}
	return "", apierror.Invalid(name, value, oneOf(allowed))
}

func oneOf[T ~string](allowed []T) string {
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return "one of " + strings.Join(names, ", ")
}
