package web

import (
	"maps"
	"net/url"
	"time"

	"github.com/agentvitals/agentvitals/alerts"
	"github.com/agentvitals/agentvitals/metrics"
)

// link returns a relative URL with the parameters of base, changed by names and values in turn. Empty ones are left out.
func link(path string, base url.Values, changes ...string) string {
	query := url.Values{}
	maps.Copy(query, base)
	for i := 0; i < len(changes); i += 2 {
		query.Set(changes[i], changes[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// requestsLink gives the range as times, so that it shows the same requests whenever it is followed.
func requestsLink(f metrics.Filter, only string, over metrics.Range) string {
	return link("requests", nil, "service", f.Service, "agent_id", f.AgentID, "only", only, "from", stamp(over.From), "to", stamp(over.To))
}

// agentLink leads to an agent's page or, with no agent id, to its service's part of the fleet.
func agentLink(agent metrics.AgentKey, from, to string) string {
	path := "agent"
	if agent.AgentID == "" {
		path = "./"
	}
	return link(path, nil, "service", agent.Service, "agent_id", agent.AgentID, "from", from, "to", to)
}

// AgentLink leads to an agent over the range of this page.
func (f frame) AgentLink(agent metrics.AgentKey) string {
	return agentLink(agent, f.Query.Get("from"), f.Query.Get("to"))
}

// aroundLink leads to all that an agent did within five minutes of t.
func aroundLink(agent metrics.AgentKey, t time.Time) string {
	return requestsLink(metrics.Filter(agent), "", metrics.Window(t.Add(5*time.Minute), 11*time.Minute))
}

// flagLink leads to the requests that a flag's summary counts.
func flagLink(agent metrics.AgentKey, flag alerts.Flag, judgedAt time.Time) string {
	return requestsLink(metrics.Filter(agent), flag.Only, metrics.Window(judgedAt, time.Duration(flag.Window)))
}

// An alertRow is an alert, and the way to it at its worst.
type alertRow struct {
	alerts.Alert
	Lasted                  time.Duration // if it is over
	AgentLink, RequestsLink string
}

func alertRows(list []alerts.Alert) (rows []alertRow) {
	for _, a := range list {
		row := alertRow{Alert: a, AgentLink: agentLink(a.AgentKey, "", "")}
		if a.ResolvedAt != nil {
			row.Lasted, row.AgentLink = a.ResolvedAt.Sub(a.FiredAt), agentLink(a.AgentKey, "", stamp(metrics.Window(a.WorstAt, 0).To))
		}
		if a.Only != "" {
			row.RequestsLink = flagLink(a.AgentKey, a.Flag, a.WorstAt)
		}
		rows = append(rows, row)
	}
	return rows
}
